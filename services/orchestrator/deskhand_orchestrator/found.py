"""A model calls a found tool through `use_tool`. Everything else sees a call of the tool itself."""

import re

import orjson

from deskhand.calls import model_name
from deskhand.catalog.config.agents import USE_TOOL
from deskhand.models import ToolCall

_NAME = re.compile(r"[\w.:-]{1,100}", re.ASCII)


def as_meant(call: ToolCall) -> ToolCall:
    """A faulty one stays as it is, and the gateway says what is wrong with it."""
    if call["name"] != USE_TOOL:
        return call
    try:
        written = orjson.loads(call["arguments"])
        name, arguments = written.pop("name").strip(), written.pop("arguments", None) or {}
        # Some models write an inner object as text.
        text = arguments if isinstance(arguments, str) else orjson.dumps(arguments).decode()
    except (ValueError, LookupError, TypeError, AttributeError):
        return call
    if written or not _NAME.fullmatch(name):
        return call
    return ToolCall(id=call["id"], name=model_name(name), arguments=text)
