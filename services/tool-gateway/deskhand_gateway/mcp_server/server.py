"""The MCP methods. The server keeps no state, so any replica answers any request."""

import asyncio
import itertools
import json
import logging
from contextlib import suppress
from datetime import timedelta
from importlib.metadata import version
from typing import Any

import orjson
from mcp import MCPError, types
from mcp.server.context import CallNext, HandlerResult, ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager

from deskhand.calls import COMPLETE, Outcome
from deskhand.catalog.applications import APPLICATIONS
from deskhand.catalog.config.fields import Effect
from deskhand.catalog.requesters import agent_of, mailbox_of
from deskhand.catalog.tenant import Tenant
from deskhand.catalog.tokens import Token
from deskhand.errors import DeskhandError, NotFound
from deskhand.graph.consent import authorize_url
from deskhand.ids import new_id
from deskhand.runtime import Runtime
from deskhand.telemetry import span
from deskhand.v1.gateway_pb2 import InvokeRequest
from deskhand.values import digest
from deskhand_gateway.calls.call import Call, now
from deskhand_gateway.calls.direct import call_id_of
from deskhand_gateway.calls.states import ENDED, State
from deskhand_gateway.inputs.offering import rules_for
from deskhand_gateway.mcp_server import wording
from deskhand_gateway.policy.arguments import json_object
from deskhand_gateway.policy.case import NO_SETTINGS
from deskhand_gateway.rpc.gateway import Gateway
from deskhand_gateway.tools.tool import AnyTool, Json, model_name

log = logging.getLogger(__name__)

Context = ServerRequestContext[Any, Any]

SESSION_HEADER = "Deskhand-Session"
# Clients give up after a minute.
_LONGEST_WAIT_SECONDS = 45
_LARGEST_MESSAGE = 4 * 2**20
_REPEAT_WINDOW = timedelta(minutes=10)
_AUTHORIZATION_STATUS = types.Tool(
    name="authorization_status",
    description="Whom you act for, on which mailbox, and which Microsoft applications are authorized.",
    input_schema={"type": "object", "properties": {}},
    annotations=wording.annotations(Effect.READ),
)
_CALL_STATUS = types.Tool(
    name="call_status",
    description="What has become of a call that was held, or still running.",
    input_schema={"type": "object", "properties": {"call_id": {"type": "string"}}, "required": ["call_id"]},
    annotations=wording.annotations(Effect.READ),
)
_CALL_ANSWER = types.Tool(
    name="call_answer",
    description="Pass the user's answer to a call whose status is input_needed. The call then goes on.",
    input_schema={
        "type": "object",
        "properties": {"call_id": {"type": "string"}, "values": {"type": "object"}},
        "required": ["call_id", "values"],
    },
    annotations=wording.annotations(Effect.OUTWARD),
)


def session_manager(runtime: Runtime, gateway: Gateway) -> StreamableHTTPSessionManager:
    methods = _Methods(runtime, gateway)
    server: Server[Any] = Server(
        "deskhand",
        version=version("deskhand"),
        get_tool_input_schema=lambda name: None,  # No argument of ours travels in a header.
        on_list_tools=methods.list_tools,
        on_call_tool=methods.call_tool,
    )
    server.middleware = [methods.add_instructions]
    return StreamableHTTPSessionManager(
        server, json_response=True, stateless=True, max_request_body_size=_LARGEST_MESSAGE
    )


