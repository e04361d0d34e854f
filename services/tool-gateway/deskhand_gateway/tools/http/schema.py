"""An operator's schema for an object, as JSON Schema or in the simplified format."""

import re
from typing import Any, Self

import jsonschema_rs
from pydantic import TypeAdapter, ValidationError, field_validator

from deskhand.catalog.config.fields import Section
from deskhand.errors import Invalid
from deskhand.values import describe_errors
from deskhand_gateway.tools.http.references import check_references
from deskhand_gateway.tools.tool import Json

_ERRORS_NAMED = 5
_TYPES = {"str": "string", "int": "integer", "float": "number", "bool": "boolean"}
_KEYWORDS = ("$schema", "$ref", "type", "properties", "required", "additionalProperties", "allOf", "anyOf")


class _Simple(Section):
    type: str
    description: str | None = None
    default: Any = None
    enum: list[Any] | None = None
    # By default, unless it has a default.
    required: bool | None = None

    @field_validator("type")
    @classmethod
    def _known(cls, text: str) -> str:
        kind = re.sub(r"^list\[(\w+)\]$", r"\1[]", text.replace(" ", "").lower())
        if kind.removesuffix("[]") not in _TYPES:
            raise ValueError("use str, int, float or bool, or a list of one, such as str[] or list[str]")
        return kind

    def expanded(self) -> Json:
        schema: Json = {"type": _TYPES[self.type.removesuffix("[]")]} | self._given("enum")
        if self.type.endswith("[]"):
            schema = {"type": "array", "items": schema}
        return schema | self._given("description", "default")

    def _given(self, *fields: str) -> Json:
        return self.model_dump(include=set(fields), exclude_none=True)


_SIMPLIFIED = TypeAdapter(dict[str, _Simple])


class Schema:
    def __init__(self, document: Json, where: str, defaults: Json = {}) -> None:  # noqa: B006
        # Unless the operator says otherwise, a model may send only what is declared.
        self.document = {"type": "object", "properties": {}, "additionalProperties": False, **document}
        self._defaults = defaults
        if self.document["type"] != "object":
            raise Invalid(f"{where}: its type must be object.")
        check_references(self.document, where)
        try:
            self._validator = jsonschema_rs.validator_for(
                self.document, validate_formats=True, retriever=_refuse, mask="the value"
            )
        except (ValueError, jsonschema_rs.ReferencingError) as error:
            inner = "".join(f".{it}" for it in getattr(error, "instance_path", ()))
            raise Invalid(f"{where}{inner}: {str(error).splitlines()[0]}") from None
        # A parameter that only an alternative declares is declared all the same.
        parts = [
            it for key in ("allOf", "anyOf", "oneOf") for it in document.get(key, ()) if isinstance(it, dict)
        ]
        own = self.document["properties"]
        more: Json = {name: {} for it in parts for name in it.get("properties", ()) if name not in own}
        if more:
            self.document["properties"] = own | more
            self._validator = Schema(self.document, where)._validator

    @classmethod
    def in_either_format(cls, document: Json, where: str) -> Self:
        if any(_is_keyword(document[it]) for it in _KEYWORDS if it in document):
            return cls(document, where)
        try:
            fields = _SIMPLIFIED.validate_python(document)
        except ValidationError as error:
            raise Invalid(f"{where}.{describe_errors(error.errors())}") from None
        properties = {name: it.expanded() for name, it in fields.items()}
        defaults = {name: it.default for name, it in fields.items() if it.default is not None}
        for name, it in fields.items():
            schema = properties[name]
            one = schema.get("items", schema)
            if not all(jsonschema_rs.is_valid({"type": one["type"]}, value) for value in it.enum or ()):
                raise Invalid(f"{where}.{name}.enum: its values must be of type {it.type.strip('[]')}.")
            if name in defaults and not jsonschema_rs.is_valid(schema, it.default):
                raise Invalid(f"{where}.{name}.default: it does not fit the type or the enum.")
        required = [name for name, it in fields.items() if it.required is not False and name not in defaults]
        return cls({"properties": properties, "required": required}, where, defaults)

    def always_has(self, name: str) -> bool:
        return name in self._defaults or name in self.document.get("required", ())

    def without(self, names: Json, where: str) -> "Schema":
        properties = {name: it for name, it in self.document["properties"].items() if name not in names}
        required = [name for name in self.document.get("required", ()) if name not in names]
        return Schema(self.document | {"properties": properties, "required": required}, where, self._defaults)

    def read(self, value: Json, *, strict: bool = False) -> Json:
        """Checked, with its defaults. Models send null for what they leave out: in strict mode, always."""
        if strict or not self._validator.is_valid(value):
            if self._validator.is_valid(bare := _without_nulls(value)):
                value = bare
            elif not self._validator.is_valid(value):
                self.check(bare)
        return self._defaults | value if self._defaults else value

    def check(self, value: Json) -> None:
        if not self._validator.is_valid(value):
            errors = list(self._validator.iter_errors(value))[:_ERRORS_NAMED]
            named = (
                f"{'.'.join(map(str, it.instance_path))}: {it.message}".removeprefix(": ") for it in errors
            )
            raise Invalid("; ".join(named))


def _is_keyword(value: object) -> bool:
    """Not a simplified parameter that happens to be called `type` or `properties`."""
    return not (isinstance(value, dict) and isinstance(value.get("type"), str))


def _without_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_nulls(it) for key, it in value.items() if it is not None}
    return [_without_nulls(it) for it in value] if isinstance(value, list) else value


def _refuse(uri: str) -> Json:
    raise ValueError("a schema may not refer to another document")
