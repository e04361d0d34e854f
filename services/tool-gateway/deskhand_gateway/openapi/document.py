"""Reads the document, and follows its references."""

import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

import orjson
import yaml

from deskhand.aliases import Aliases
from deskhand.errors import Invalid
from deskhand_gateway.tools.tool import Json

_DEEPEST = 100
_LONGEST_CHAIN = 20
_WORDS = {"true": True, "false": False, "null": None, "~": None, "": None}


class Skip(Exception):
    """Why an operation cannot be a tool."""


class Document:
    def __init__(self, content: bytes) -> None:
        root = _parse(content)
        version = str(root.get("openapi") or root.get("swagger")) if isinstance(root, dict) else ""
        if not re.match(r"2(\.0)?$|3(\.|$)", version):
            raise Invalid(
                "This is neither OpenAPI 3 nor Swagger 2: it needs an openapi or a swagger version."
            )
        if not (isinstance(root.get("paths"), dict) and root["paths"]):
            raise Invalid("The document has no paths.")
        self.root: Json = root
        self.swagger = version.startswith("2")

    def resolve(self, node: Any) -> Any:
        """What stands beside a reference overrides what it refers to."""
        for _ in range(_LONGEST_CHAIN):
            if not (isinstance(node, dict) and isinstance(reference := node.get("$ref"), str)):
                return node
            beside, target = {key: it for key, it in node.items() if key != "$ref"}, self._at(reference)
            node = target | beside if beside and isinstance(target, dict) else target
        raise Skip("its references go round in a circle")

    def _at(self, reference: str) -> Any:
        if not reference.startswith("#/"):
            raise Skip(f"it refers to another document, {reference[:100]}, so bundle them first")
        node: Any = self.root
        try:
            for part in reference[2:].split("/"):
                key = unquote(part).replace("~1", "/").replace("~0", "~")
                node = node[int(key) if isinstance(node, list) else key]
        except (LookupError, TypeError, ValueError):
            raise Skip(f"it refers to {reference[:100]}, which is not there") from None
        return node


def _parse(content: bytes) -> Any:
    try:
        text = content.decode("utf-16" if content[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
    except UnicodeDecodeError:
        raise Invalid("The document is not text in UTF-8 or UTF-16.") from None
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError:
        pass
    try:
        events = map(Aliases().count, yaml.parse(text, yaml.CSafeLoader))
        first = next((it for it in events if isinstance(it, yaml.NodeEvent)), None)
        return first and _build(first, events, {}, 0)
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        where = f" Line {mark.line + 1}: {getattr(error, 'problem', '')}." if mark else ""
        raise Invalid(f"The document is neither JSON nor YAML.{where}") from None


def _build(event: Any, rest: Iterator[Any], anchors: Json, depth: int) -> Any:
    """As YAML 1.2, which OpenAPI asks for. PyYAML's own loader would read NO as false and a date as one."""
    value: Any
    if depth > _DEEPEST:
        raise Invalid(f"The document nests more than {_DEEPEST} deep.")
    if isinstance(event, yaml.AliasEvent):
        if event.anchor not in anchors:
            raise Invalid(f"The document uses the anchor {event.anchor} before it is complete.")
        return anchors[event.anchor]
    if isinstance(event, yaml.ScalarEvent):
        value = _scalar(event.value) if event.implicit[0] else event.value
    elif isinstance(event, yaml.SequenceStartEvent):
        value = []
        while not isinstance(inner := next(rest), yaml.SequenceEndEvent):
            value.append(_build(inner, rest, anchors, depth + 1))
    else:
        value = {}
        while not isinstance(key := next(rest), yaml.MappingEndEvent):
            if not isinstance(key, yaml.ScalarEvent):
                raise Invalid(f"Line {key.start_mark.line + 1}: a key must be plain text.")
            item = _build(next(rest), rest, anchors, depth + 1)
            if key.value != "<<":
                value[key.value] = item
                continue
            for merged in item if isinstance(item, list) else [item]:
                value = merged | value if isinstance(merged, dict) else value
    if event.anchor:
        anchors[event.anchor] = value
    return value


def _scalar(text: str) -> Any:
    if re.fullmatch(r"-?(0|[1-9]\d{0,30})(\.\d{1,30})?([eE][-+]?\d{1,2})?", text, re.ASCII):
        return orjson.loads(text)
    return _WORDS.get(text.lower(), text)
