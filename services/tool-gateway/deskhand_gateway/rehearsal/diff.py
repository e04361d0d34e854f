"""How two configurations differ, setting by setting. No secret's value gets into the answer."""

from collections.abc import Iterator
from typing import Any, Literal

import orjson

from deskhand.catalog.config import Config
from deskhand.catalog.secrets import split_secrets
from deskhand.values import Value, to_json

_UNSET = object()
# What is added or removed is one difference from this depth on, as a whole agent or tool is.
_WHOLE_FROM = 2


class Difference(Value):
    path: str
    # A setting that takes or leaves its default counts as removed or added.
    change: Literal["added", "removed", "changed", "secret changed"]
    before: Any = None
    after: Any = None


def differences(old: Config | None, new: Config) -> list[Difference]:
    (before, old_secrets), (after, new_secrets) = split_secrets(old) if old else ({}, {}), split_secrets(new)
    found = list(_between(before, after, ()))
    found += [
        Difference(path=path[1:].replace("/", "."), change="secret changed")
        for path, secret in new_secrets.items()
        if old_secrets.get(path, secret) != secret
    ]
    return sorted(found, key=lambda it: it.path)


def _between(before: Any, after: Any, path: tuple[str, ...]) -> Iterator[Difference]:
    if before == after:
        return
    given = [it for it in (before, after) if it is not _UNSET]
    opened = len(given) == 2 or (len(path) < _WHOLE_FROM and given[0])
    if opened and all(isinstance(it, dict) for it in given):
        before, after = ({} if it is _UNSET else it for it in (before, after))
        for name in {**before, **after}:
            yield from _between(before.get(name, _UNSET), after.get(name, _UNSET), (*path, str(name)))
    else:
        yield Difference(
            path=".".join(path),
            change="added" if before is _UNSET else "removed" if after is _UNSET else "changed",
            before=_plain(before),
            after=_plain(after),
        )


def _plain(value: object) -> Any:
    return None if value is _UNSET else orjson.loads(to_json(value))
