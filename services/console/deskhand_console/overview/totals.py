"""The ledger's totals over a period."""

from collections import Counter, defaultdict
from datetime import UTC, datetime, timedelta
from typing import Literal

from pydantic import BaseModel, Field

from deskhand.runtime import Runtime
from deskhand_console.api.callers import Caller
from deskhand_console.overview.counts import HOLD, REPLY, REPLY_BOUNDS
from deskhand_console.runs.costs import cost_of

Period = Literal["24h", "7d", "30d", "90d"]

_TOTALS = """
SELECT start, measure, sum(amount)::bigint FROM console.totals
WHERE tenant = $1 AND span = $2 AND start >= $3 AND $4 IN ('', agent) GROUP BY start, measure
"""
_BEHIND = """
SELECT finished_at FROM console.ledger AS mark WHERE (
    SELECT min(finished_at) FROM orchestrator.runs WHERE finished_at > mark.finished_at AND NOT erased
) < now() - interval '1 min'
"""


class Figures(BaseModel):
    start: datetime
    alone: int = Field(0, description="Runs that completed without asking a person")
    with_person: int = 0
    failed: int = 0
    cancelled: int = 0
    shadow: int = Field(0, description="Runs in shadow mode, however they ended")
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = Field(description="Null unless the operator has set prices")

    @property
    def runs(self) -> int:
        return self.alone + self.with_person + self.failed + self.cancelled + self.shadow

    @property
    def share_alone(self) -> float | None:
        return self.alone / real if (real := self.runs - self.shadow) else None


class Replies(BaseModel):
    under_seconds: int | None = Field(description="Null for the slowest")
    runs: int


class Overview(BaseModel):
    span: Literal["hour", "day"]
    total: Figures
    series: list[Figures] = Field(description="By the hour or day, in UTC, in which runs ended")
    replies: list[Replies] = Field(description="From a mail's arrival to the first reply of its run")
    holds: dict[str, int] = Field(description="Held calls, by the check that held them")
    currency: str
    counted_until: datetime | None = Field(description="Set while counting is over a minute behind")


class Totals:
    def __init__(self, runtime: Runtime) -> None:
        self._pool = runtime.database.pool
        self._settings = runtime.settings

    async def overview(self, caller: Caller, period: Period, agent: str) -> Overview:
        span: Literal["hour", "day"] = "hour" if period == "24h" else "day"
        hour = datetime.now(UTC).replace(minute=0, second=0, microsecond=0)
        last, step = (
            (hour, timedelta(hours=1)) if span == "hour" else (hour.replace(hour=0), timedelta(days=1))
        )
        starts = [last - back * step for back in reversed(range(int(period[:-1])))]
        by_start, total = defaultdict[datetime, Counter[str]](Counter), Counter[str]()
        for start, measure, amount in await self._pool.fetch(
            _TOTALS, caller.tenant.name, span, starts[0], agent
        ):
            by_start[start][measure] = amount
            total[measure] += amount
        return Overview(
            span=span,
            total=self._figures(starts[0], total),
            series=[self._figures(start, by_start[start]) for start in starts],
            replies=[
                Replies(under_seconds=bound, runs=total[f"{REPLY}{number}"])
                for number, bound in enumerate((*REPLY_BOUNDS, None))
            ],
            holds={
                name.removeprefix(HOLD): it for name, it in (+total).most_common() if name.startswith(HOLD)
            },
            currency=self._settings.currency,
            counted_until=await self._pool.fetchval(_BEHIND),
        )

    def _figures(self, start: datetime, counts: Counter[str]) -> Figures:
        cost = cost_of(self._settings, counts["input_tokens"], counts["output_tokens"])
        return Figures.model_validate({**counts, "start": start, "cost": cost})
