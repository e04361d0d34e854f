"""The base of immutable values, and how their validation errors are worded."""

import hashlib
from collections.abc import Iterable, Mapping
from typing import Any

import orjson
from pydantic import BaseModel, ConfigDict


class Value(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True)


def describe_errors(errors: Iterable[Mapping[str, Any]]) -> str:
    """Names each field and its fault. The input is left out, because it may be a secret."""
    described = []
    for error in errors:
        place = ".".join(str(part) for part in error["loc"] if part != "[key]")
        message = error["msg"].removeprefix("Value error, ")
        described.append(f"{place}: {message}" if place else message)
    return "; ".join(described)


def deeper_than(depth: int, value: object) -> bool:
    if not isinstance(value, dict | list):
        return False
    return not depth or any(
        deeper_than(depth - 1, it) for it in (value.values() if isinstance(value, dict) else value)
    )


def to_json(value: object) -> bytes:
    return orjson.dumps(value, default=_embed)


def digest(value: object) -> str:
    """The same for equal values, in any process."""
    return hashlib.sha256(orjson.dumps(value, default=_canonical, option=orjson.OPT_SORT_KEYS)).hexdigest()


def _embed(value: BaseModel) -> orjson.Fragment:
    return orjson.Fragment(value.__pydantic_serializer__.to_json(value))


def _canonical(value: BaseModel | frozenset[str]) -> object:
    return value.__dict__ if isinstance(value, BaseModel) else sorted(value)
