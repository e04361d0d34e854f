from itertools import accumulate

from fastapi import APIRouter, Request, Response

from deskhand_console.api.pages import Window
from deskhand_console.overview.charts import Chart, chart
from deskhand_console.overview.totals import Overview, Period, Totals
from deskhand_console.runs.history import History
from deskhand_console.runs.terms import Filter
from deskhand_console.web.filters import money, number
from deskhand_console.web.rendering import go_to, page
from deskhand_console.web.visitors import Visitor

_OUTCOMES = {
    "alone": "Without a person",
    "with_person": "With a person",
    "failed": "Failed",
    "cancelled": "Cancelled",
    "shadow": "Shadow",
}
_REPLY_TIMES = (
    "Under 10 s",
    "10 to 60 s",
    "1 to 5 min",
    "5 to 60 min",
    "1 to 4 h",
    "4 to 24 h",
    "Over a day",
)
_MOST_WAITING = 20


def router(totals: Totals, history: History) -> APIRouter:
    routes = APIRouter()

    @routes.get("/")
    async def overview(
        request: Request, visitor: Visitor, period: Period = "30d", agent: str = ""
    ) -> Response:
        caller = visitor.caller
        if not (caller.token.admin or "read" in caller.token.scopes):
            return go_to("/inbox")
        found = await totals.overview(caller, period, agent := agent.strip())
        replies = dict(zip(_REPLY_TIMES, (it.runs for it in found.replies), strict=True))
        return page(
            request,
            "overview/templates/overview.html",
            overview=found,
            period=period,
            waiting=await history.page(caller, Window("", _MOST_WAITING), Filter("live", agent, "waiting")),
            charts=_charts(found),
            replies=replies,
            median=_median(replies),
        )

    return routes


def _charts(overview: Overview) -> dict[str, Chart]:
    series, total = overview.series, overview.total
    hourly = overview.span == "hour"
    labels = [f"{it.start:%H:%M}" if hourly else f"{it.start.day} {it.start:%b}" for it in series]
    outcomes = {title: [getattr(it, name) for it in series] for name, title in _OUTCOMES.items()}
    shares = {"Share": [it.share_alone for it in series]}
    tokens = {"In": [it.input_tokens for it in series], "Out": [it.output_tokens for it in series]}
    costs = {"Cost": [it.cost for it in series]}
    return {
        "volume": chart(labels, outcomes, number, least=2),
        "share": chart(labels, shares, lambda it: f"{it:.0%}", least=1),
        "cost": chart(labels, tokens, number, 2)
        if total.cost is None
        else chart(labels, costs, money, 0.002),
    }


def _median(counts: dict[str, int]) -> str:
    half = sum(counts.values()) / 2
    return next(
        (name for name, up in zip(counts, accumulate(counts.values()), strict=True) if up >= half > 0), ""
    )
