"""Tool types: an instance's own fields, over those of its template."""

from typing import Any

from pydantic import ValidationError

from deskhand.catalog.config import Config
from deskhand.catalog.config.own_tools import HttpTool, ToolType
from deskhand.catalog.config.tools import ToolSettings
from deskhand.errors import Invalid
from deskhand.expressions import fill, paths_in, templates_in
from deskhand.values import describe_errors
from deskhand_gateway.tools.http.schema import Schema
from deskhand_gateway.tools.tool import Json

_SECRET = "secret_key"
# Their additional_info is the request's own fields.
_BUILT_IN = {"http_request": {"method": "GET"}, "api_post": {"method": "POST"}}


def check_type(name: str, template: ToolType) -> Schema:
    """Returns the schema of its instances' additional_info."""
    where = f"tool_types.{name}"
    if name in _BUILT_IN:
        raise Invalid(f"{where}: that is the name of a built-in type.")
    schema = Schema.in_either_format(template.additional_info_schema, f"{where}.additional_info_schema")
    Schema.in_either_format(template.input_schema or {}, f"{where}.input_schema")
    for field, value in template.http.items():
        if field not in HttpTool.model_fields:
            raise Invalid(f"{where}.http.{field}: there is no such field.")
        for blank in sorted(_blanks(value, f"{where}.http.{field}")):
            if blank == _SECRET and field != "headers":
                raise Invalid(f"{where}.http.{field}: {_SECRET} can stand only in headers.")
            if blank != _SECRET and blank not in schema.document["properties"]:
                raise Invalid(f"{where}.http.{field}: {blank} is not in additional_info_schema.")
    return schema


def instance(config: Config, name: str, settings: ToolSettings) -> ToolSettings:
    """The settings as if they had been written out, with `http`."""
    secret = settings.secret_key and settings.secret_key.get_secret_value()
    if settings.type in _BUILT_IN:
        if "headers" in settings.additional_info:
            raise Invalid(f"tools.{name}.additional_info.headers: use secret_key or a connection.")
        headers = {"Authorization": f"Bearer {secret}"} if secret else {}
        fields = _BUILT_IN[settings.type] | settings.additional_info | {"headers": headers}
        return settings.model_copy(update={"http": _request(fields, f"tools.{name}.additional_info")})
    if not (template := config.tool_types.get(settings.type or "")):
        known = ", ".join([*_BUILT_IN, *config.tool_types])
        raise Invalid(f"tools.{name}.type: there is no type {settings.type}. There are: {known}.")
    schema = check_type(settings.type or "", template)
    try:
        values = schema.read(settings.additional_info)
    except Invalid as error:
        raise Invalid(f"tools.{name}.additional_info: {error}") from None
    if bool(secret) != (_SECRET in _blanks(template.http, f"tool_types.{settings.type}")):
        raise Invalid(
            f"tools.{name}.{_SECRET}: type {settings.type} {'uses none' if secret else 'needs one'}."
        )
    fields = _filled(template.http, values | {_SECRET: secret}, f"tools.{name}.additional_info")
    inherited = {
        field: getattr(template, field)
        for field in ("description", "prompt", "input_schema", "strict")
        if getattr(settings, field) in (None, "")
    }
    http = _request(fields, f"tools.{name}, as tool_types.{settings.type}.http")
    return settings.model_copy(update={**inherited, "http": http})


def _request(fields: Json, where: str) -> HttpTool:
    try:
        return HttpTool.model_validate(fields)
    except ValidationError as error:
        raise Invalid(f"{where}: {describe_errors(error.errors())}") from None


def _blanks(shape: Any, where: str) -> set[str]:
    try:
        return {path[0] for path in paths_in(shape)}
    except ValueError as error:
        raise Invalid(f"{where}: {error}") from None


def _filled(shape: Json, values: Json, where: str) -> Any:
    """A field that is only a blank is left out if the blank has no value."""
    for template in templates_in(shape):
        if (missing := template.variables - values.keys()) and not template.is_one_value:
            raise Invalid(f"{where}: the type needs {min(missing)}.")
    return fill(shape, dict.fromkeys(_blanks(shape, where)) | values)
