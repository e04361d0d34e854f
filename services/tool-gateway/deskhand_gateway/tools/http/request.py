"""One configured HTTP request. Arguments fill path segments, the query or the body, and nothing else."""

from typing import Any
from urllib.parse import urlencode

import orjson
from pydantic import Field
from yarl import URL

from deskhand.catalog.concealing import HIDDEN, server_only
from deskhand.catalog.config.connections import Connection, origin
from deskhand.catalog.config.fields import Effect
from deskhand.catalog.config.own_tools import CONNECTION_FIELDS, FORM_ENCODED, HttpTool, Sent
from deskhand.catalog.config.tools import ToolSettings
from deskhand.catalog.tenant import Tenant
from deskhand.errors import Invalid
from deskhand_gateway.connections.hub import Hub
from deskhand_gateway.connections.link import Link, joined, shown
from deskhand_gateway.connections.wire import Request
from deskhand_gateway.policy.access import TESTER
from deskhand_gateway.tools.http import encoding
from deskhand_gateway.tools.http.portable import for_models
from deskhand_gateway.tools.http.schema import Schema
from deskhand_gateway.tools.tool import Json, Plan, Result, Tool, Use

_EFFECTS = {"GET": Effect.READ, "DELETE": Effect.DESTRUCTIVE}


class HttpPlan(Plan):
    method: str
    # As approvers and viewers read them.
    url: str
    body: Any
    # Never stored, but an approval depends on them too.
    sent_url: str = Field(exclude=True)
    sent_body: Any = Field(exclude=True)


