"""The gateway, asked with the caller's own token."""

import json
from collections.abc import Awaitable, Callable
from typing import Any

import grpc
from google.protobuf.message import Message

from deskhand.v1 import gateway_pb2 as pb
from deskhand.v1.gateway_pb2_grpc import GatewayStub
from deskhand_console.api.callers import Caller
from deskhand_console.api.pages import Page
from deskhand_console.api.remote import Remote, view
from deskhand_console.tools.schemas import Tool, ToolCall

_ask = Remote("tool-gateway")


class Gateway:
    def __init__(self, channel: grpc.aio.Channel) -> None:
        self.rpcs = GatewayStub(channel)

    async def tools(self, caller: Caller, agent: str) -> Page[Tool]:
        answer = await _ask(self.rpcs.ListTools, pb.ListToolsRequest(agent=agent), caller.metadata())
        return Page(items=[view(Tool, tool) for tool in answer.tools])

    async def calls(self, caller: Caller, request: pb.ListCallsRequest) -> Page[ToolCall]:
        answer = await _ask(self.rpcs.ListCalls, request, caller.metadata())
        return Page(items=[view(ToolCall, call) for call in answer.calls], next=answer.next or None)

    async def calls_of_run(self, caller: Caller, run_id: str) -> list[ToolCall]:
        """Oldest first."""
        calls: list[ToolCall] = []
        cursor: str | None = ""
        while cursor is not None:
            page = await self.calls(caller, pb.ListCallsRequest(run_id=run_id, cursor=cursor))
            calls += page.items
            cursor = page.next
        return calls[::-1]

    async def submit(self, caller: Caller, call_id: str, values: dict[str, Any]) -> ToolCall:
        request = pb.SubmitRequest(id=call_id, values_json=json.dumps(values))
        return await self.call(caller, self.rpcs.Submit, request)

    async def call(
        self, caller: Caller, method: Callable[..., Awaitable[pb.ToolCall]], request: Message
    ) -> ToolCall:
        return view(ToolCall, await _ask(method, request, caller.metadata()))
