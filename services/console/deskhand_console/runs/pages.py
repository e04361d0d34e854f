from typing import Literal

from fastapi import APIRouter, Request, Response

from deskhand_console.api.pages import Paging
from deskhand_console.runs.control import Control
from deskhand_console.runs.history import History
from deskhand_console.runs.routes import Search
from deskhand_console.runs.schemas import RunKind, RunState
from deskhand_console.runs.terms import Filter
from deskhand_console.runs.timeline import other_calls, steps_of
from deskhand_console.web.rendering import done, page
from deskhand_console.web.visitors import Visitor


def router(history: History, control: Control) -> APIRouter:
    routes = APIRouter()

    @routes.get("/runs")
    async def list_runs(
        request: Request,
        visitor: Visitor,
        window: Paging,
        state: RunState | Literal[""] = "",
        agent: str = "",
        kind: RunKind | Literal[""] = "",
        q: Search = "",
    ) -> Response:
        visitor.caller.token.require("read", "approve")
        asked = Filter(state or None, agent.strip(), kind or None, q.strip())
        runs = await history.page(visitor.caller, window, asked)
        return page(request, "runs/templates/runs.html", runs=runs, filtered=asked != Filter())

    @routes.get("/runs/{id}")
    async def show_run(request: Request, visitor: Visitor, id: str) -> Response:
        visitor.caller.token.require("read", "approve")
        run = await history.detail(visitor.caller, id)
        return page(request, "runs/templates/run.html", run=run, steps=steps_of(run), others=other_calls(run))

    @routes.post("/runs/{id}/cancel")
    async def cancel_run(request: Request, visitor: Visitor, id: str) -> Response:
        run = await control.cancel(visitor.caller, id)
        return done(request, f"/runs/{run.id}", "The run is cancelled.")

    @routes.post("/runs/{id}/retry")
    async def retry_run(request: Request, visitor: Visitor, id: str) -> Response:
        run = await control.retry(visitor.caller, id)
        return done(request, f"/runs/{run.id}", "The run goes on from where it stopped.")

    return routes
