import json

from fastapi import APIRouter

from deskhand.v1 import gateway_pb2 as pb
from deskhand_console.api.callers import Forwarded
from deskhand_console.api.pages import Page, Paging, WidePaging
from deskhand_console.tools.gateway import Gateway
from deskhand_console.tools.schemas import CallState, Confirmation, Rejection, Submission, Tool, ToolCall


def router(gateway: Gateway) -> APIRouter:
    routes = APIRouter(tags=["tools"])

    @routes.get("/tools")
    async def list_tools(caller: Forwarded, window: WidePaging, agent: str = "") -> Page[Tool]:
        """Scope read or invoke. A tool that lacks an authorization stays listed, with its badges."""
        return window.of((await gateway.tools(caller, agent)).items)

    @routes.get("/tool-calls")
    async def list_calls(
        caller: Forwarded,
        window: Paging,
        state: CallState | None = None,
        run_id: str = "",
        unknown_outcome: bool = False,
        shadow: bool = False,
    ) -> Page[ToolCall]:
        """Scope read or approve. Newest first."""
        request = pb.ListCallsRequest(
            state=pb.CallState.Value(state) if state else pb.CALL_STATE_UNSPECIFIED,
            run_id=run_id,
            unknown_outcome=unknown_outcome,
            shadow=shadow,
            cursor=window.cursor,
            limit=window.limit,
        )
        return await gateway.calls(caller, request)

    @routes.get("/tool-calls/{id}")
    async def get_call(caller: Forwarded, id: str) -> ToolCall:
        """Scope read or approve, or the token that made the call."""
        return await gateway.call(caller, gateway.rpcs.GetCall, pb.GetCallRequest(id=id))

    @routes.post("/tool-calls/{id}/confirm")
    async def confirm_call(caller: Forwarded, id: str, body: Confirmation | None = None) -> ToolCall:
        """Scope approve."""
        body = body or Confirmation()
        edits = json.dumps(body.edits) if body.edits else ""
        request = pb.ConfirmRequest(id=id, plan_hash=body.plan_hash, edits_json=edits)
        return await gateway.call(caller, gateway.rpcs.Confirm, request)

    @routes.post("/tool-calls/{id}/reject")
    async def reject_call(caller: Forwarded, id: str, body: Rejection | None = None) -> ToolCall:
        """Scope approve."""
        request = pb.RejectRequest(id=id, comment=body.comment if body else "")
        return await gateway.call(caller, gateway.rpcs.Reject, request)

    @routes.post("/tool-calls/{id}/submit")
    async def submit_call(caller: Forwarded, id: str, body: Submission | None = None) -> ToolCall:
        """Scope approve. Answers the form of a call in WAITING_INPUT, or as its requester a question."""
        return await gateway.submit(caller, id, body.values if body else {})

    @routes.post("/tool-calls/{id}/release")
    async def release_call(caller: Forwarded, id: str) -> ToolCall:
        """Scope approve. Lifts the hold that a send of unknown outcome put on its thread."""
        return await gateway.call(caller, gateway.rpcs.Release, pb.ReleaseRequest(id=id))

    return routes