class _Methods:
    def __init__(self, runtime: Runtime, gateway: Gateway) -> None:
        self._runtime = runtime
        self._gateway = gateway

    async def add_instructions(self, ctx: Context, call_next: CallNext) -> HandlerResult:
        """They depend on the token."""
        result = await call_next(ctx)
        if ctx.method not in ("initialize", "server/discover") or not isinstance(result, dict):
            return result
        token, tenant, agent = await self._caller(ctx)
        mailbox = mailbox_of(tenant, token, agent, "")
        text = wording.instructions(tenant, agent, mailbox, read_only=self._read_only(tenant))
        return result | {"instructions": text}

    async def list_tools(self, ctx: Context, params: object) -> types.ListToolsResult:
        token, tenant, agent = await self._caller(ctx)
        own = (await self._tools(token, tenant, agent)).values()
        tools = [wording.listed(tenant, tool, agent) for tool in own]
        if any(rule.ask for tool in own for rule in rules_for(tenant, agent, tool.name).values()):
            tools.append(_CALL_ANSWER)
        return types.ListToolsResult(tools=[*tools, _AUTHORIZATION_STATUS, _CALL_STATUS])

    async def call_tool(self, ctx: Context, params: types.CallToolRequestParams) -> types.CallToolResult:
        token, tenant, agent = await self._caller(ctx)
        arguments, headers = dict(params.arguments or {}), _request(ctx).headers
        try:
            with span("tools/call", {"mcp.method.name": "tools/call"}, parent=headers.get("traceparent", "")):
                if params.name == _AUTHORIZATION_STATUS.name:
                    return wording.success(self._status(token, tenant, agent))
                if params.name == _CALL_STATUS.name:
                    return wording.result_of(await self._gateway.find(token, str(arguments.get("call_id"))))
                if params.name == _CALL_ANSWER.name:
                    return await self._answer(token, arguments)
                if tool := (await self._tools(token, tenant, agent, params.name)).get(params.name):
                    return await self._invoke(token, tool, arguments, headers.get(SESSION_HEADER, ""))
        except DeskhandError as error:
            return wording.failure(str(error))
        except Exception:
            log.exception("An MCP call failed")
            return wording.failure("The gateway failed, and the call may or may not have taken effect.")
        raise MCPError(types.INVALID_PARAMS, f"Unknown tool: {params.name[:100]}")

    async def _answer(self, token: Token, arguments: Json) -> types.CallToolResult:
        call = await self._gateway.find(token, str(arguments.get("call_id")))
        if not call.record.question:
            return wording.result_of(call, repeat="It waits for no answer.")
        values = json_object(json.dumps(arguments.get("values")), "values")
        return wording.result_of(await self._gateway.submit(token, call.id, values))

    async def _invoke(
        self, token: Token, tool: AnyTool, arguments: Json, session: str
    ) -> types.CallToolResult:
        # Anything but a plain no previews: a garbled wish for a dry run must not send.
        dry_run = arguments.pop(wording.DRY_RUN, None) not in (None, False, "false")
        try:
            written = orjson.dumps(arguments).decode()
        except orjson.JSONEncodeError as error:
            return wording.failure(f"The arguments are invalid: {error}")
        key = new_id()
        if tool.effect is Effect.OUTWARD and not dry_run:
            key, earlier = await self._key_for(token, digest([session, tool.name, arguments]))
            if earlier:
                return wording.result_of(
                    earlier, repeat="This very call was just made, and did not run again."
                )
        request = InvokeRequest(
            tool=tool.name,
            arguments_json=written,
            session=session,
            idempotency_key=key if tool.effect is not Effect.READ else "",
            dry_run=dry_run,
        )
        call = await self._gateway.start(token, request)
        with suppress(TimeoutError):
            async with asyncio.timeout(_LONGEST_WAIT_SECONDS):
                call = await self._gateway.direct.settled(call)
        return wording.result_of(call)

    async def _key_for(self, token: Token, essence: str) -> tuple[str, Call | None]:
        """MCP has no idempotency key, and clients resend after a broken stream. So the content is the key."""
        for generation in itertools.count():
            key = f"mcp {essence} {generation}"
            try:
                call = await self._gateway.find(token, call_id_of(token, key))
            except NotFound:
                break
            if call.state not in ENDED or await self._stands(token, call):
                return key, call
        return key, None

    async def _stands(self, token: Token, ended: Call) -> bool:
        """It has just had an effect, or nobody has checked yet whether it had one."""
        outcome = ended.outcome or Outcome()
        acted = ended.state is State.DONE or (outcome.partly_done and not outcome.doubt)
        if ended.in_doubt or (acted and ended.updated_at > now() - _REPEAT_WINDOW):
            return True
        return bool(outcome.doubt) and (await self._gateway.find(token, outcome.doubt)).in_doubt

    async def _caller(self, ctx: Context) -> tuple[Token, Tenant, str]:
        token: Token = _request(ctx).state.token
        tenant = await self._runtime.catalog.tenant(token.tenant)
        return token, tenant, agent_of(tenant, token, "")

    async def _tools(
        self, token: Token, tenant: Tenant, agent: str, only: str | None = None
    ) -> dict[str, AnyTool]:
        return {
            model_name(tool.name): tool
            for tool in await self._gateway.tools_for(token, agent, only)
            if tool.name != COMPLETE
            and not tool.needs_client
            and tenant.config.tools.get(tool.name, NO_SETTINGS).active
        }

    def _read_only(self, tenant: Tenant) -> bool:
        return self._runtime.settings.read_only or tenant.config.policy.read_only

    def _status(self, token: Token, tenant: Tenant, agent: str) -> Json:
        applications = [
            {"name": about.title, "authorized": tenant.is_authorized(name)}
            | (
                {}
                if tenant.is_authorized(name)
                else {"authorize_url": authorize_url(self._runtime.settings, tenant, name)}
            )
            for name, about in APPLICATIONS.items()
            if tenant.registration(name)
        ]
        return {
            "acting_for": token.subject or "the organization",
            "agent": agent,
            "mailbox": mailbox_of(tenant, token, agent, ""),
            "read_only": self._read_only(tenant),
            "applications": applications,
        }


def _request(ctx: Context) -> Any:
    return ctx.request