class HttpRequest(Tool[Json, HttpPlan]):
    feature = "http_tools"
    attempts = 5

    def __init__(
        self, hub: Hub, tenant: Tenant, name: str, definition: HttpTool, settings: ToolSettings, where: str
    ) -> None:
        self.name = name
        self.description = settings.description or definition.description
        self.prompt, self.strict = settings.prompt, bool(settings.strict)
        self.effect = definition.effect or _EFFECTS.get(definition.method, Effect.OUTWARD)
        self.connection = definition.connection
        self._definition = definition
        self._link = _link(hub, tenant, name, definition)
        url = definition.url
        self._url = joined(self._link.connection.url, url) if url.startswith("/") else url
        self._server = server_only(self._url)
        self._in_path = encoding.PLACEHOLDER.findall(self._url)
        self._usual = Sent(to="query" if definition.method in _EFFECTS else "body")
        if settings.input_schema is None:
            at, document = f"{where}.parameters", definition.parameters
        else:
            at, document = f"tools.{name}.input_schema", settings.input_schema
        self._schema = Schema.in_either_format(document, at)
        if definition.fixed:
            self._schema = self._schema.without(definition.fixed, at)
        self._parameters = for_models(self._schema.document, at)
        self._form = None
        if definition.form is not None:
            self._form = Schema.in_either_format(definition.form, f"{where}.form")
            self.form = self._form.document
        self._check_definition(where, at)

    def _check_definition(self, where: str, schema_at: str) -> None:
        definition = self._definition
        if not self.description.strip():
            raise Invalid(f"tools.{self.name}.description: a model needs one to choose the tool.")
        if origin(self._url) not in self._link.connection.servers:
            raise Invalid(f"{where}.url: it is on none of the servers of connection {self.connection}.")
        for argument in (*self._in_path, *definition.pinned_to_requester):
            if not (self._schema.always_has(argument) or argument in definition.fixed):
                raise Invalid(f"{schema_at}: {argument} must be a required parameter.")
        declared = {
            *self.parameters["properties"],
            *definition.fixed,
            *(self.form or {}).get("properties", ()),
        }
        for argument in definition.send.keys() - declared:
            raise Invalid(f"{where}.send.{argument}: there is no such parameter.")
        places = [definition.send.get(it, self._usual).to for it in declared if it not in self._in_path]
        in_body = len(places) - places.count("query")
        if "whole_body" in places and in_body > 1:
            raise Invalid(f"{where}.send: an argument that is the whole body leaves no room for others.")
        if in_body and not definition.content_type:
            raise Invalid(f"{where}.content_type: some arguments go in the body, so it needs one.")

    @property
    def parameters(self) -> Json:
        return self._parameters

    def parse(self, arguments: Json, inputs: Json) -> Json:
        filled_in = self._form.read(inputs) if self._form and inputs else {}
        return self._schema.read(arguments, strict=self.strict) | filled_in | self._definition.fixed

    def check_inputs(self, inputs: Json) -> None:
        self._form.check(inputs) if self._form else super().check_inputs(inputs)

    def pinned(self, arguments: Json) -> dict[str, object]:
        return {name: arguments[name] for name in self._definition.pinned_to_requester}

    async def plan(self, use: Use, arguments: Json) -> HttpPlan:
        url, writes = encoding.address(self._url, arguments), self.effect is not Effect.READ
        query, body = self._placed(arguments)
        if query:
            if fixed := {name for name, _ in query} & URL(url).query.keys():
                raise Invalid(f"{fixed.pop()}: the tool's address fixes it")
            url = str(URL(url, encoded=True).extend_query(query))
        by_admin, hidden = use.agent == TESTER, dict.fromkeys(self._definition.fixed, HIDDEN)
        return HttpPlan(
            summary=f"{self._definition.method} to {self.name}",
            place=self._link.place(use, writes=writes),
            external_write=writes and not self._definition.route,
            method=self._definition.method,
            url=url if by_admin else self._server,
            body=body if by_admin or not hidden else self._placed(arguments | hidden)[1],
            sent_url=url,
            sent_body=body,
        )

    def _placed(self, arguments: Json) -> tuple[list[tuple[str, str]], Any]:
        """The query, and the body: JSON, or a form's text."""
        content_type, send = self._definition.content_type, self._definition.send
        query: list[tuple[str, str]] = []
        fields: list[tuple[str, str]] = []
        body: Any = {} if self._usual.to == "body" and content_type else None
        for name, value in arguments.items():
            sent = send.get(name, self._usual)
            if name in self._in_path:
                continue
            if name not in send and any(it.name == name and it.to == sent.to for it in send.values()):
                raise Invalid(f"{name}: another parameter is sent under that name")
            if sent.to == "query":
                query += encoding.pairs(sent.name or name, value, sent.style)
            elif content_type == FORM_ENCODED:
                fields += encoding.pairs(sent.name or name, value, sent.style)
            elif sent.to == "whole_body":
                body = value
            else:
                body = (body or {}) | {sent.name or name: value}
        return query, urlencode(fields) if content_type == FORM_ENCODED else body

    async def run(self, use: Use, arguments: Json, plan: HttpPlan) -> Result:
        definition, content = self._definition, None
        headers = {"Accept": "application/json, */*;q=0.5", "Idempotency-Key": use.call_id}
        if plan.sent_body is not None:
            headers["Content-Type"] = definition.content_type
            is_form = definition.content_type == FORM_ENCODED
            content = plan.sent_body.encode() if is_form else orjson.dumps(plan.sent_body)
        request = Request(
            plan.method,
            plan.sent_url,
            content=content,
            headers=headers,
            repeatable=self.effect is Effect.READ,
        )
        release = bool(definition.pinned_to_requester or definition.release_to_requester)
        answer = self._link.checked(use, request, await self._link.exchange(use, request), release=release)
        label = self._link.label(use, answer.text, arguments, release=release)
        return Result(shown(answer.json(), answer.text), label)


def _link(hub: Hub, tenant: Tenant, name: str, definition: HttpTool) -> Link:
    if definition.connection:
        return Link.to(hub, tenant, definition.connection, tool=name)
    given = {field: value for field in CONNECTION_FIELDS if (value := getattr(definition, field))}
    return Link(hub, tenant.name, name, Connection(url=definition.url, **given), tool=name)
