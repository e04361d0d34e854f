from typing import Any

import orjson
from fastapi import APIRouter
from pydantic import Field

from deskhand.errors import Invalid
from deskhand.v1 import gateway_pb2 as pb
from deskhand.values import Value
from deskhand_console.api.callers import Forwarded
from deskhand_console.tools.gateway import Gateway
from deskhand_console.tools.schemas import ToolCall


class Invocation(Value):
    tool: str
    arguments: dict[str, Any] = {}
    agent: str = Field("", description="Needed if the token has several")
    mailbox: str = ""
    session: str = Field("", description="Calls of one session are judged by all that it has read")
    idempotency_key: str = Field("", description="Needed unless the tool only reads. It never runs twice.")
    dry_run: bool = False


def router(gateway: Gateway) -> APIRouter:
    routes = APIRouter(tags=["tools"])

    @routes.post("/tool-calls")
    async def invoke_tool(caller: Forwarded, body: Invocation) -> ToolCall:
        """Scope invoke. Answers once the call has ended, or waits for a person."""
        try:
            arguments = orjson.dumps(body.arguments).decode()
        except orjson.JSONEncodeError as error:
            raise Invalid(f"arguments: {error}") from None
        request = pb.InvokeRequest(arguments_json=arguments, **body.model_dump(exclude={"arguments"}))
        return await gateway.call(caller, gateway.rpcs.Invoke, request)

    return routes
