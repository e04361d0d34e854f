"""Asking the other services, and turning their messages into JSON."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from google.protobuf.json_format import MessageToDict
from google.protobuf.message import Message
from pydantic import BaseModel
from pydantic_core import from_json

from deskhand.rpc import remote_errors

_Answer = TypeVar("_Answer")
_View = TypeVar("_View", bound=BaseModel)


@dataclass(frozen=True)
class Remote:
    service: str

    async def __call__(
        self,
        method: Callable[..., Awaitable[_Answer]],
        request: Message,
        metadata: tuple[tuple[str, str], ...],
        seconds: float = 60,
    ) -> _Answer:
        with remote_errors(self.service):
            return await method(request, metadata=metadata, timeout=seconds)


def view(kind: type[_View], message: Message) -> _View:
    """A field such as `plan_json` becomes `plan`, and holds JSON instead of text."""
    fields = MessageToDict(
        message, preserving_proto_field_name=True, always_print_fields_with_no_presence=True
    )
    return kind.model_validate(_parsed(fields))


def _parsed(fields: dict[str, Any]) -> dict[str, Any]:
    for items in (it for it in fields.values() if isinstance(it, list)):
        items[:] = [_parsed(it) if isinstance(it, dict) else it for it in items]
    for name in [name for name in fields if name.endswith("_json")]:
        fields[name.removesuffix("_json")] = json_or_text(fields.pop(name))
    return fields


def json_or_text(text: str) -> Any:
    """A model can write arguments that do not parse. Those stay as it wrote them."""
    try:
        return from_json(text, allow_inf_nan=False)
    except ValueError:
        return text or None
