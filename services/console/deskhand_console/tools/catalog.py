"""Finding tools among thousands, and how much each has been used."""

from datetime import datetime
from typing import Annotated, Literal

import grpc
from fastapi import APIRouter, Query
from pydantic import BaseModel, Field

from deskhand.calls import model_name
from deskhand.catalog.config.fields import Effect
from deskhand.db import Database
from deskhand.errors import NotFound
from deskhand.v1 import configuration_pb2 as pb
from deskhand.v1.configuration_pb2_grpc import ConfigurationStub
from deskhand_console.api.callers import Caller, Reader
from deskhand_console.api.pages import Page, Paging, Window
from deskhand_console.api.remote import Remote, view
from deskhand_console.tools.schemas import Tool

Source = Literal["built-in", "http", "openapi", "sql", "mcp", "prompt", "client", "flow"]
Search = Annotated[str, Query(max_length=200)]
# Calls have no index by tool, which every call would pay for. So usage is counted over the latest ones.
RECENT_CALLS = 2000

_ask = Remote("tool-gateway")
# PostgreSQL cannot look into JSON that holds a NUL. A call names its tool in either spelling.
_USAGE = rf"""
SELECT translate(replace(request::text, '\u0000', '\u0020')::json ->> 'tool', '.:', '__') AS tool,
    count(*) AS calls, count(*) FILTER (WHERE state = 'ERROR') AS failed,
    count(*) FILTER (WHERE waited) AS waited, max(created_at) AS last_called_at
FROM (
    SELECT request, state, waited, created_at FROM gateway.calls
    WHERE tenant = $1 ORDER BY created_at DESC, id DESC LIMIT {RECENT_CALLS}
) AS recent GROUP BY 1
"""


class Usage(BaseModel):
    calls: int = 0
    failed: int = Field(0, description="Denied ones too")
    waited: int = Field(0, description="For a person")
    last_called_at: datetime | None = None


class CatalogedTool(Tool):
    source: Source
    defined_by: str = Field(description="The object that defines it, as KIND.NAME")
    connection: str
    usage: Usage = Field(description=f"Among the tenant's latest {RECENT_CALLS} calls")


class FoundTools(Page[CatalogedTool]):
    total: int = Field(description="On all pages together")


class ToolCatalog:
    def __init__(self, database: Database, channel: grpc.aio.Channel) -> None:
        self._database, self._rpcs = database, ConfigurationStub(channel)

    async def find(
        self, caller: Caller, window: Window, search: str = "", source: str = "", agent: str = ""
    ) -> FoundTools:
        asked = pb.FindToolsRequest(
            search=search, source=source, agent=agent, cursor=window.cursor, limit=window.limit
        )
        return await self._found(caller, asked)

    async def get(self, caller: Caller, name: str) -> CatalogedTool:
        return (await self._found(caller, pb.FindToolsRequest(name=name))).items[0]

    async def only_reads(self, caller: Caller, name: str) -> bool:
        try:
            answer = await _ask(self._rpcs.FindTools, pb.FindToolsRequest(name=name), caller.metadata())
        except NotFound:
            return False
        return answer.tools[0].tool.effect == Effect.READ

    async def _found(self, caller: Caller, asked: pb.FindToolsRequest) -> FoundTools:
        answer = await _ask(self._rpcs.FindTools, asked, caller.metadata())
        used = {
            row["tool"]: Usage(**row) for row in await self._database.pool.fetch(_USAGE, caller.tenant.name)
        }
        tools = [
            CatalogedTool(
                **dict(view(Tool, it.tool)),
                **{field: getattr(it, field) for field in ("source", "defined_by", "connection")},
                usage=used.get(model_name(it.tool.name), Usage()),
            )
            for it in answer.tools
        ]
        return FoundTools(items=tools, next=answer.next or None, total=answer.total)


def router(catalog: ToolCatalog) -> APIRouter:
    routes = APIRouter(prefix="/tool-catalog", tags=["tools"])

    @routes.get("")
    async def find_tools(
        caller: Reader, window: Paging, search: Search = "", source: Source | None = None, agent: str = ""
    ) -> FoundTools:
        """Scope read. Available tools come first, then those with badges, then inactive ones."""
        return await catalog.find(caller, window, search, source or "", agent)

    @routes.get("/{name}")
    async def get_tool(caller: Reader, name: str) -> CatalogedTool:
        """Scope read."""
        return await catalog.get(caller, name)

    return routes
