from typing import Annotated

from fastapi import APIRouter, Query

from deskhand_console.api.callers import ReaderOrApprover
from deskhand_console.api.pages import Page, Paging
from deskhand_console.runs.history import History
from deskhand_console.runs.schemas import Run, RunDetail, RunKind, RunState
from deskhand_console.runs.terms import Filter

Search = Annotated[str, Query(max_length=200, description="Words of the subject or sender, or a run's id")]


def router(history: History) -> APIRouter:
    routes = APIRouter(tags=["runs"])

    @routes.get("/runs")
    async def list_runs(
        caller: ReaderOrApprover,
        window: Paging,
        state: RunState | None = None,
        agent: str = "",
        kind: RunKind | None = None,
        q: Search = "",
    ) -> Page[Run]:
        """Scope read or approve. Newest first. A filtered page may be short although it has a `next`."""
        return await history.page(caller, window, Filter(state, agent.strip(), kind, q.strip()))

    @routes.get("/runs/{id}")
    async def get_run(caller: ReaderOrApprover, id: str) -> RunDetail:
        """Scope read or approve. Content needs scope admin, or a subject who may read all that it read."""
        return await history.detail(caller, id)

    return routes
