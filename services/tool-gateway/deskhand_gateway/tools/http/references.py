"""A limit on a schema's references, with which a few lines can ask for billions of checks of one value."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any
from urllib.parse import unquote

from deskhand.errors import Invalid
from deskhand.values import to_json
from deskhand_gateway.tools.tool import Json

_MOST_CHECKS = 10_000
# The keywords whose schemas apply to the value itself, and not to a part of it.
_IN_PLACE = ("allOf", "anyOf", "oneOf", "not", "if", "then", "else")


def check_references(document: Json, where: str) -> None:
    if b'"$ref"' not in to_json(document):
        return
    counted: dict[int, int] = {}

    def checks(schema: Any) -> int:
        if isinstance(schema, list):
            return sum(map(checks, schema))
        if not isinstance(schema, dict):
            return 0
        if id(schema) not in counted:
            counted[id(schema)] = 1  # The validator goes round a circle once.
            inner = [*map(schema.get, _IN_PLACE), _target(document, schema.get("$ref"))]
            counted[id(schema)] += checks(inner)
        return counted[id(schema)]

    with suppress(RecursionError):
        if max(map(checks, _objects(document))) <= _MOST_CHECKS:
            return
    raise Invalid(
        f"{where}: its references go too deep, or apply over {_MOST_CHECKS:,} schemas to one value."
    )


def _objects(value: Any) -> Iterator[Json]:
    if isinstance(value, dict):
        yield value
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _objects(item)


def _target(document: Any, reference: object) -> Any:
    """Of a JSON pointer. One that leads nowhere is the validator's to refuse."""
    if isinstance(reference, str) and reference.partition("/")[0] == "#":
        with suppress(LookupError, TypeError, ValueError):
            for part in unquote(reference).split("/")[1:]:
                key = part.replace("~1", "/").replace("~0", "~")
                document = document[int(key) if isinstance(document, list) else key]
            return document
    return None
