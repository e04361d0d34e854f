"""A run's instructions and tools. It keeps those that it began with."""

import asyncio

import grpc
import orjson
from cachetools import LRUCache

from deskhand.catalog.config.skills import READ_SKILL
from deskhand.catalog.tenant import Tenant
from deskhand.ids import derived_id
from deskhand.models import Brief, ToolSpec
from deskhand.rpc import remote_errors
from deskhand.runtime import Runtime
from deskhand.v1.gateway_pb2 import OfferRequest
from deskhand.v1.gateway_pb2_grpc import ToolboxStub
from deskhand.values import digest
from deskhand_orchestrator import prompt
from deskhand_orchestrator.run import Run

_STORE = "INSERT INTO orchestrator.briefs VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING"
_LOAD = "SELECT instructions, tools FROM orchestrator.briefs WHERE id = $1"
_REMEMBERED = 1000
_OFFER_SECONDS = 5
_Key = tuple[Tenant, str, frozenset[str], str, tuple[str, ...]]


class Briefs:
    def __init__(self, runtime: Runtime, gateway: grpc.aio.Channel) -> None:
        self._runtime = runtime
        self._toolbox = ToolboxStub(gateway)
        self._current: LRUCache[_Key, asyncio.Task[str]] = LRUCache(_REMEMBERED)
        self._stored: LRUCache[str, Brief] = LRUCache(_REMEMBERED)

    async def of(self, tenant: Tenant, run: Run) -> tuple[str, Brief]:
        brief_id = run.brief or await self._todays(tenant, run)
        if (brief := self._stored.get(brief_id)) is None:
            [row] = await self._runtime.database.pool.fetch(_LOAD, brief_id)
            brief = self._stored.setdefault(brief_id, Brief(row["instructions"], row["tools"]))
        return brief_id, brief

    async def _todays(self, tenant: Tenant, run: Run) -> str:
        """Runs that start together share one request to the gateway."""
        permissions = tenant.permissions(run.context.requester.keys)
        client_tools = run.start.client_tools if run.start else ()
        key = (tenant, run.agent, permissions, prompt.preamble(run.start), client_tools)
        writing = self._current.get(key)
        if writing is None or (writing.done() and (writing.cancelled() or writing.exception())):
            writing = self._current[key] = asyncio.create_task(self._write(*key))
        return await writing

    async def _write(
        self,
        tenant: Tenant,
        agent: str,
        permissions: frozenset[str],
        preamble: str,
        client_tools: tuple[str, ...],
    ) -> str:
        request = OfferRequest(
            tenant=tenant.name,
            agent=agent,
            permissions=permissions,
            catalog_version=tenant.version,
            client_tools=client_tools,
        )
        with remote_errors("gateway"):
            offer = await self._toolbox.Offer(
                request,
                metadata=self._runtime.credential.metadata(),
                timeout=_OFFER_SECONDS,
                wait_for_ready=True,
            )
        tools = [
            ToolSpec(name=it.name, description=it.description, parameters=orjson.loads(it.parameters_json))
            for it in offer.tools
        ]
        for spec, offered in zip(tools, offer.tools, strict=True):
            if offered.strict:
                spec["strict"] = True
        instructions = preamble + tenant.config.agents[agent].instructions
        if any(tool["name"] == READ_SKILL for tool in tools):
            instructions += prompt.skills(
                {it: tenant.config.skills[it] for it in tenant.config.agents[agent].skills}
            )
        brief_id = derived_id(tenant.name, digest([instructions, tools]))
        await self._runtime.database.pool.execute(_STORE, brief_id, tenant.name, instructions, tools)
        return brief_id
