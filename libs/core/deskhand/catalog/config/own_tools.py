"""Definitions of an operator's own tools: HTTP requests, their templates, imports and MCP servers."""

from typing import Annotated, Any, Literal, Self

import orjson
from pydantic import (
    AfterValidator,
    Field,
    PositiveFloat,
    TypeAdapter,
    ValidationError,
    field_validator,
    model_validator,
)

from deskhand.catalog.config.connections import Endpoint, HeaderName, Secret
from deskhand.catalog.config.fields import Effect, Many, Name, Section, ToolName
from deskhand.flow.audience import Audience
from deskhand.values import deeper_than

# What the names of a set of tools begin with.
Prefix = Annotated[str, Field(pattern=r"^[A-Za-z][A-Za-z0-9_-]{0,29}$")]
Style = Literal["repeat", "comma", "space", "pipe", "tab", "brackets"]
FORM_ENCODED = "application/x-www-form-urlencoded"
# An HTTP tool has these only if it has no connection.
CONNECTION_FIELDS = ("headers", "audience", "allow_private_address", "timeout_seconds")
_DEEPEST_DOCUMENT = 100
_ENDPOINT = TypeAdapter(Endpoint)


def as_stored(value: Any) -> Any:
    """So that `apply` checks what the gateway will load: YAML has dates and infinity, and JSON does not."""
    try:
        written = orjson.dumps(value)
    except orjson.JSONEncodeError as error:
        raise ValueError(f"it cannot be written as JSON ({error})") from None
    # Counting brackets spares most documents the walk, at each load of a configuration.
    if written.count(b"{") + written.count(b"[") > _DEEPEST_DOCUMENT and deeper_than(
        _DEEPEST_DOCUMENT, value
    ):
        raise ValueError(f"it nests more than {_DEEPEST_DOCUMENT} deep")
    return orjson.loads(written)


Document = Annotated[dict[str, Any], AfterValidator(as_stored)]


class Sent(Section):
    """Where an argument goes, if not where the method would put it."""

    to: Literal["query", "body", "whole_body"]
    # Its name there.
    name: str | None = None
    # How a list or an object is written in a query or a form.
    style: Style = "repeat"


class Release(Section):
    """Exceptions to the flow rules that only an operator can judge."""

    # Arguments that must be the verified requester's address, which releases the result to them.
    pinned_to_requester: Many[str] = ()
    # The result is about the requester's own request, such as a ticket's number, so they may read it.
    release_to_requester: bool = False
    # A queue that mail is meant to be filed in, so outside text does not hold the write.
    route: bool = False


class HttpTool(Release):
    description: str = ""
    connection: Name | None = None
    # With a connection, it may be a path.
    url: str = Field(pattern=r"^[^\s#]+$")
    method: Literal["GET", "POST", "PUT", "PATCH", "DELETE"] = "POST"
    parameters: Document = {}
    # Arguments that the operator gives, and a model neither sees nor changes.
    fixed: Document = {}
    send: dict[str, Sent] = {}
    # Of the body. Empty sends none.
    content_type: str = Field("application/json", pattern=rf"^(|[\w.-]+/([\w.-]+\+)?json|{FORM_ENCODED})$")
    # By default a GET reads, a DELETE destroys, and anything else is an external write.
    effect: Effect | None = None
    # A form that a person fills in before the call runs.
    form: Document | None = None
    headers: dict[HeaderName, Secret] = {}
    audience: Annotated[Audience, Field(min_length=1)] | None = None
    allow_private_address: bool = False
    timeout_seconds: Annotated[PositiveFloat, Field(le=300)] | None = None

    @field_validator("method", mode="before")
    @classmethod
    def _any_case(cls, method: Any) -> Any:
        return method.strip().upper() if isinstance(method, str) else method

    @field_validator("url")
    @classmethod
    def _fixed_host(cls, url: str) -> str:
        try:
            return url if url.startswith("/") else _ENDPOINT.validate_python(url)
        except ValidationError:
            raise ValueError(
                "the host must be fixed, after https:// or http://, and credentials belong in headers"
            ) from None

    @model_validator(mode="after")
    def _one_place_says_how_to_connect(self) -> Self:
        if self.url.startswith("/") and not self.connection:
            raise ValueError("url is only a path, so give a connection")
        for field in CONNECTION_FIELDS if self.connection else ():
            if getattr(self, field):
                raise ValueError(f"set {field} on the connection instead")
        return self


class ToolType(Section):
    """A template. In `http`, {{name}} stands for an instance's additional_info, or its secret_key."""

    description: str = ""
    prompt: str = ""
    input_schema: Document | None = None
    strict: bool = False
    additional_info_schema: Document = {}
    http: Document


class Import(Section):
    """The tools that were made from one OpenAPI document."""

    # Tells which import a file was exported after.
    revision: str = ""
    tools: dict[ToolName, HttpTool]


class RemoteTool(Release):
    # The server's own annotations prove nothing, so the worst is assumed.
    effect: Effect = Effect.DESTRUCTIVE


class McpServer(Section):
    connection: Name
    # By the server's names for them. Unset takes all that it offers at first.
    tools: dict[str, RemoteTool] | None = None
