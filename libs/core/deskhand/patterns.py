"""The regular expressions of configuration and of cards. RE2 takes linear time, whatever a sender writes."""

from functools import lru_cache
from typing import Any


@lru_cache(maxsize=256)
def _compiled(pattern: str, *, any_case: bool = False) -> Any:
    import re2

    options = re2.Options()
    options.case_sensitive, options.log_errors = not any_case, False
    try:
        return re2.compile(pattern, options)
    except re2.error as error:
        # The rest of its message quotes the pattern, which may be a model's.
        raise ValueError(f"it is no regular expression: {error.args[0].decode().partition(':')[0]}") from None


def checked_pattern(pattern: str) -> str:
    """Raises ValueError, as a validator does."""
    _compiled(pattern)
    return pattern


def matches(pattern: str, text: str) -> bool:
    return _compiled(pattern).search(text) is not None


def matches_whole(pattern: str, text: str) -> bool:
    return _compiled(pattern).fullmatch(text) is not None


def first_match(pattern: str, text: str) -> str | None:
    """Its first group if it has one, in any case."""
    compiled = _compiled(pattern, any_case=True)
    found = compiled.search(text)
    return str(found[1 if compiled.groups else 0] or "") or None if found else None
