from fastapi import APIRouter

from deskhand_console.api.callers import Reader
from deskhand_console.overview.totals import Overview, Period, Totals


def router(totals: Totals) -> APIRouter:
    routes = APIRouter(tags=["runs"])

    @routes.get("/overview")
    async def get_overview(caller: Reader, period: Period = "30d", agent: str = "") -> Overview:
        """Scope read. Counts of ended runs, with no content."""
        return await totals.overview(caller, period, agent.strip())

    return routes
