from typing import Annotated

from fastapi import APIRouter, Depends, Path, Query

from deskhand_console.api.callers import Forwarded
from deskhand_console.api.pages import Page, Paging
from deskhand_console.audit.log import AuditEntry, AuditLog, ExplainedEntry, Verification

_Text = Annotated[str, Query(max_length=320)]
_Moment = Annotated[str, Query(max_length=40, description="When the call began: a date or time in ISO 8601")]


async def _filters(
    agent: _Text = "",
    tool: _Text = "",
    person: Annotated[str, Query(max_length=320, description="Who asked, or who decided")] = "",
    state: _Text = "",
    run_id: _Text = "",
    since: _Moment = "",
    until: _Moment = "",
) -> dict[str, str]:
    given = {"agent": agent, "tool": tool, "person": person, "state": state, "run_id": run_id}
    return {name: it.strip() for name, it in (given | {"since": since, "until": until}).items()}


Filters = Annotated[dict[str, str], Depends(_filters)]
Version = Annotated[int, Path(gt=0, lt=2**31)]


def router(log: AuditLog) -> APIRouter:
    routes = APIRouter(prefix="/audit", tags=["audit"])

    @routes.get("/entries")
    async def list_audit_entries(caller: Forwarded, window: Paging, filters: Filters) -> Page[AuditEntry]:
        """Scope admin. The newest call first. A page looks at 2,000 calls at most, so it may be short."""
        return await log.page(caller, window, filters)

    @routes.get("/entries/{id}/{version}")
    async def get_audit_entry(caller: Forwarded, id: str, version: Version) -> ExplainedEntry:
        """Scope admin. The id is the call's."""
        return await log.entry(caller, id, version)

    @routes.post("/verify")
    async def verify_audit(caller: Forwarded) -> Verification:
        """Scope admin. Reads the whole log, and finds entries that were edited, removed or added."""
        return await log.verify(caller)

    return routes
