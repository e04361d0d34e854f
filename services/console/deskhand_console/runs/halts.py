"""Pausing an agent, and stopping all sending."""

from datetime import datetime

from fastapi import APIRouter
from pydantic import BaseModel, Field

from deskhand.catalog.tenant import SENDING, Tenant, agent_key
from deskhand.errors import NotFound
from deskhand.runtime import Runtime
from deskhand_console.api.callers import Admin, Caller, Reader
from deskhand_console.api.pages import Page, WidePaging

_SPENT = "SELECT tokens FROM orchestrator.spend WHERE (tenant, agent, day) = ($1, $2, $3)"
_SLOTS = "SELECT name, fire_at FROM scheduler.schedules WHERE tenant = $1 AND agent = $2 ORDER BY name"


class AgentStatus(BaseModel):
    name: str
    paused_by: str | None
    mailboxes: list[str]
    smes: list[str]
    daily_tokens: int | None
    tokens_today: int | None = Field(description="Counted only under a daily cap")
    schedules: dict[str, datetime] = Field(description="When each runs next")


class Sending(BaseModel):
    stopped_by: str | None


class Halts:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime

    async def status(self, tenant: Tenant, name: str) -> AgentStatus:
        agent, pool = tenant.config.agents.get(name), self._runtime.database.pool
        cap = agent.budgets.daily_tokens if agent else None
        today = tenant.today(name)
        return AgentStatus(
            name=name,
            paused_by=tenant.halts.get(agent_key(name)),
            mailboxes=tenant.mailboxes_of.get(name, []),
            smes=list(agent.smes) if agent else [],
            daily_tokens=cap,
            tokens_today=(await pool.fetchval(_SPENT, tenant.name, name, today) or 0) if cap else None,
            schedules={row["name"]: row["fire_at"] for row in await pool.fetch(_SLOTS, tenant.name, name)},
        )

    async def pause(self, caller: Caller, name: str) -> AgentStatus:
        caller.token.require("admin")
        if name not in caller.tenant.config.agents:
            raise NotFound(f"There is no agent {name[:100]!r}.")
        return await self.status(await self._switch(caller, agent_key(name), halted=True), name)

    async def resume(self, caller: Caller, name: str) -> AgentStatus:
        caller.token.require("admin")
        if name not in caller.tenant.config.agents and agent_key(name) not in caller.tenant.halts:
            raise NotFound(f"There is no agent {name[:100]!r}.")
        return await self.status(await self._switch(caller, agent_key(name), halted=False), name)

    async def set_sending(self, caller: Caller, *, stopped: bool) -> Sending:
        caller.token.require("admin")
        return Sending(stopped_by=(await self._switch(caller, SENDING, halted=stopped)).halts.get(SENDING))

    async def _switch(self, caller: Caller, what: str, *, halted: bool) -> Tenant:
        catalog, token = self._runtime.catalog, caller.token
        if halted:
            await catalog.store.halt(token.tenant, what, token.subject or token.name)
        else:
            await catalog.store.lift(token.tenant, what)
        await catalog.refresh()
        return await catalog.tenant(token.tenant)


def router(halts: Halts) -> APIRouter:
    routes = APIRouter(tags=["agents"])

    @routes.get("/agents")
    async def list_agents(caller: Reader, window: WidePaging) -> Page[AgentStatus]:
        """Scope read."""
        names = window.of(sorted(caller.tenant.config.agents))
        return Page(items=[await halts.status(caller.tenant, it) for it in names.items], next=names.next)

    @routes.post("/agents/{name}/pause")
    async def pause_agent(caller: Admin, name: str) -> AgentStatus:
        """Scope admin. Its mail is kept, and its runs wait before their next turn."""
        return await halts.pause(caller, name)

    @routes.post("/agents/{name}/resume")
    async def resume_agent(caller: Admin, name: str) -> AgentStatus:
        """Scope admin."""
        return await halts.resume(caller, name)

    @routes.get("/sending")
    async def get_sending(caller: Reader) -> Sending:
        """Scope read."""
        return Sending(stopped_by=caller.tenant.halts.get(SENDING))

    @routes.post("/sending/stop")
    async def stop_sending(caller: Admin) -> Sending:
        """Scope admin. Calls that would send anything wait, and none is lost."""
        return await halts.set_sending(caller, stopped=True)

    @routes.post("/sending/resume")
    async def resume_sending(caller: Admin) -> Sending:
        """Scope admin. The calls that waited are judged again, and go on."""
        return await halts.set_sending(caller, stopped=False)

    return routes
