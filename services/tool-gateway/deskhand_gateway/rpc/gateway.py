"""The Gateway service: each method authenticates, calls one function and words its answer."""

import asyncio
from collections.abc import AsyncIterator, Coroutine
from typing import Any

from deskhand.catalog.requesters import requester_of
from deskhand.catalog.tokens import Token
from deskhand.errors import Invalid, NotFound
from deskhand.ids import parse_id
from deskhand.rpc import Rpc, answering, header, unary
from deskhand.runtime import Runtime
from deskhand.v1 import gateway_pb2 as pb
from deskhand.v1.gateway_pb2_grpc import GatewayServicer
from deskhand_gateway.calls.call import Call
from deskhand_gateway.calls.decisions import Decisions, may_decide
from deskhand_gateway.calls.direct import DirectCalls
from deskhand_gateway.calls.store import CallStore
from deskhand_gateway.calls.worker import Worker
from deskhand_gateway.policy.arguments import json_object
from deskhand_gateway.rpc import listing
from deskhand_gateway.rpc.messages import call_message, findings, json_text
from deskhand_gateway.tools.tool import AnyTool
from deskhand_gateway.tools.toolbox import Toolbox

_PAGE, _LARGEST_PAGE = 50, 200


class Gateway(GatewayServicer):
    def __init__(self, runtime: Runtime, toolbox: Toolbox, store: CallStore, worker: Worker) -> None:
        self._runtime = runtime
        self._toolbox = toolbox
        self._store = store
        self._worker = worker
        self.direct = DirectCalls(runtime, store, worker)
        self._decisions = Decisions(store, worker)
        self._under_way: set[asyncio.Task[Call]] = set()

    @unary
    async def ListTools(self, request: pb.ListToolsRequest, rpc: Rpc) -> pb.ListToolsResponse:
        token = await self._token(rpc)
        token.require("read", "invoke")
        tenant = await self._runtime.catalog.tenant(token.tenant)
        tools = await self.tools_for(token, request.agent)
        agent = request.agent or (
            token.agents[0] if "invoke" in token.scopes and len(token.agents) == 1 else ""
        )
        shown = [
            listing.listed(self._runtime, tenant, tool, admin=token.admin, agent=agent) for tool in tools
        ]
        return pb.ListToolsResponse(tools=sorted(shown, key=lambda tool: (not tool.enabled, tool.name)))

    @unary
    async def Check(self, request: pb.CheckRequest, rpc: Rpc) -> pb.CheckResponse:
        case = await self.direct.check(await self._token(rpc), request)
        objections = findings(case.findings)
        verdict = objections[-1].verdict if objections else "allow"
        return pb.CheckResponse(verdict=verdict, findings=objections, plan_json=json_text(case.record.plan))

    @unary
    async def Invoke(self, request: pb.InvokeRequest, rpc: Rpc) -> pb.ToolCall:
        token = await self._token(rpc)
        return await self._show(token, await self.direct.settled(await self.start(token, request)))

    @unary
    async def GetCall(self, request: pb.GetCallRequest, rpc: Rpc) -> pb.ToolCall:
        token = await self._token(rpc)
        return await self._show(token, await self.find(token, request.id))

    async def WatchCall(self, request: pb.GetCallRequest, rpc: Rpc) -> AsyncIterator[pb.ToolCall]:
        async with answering(rpc):
            async for call in self.direct.changes(await self.find(await self._token(rpc), request.id)):
                yield await self._show(await self._token(rpc), call)

    @unary
    async def ListCalls(self, request: pb.ListCallsRequest, rpc: Rpc) -> pb.ListCallsResponse:
        token = await self._token(rpc)
        token.require("read", "approve")
        if request.state not in pb.CallState.values():
            raise Invalid(f"There is no call state {request.state}.")
        filters = {
            "state": request.state and pb.CallState.Name(request.state),
            "run_id": request.run_id and parse_id(request.run_id, "run"),
            "in_doubt": request.unknown_outcome,
            "shadow": request.shadow,
        }
        limit = min(request.limit or _PAGE, _LARGEST_PAGE)
        given = {column: value for column, value in filters.items() if value}
        calls, cursor = await self._store.page(token.tenant, request.cursor, limit, **given)
        return pb.ListCallsResponse(calls=[await self._show(token, call) for call in calls], next=cursor)

    @unary
    async def Confirm(self, request: pb.ConfirmRequest, rpc: Rpc) -> pb.ToolCall:
        token, edits = await self._token(rpc), json_object(request.edits_json, "edits")
        confirming = self._decisions.confirm(token, request.id, request.plan_hash, edits)
        return await self._show(token, await self._outliving(confirming))

    @unary
    async def Reject(self, request: pb.RejectRequest, rpc: Rpc) -> pb.ToolCall:
        token = await self._token(rpc)
        return await self._show(token, await self._decisions.reject(token, request.id, request.comment))

    @unary
    async def Submit(self, request: pb.SubmitRequest, rpc: Rpc) -> pb.ToolCall:
        token, values = await self._token(rpc), json_object(request.values_json, "values")
        return await self._show(token, await self.submit(token, request.id, values))

    @unary
    async def Release(self, request: pb.ReleaseRequest, rpc: Rpc) -> pb.ToolCall:
        token = await self._token(rpc)
        return await self._show(token, await self._decisions.release(token, request.id))

    async def tools_for(self, token: Token, named: str, only: str | None = None) -> list[AnyTool]:
        """Those that a token may see, of one agent if it is named. `only` is a name that models see."""
        tenant = await self._runtime.catalog.tenant(token.tenant)
        agents = {
            name: agent
            for name, agent in tenant.config.agents.items()
            if named in ("", name) and (name in token.agents or "invoke" not in token.scopes)
        }
        if named and not agents:
            raise NotFound(f"There is no agent {named[:100]!r} for this token.")
        every = self._toolbox.of(tenant)
        tools = [every[name] for name in (every if only is None else every.keys() & {only})]
        if named or "invoke" in token.scopes:
            tools = [tool for tool in tools if any(listing.assigned(it, tool) for it in agents.values())]
        if not token.admin:
            requester = await requester_of(self._runtime.directory, tenant, token)
            permissions = tenant.permissions(requester.keys)
            tools = [tool for tool in tools if listing.visible(tenant, tool, permissions)]
        return tools

    async def start(self, token: Token, request: pb.InvokeRequest) -> Call:
        return await self._outliving(self.direct.start(token, request))

    async def submit(self, token: Token, call_id: str, values: dict[str, Any]) -> Call:
        return await self._outliving(self._decisions.submit(token, call_id, values))

    async def drain(self) -> None:
        """What is still unfinished then is cancelled, and another replica takes it over."""
        if self._under_way:
            _, unfinished = await asyncio.wait(self._under_way, timeout=self._runtime.settings.drain_seconds)
            for task in unfinished:
                task.cancel()

    async def _token(self, rpc: Rpc) -> Token:
        return await self._runtime.catalog.authenticate(header(rpc, "authorization"))

    async def find(self, token: Token, call_id: str) -> Call:
        call = await self._store.get(token.tenant, call_id)
        if "invoke" in token.scopes and not _made(token, call):
            raise NotFound(f"There is no call {call_id}.")
        return call

    async def _show(self, token: Token, call: Call) -> pb.ToolCall:
        case = await self._worker.case(call)
        shown = _made(token, call) or token.admin or may_decide(case.tenant, token, call)
        if not shown:
            keys = (await requester_of(self._runtime.directory, case.tenant, token)).keys
            # What a service wrote has no label, so nothing says who else may read it.
            shown = not (call.request.caller or call.label.barring(keys))
        return call_message(case, with_content=shown)

    async def _outliving(self, work: Coroutine[Any, Any, Call]) -> Call:
        """A caller's deadline must not cut a send off halfway."""
        task = asyncio.create_task(work)
        self._under_way.add(task)
        task.add_done_callback(self._under_way.discard)
        return await asyncio.shield(task)


def _made(token: Token, call: Call) -> bool:
    same_person = token.subject in (None, call.request.context.requester.address)
    return token.name == call.request.caller and "invoke" in token.scopes and same_person
