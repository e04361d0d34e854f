"""What a scenario can say about one value."""

import re
from collections.abc import Mapping
from datetime import datetime
from decimal import Decimal, InvalidOperation
from typing import Annotated, Any, Self

import orjson
from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from deskhand.catalog.config.fields import Many, Section
from deskhand.catalog.config.own_tools import as_stored

_MISSING = object()


def _pattern(text: str) -> str:
    try:
        if re.search(text, ""):
            raise ValueError("it matches even an empty text, so it proves nothing")
    except re.error as error:
        raise ValueError(f"it is not a regular expression: {error}") from None
    return text


def _listed(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _as_typed(value: Any) -> Any:
    if isinstance(value, float):
        raise ValueError("put a number with decimals in quotes, or 19.90 would be looked for as 19.9")
    return as_stored(value)


Json = Annotated[Any, AfterValidator(as_stored)]
Phrase = Annotated[str, Field(pattern=r"\S", coerce_numbers_to_str=True), BeforeValidator(_as_typed)]
Phrases = Annotated[
    tuple[Phrase, ...], BeforeValidator(_listed, json_schema_input_type=list[Phrase] | Phrase)
]


class Matcher(Section):
    """A plain value stands for `equals`. All that is given must hold. Case and spacing are ignored."""

    equals: Json = None
    one_of: Many[Json] = ()
    contains: Phrases = ()
    lacks: Phrases = ()
    # A regular expression, found anywhere in the value.
    matches: Annotated[str, AfterValidator(_pattern)] | None = None
    at_least: float | None = None
    at_most: float | None = None

    @model_validator(mode="before")
    @classmethod
    def _plain_value(cls, value: Any) -> Any:
        return value if isinstance(value, dict) else {"equals": value}

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if not self.model_dump(exclude_defaults=True):
            raise ValueError(f"give a value, or any of {', '.join(type(self).model_fields)}")
        if any(_folded(lacking) in _folded(it) for it in self.contains for lacking in self.lacks):
            raise ValueError("nothing could fit both contains and lacks")
        return self

    def holds(self, value: Any) -> bool:
        text, number = _folded(value), _number(value)
        return (
            (self.equals is None or _same(self.equals, value))
            and (not self.one_of or any(_same(it, value) for it in self.one_of))
            and all(_folded(it) in text for it in self.contains)
            and not any(_folded(it) in text for it in self.lacks)
            and (self.matches is None or bool(re.search(self.matches, text, re.IGNORECASE)))
            and (self.at_least is None or (number is not None and float(number) >= self.at_least))
            and (self.at_most is None or (number is not None and float(number) <= self.at_most))
        )


# By name, or by a path such as filters.unpaid or references.0.title.
Matchers = dict[Annotated[str, Field(pattern=r"\S")], Matcher]


def all_hold(matchers: Mapping[str, Matcher], document: Any) -> bool:
    """A value that is not there matches nothing, not even `lacks`."""
    return all(
        (value := _at(document, path)) is not _MISSING and matcher.holds(value)
        for path, matcher in matchers.items()
    )


def _at(value: Any, path: str) -> Any:
    if isinstance(value, dict) and path in value:
        return value[path]
    for key in path.split("."):
        if isinstance(value, list):
            value = {str(index): item for index, item in enumerate(value)}
        value = value.get(key, _MISSING) if isinstance(value, dict) else _MISSING
    return value


def _same(wanted: Any, value: Any) -> bool:
    """Tools take one value for a list of one, and models spell numbers and times in several ways."""
    if isinstance(wanted, list) or isinstance(value, list):
        wanted, value = _listed(wanted), _listed(value)
        return all(any(_same(a, b) for b in value) for a in wanted) and all(
            any(_same(a, b) for a in wanted) for b in value
        )
    if isinstance(wanted, dict):
        alike = isinstance(value, dict) and wanted.keys() == value.keys()
        return alike and all(_same(wanted[key], value[key]) for key in wanted)
    if not isinstance(wanted, str) and _number(wanted) is not None:
        return _number(wanted) == _number(value)
    if (moment := _moment(wanted)) and (other := _moment(value)):
        return moment == (other if moment.tzinfo else other.replace(tzinfo=None))
    return _folded(wanted) == _folded(value)


def _folded(value: Any) -> str:
    """Not as JSON, whose escapes would hide a phrase."""
    if isinstance(value, dict):
        value = [f"{key}: {_folded(item)}" for key, item in value.items()]
    if isinstance(value, list):
        return ", ".join(map(_folded, value))
    return " ".join((value if isinstance(value, str) else orjson.dumps(value).decode()).split()).casefold()


def _number(value: Any) -> Decimal | None:
    """Not a float, in which two long ids can be equal."""
    try:
        number = Decimal(str(value))
    except InvalidOperation:
        return None
    return number if number.is_finite() else None


def _moment(value: Any) -> datetime | None:
    try:
        return datetime.fromisoformat(value) if ":" in value else None
    except (TypeError, ValueError):
        return None
