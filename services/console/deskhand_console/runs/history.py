"""Flow rule 6 for run history: a run's content is for those who may read all that it read."""

from collections.abc import Set
from contextlib import aclosing, suppress
from typing import Any

from deskhand.db import Row
from deskhand.errors import NotFound
from deskhand.flow.authority import Context
from deskhand.flow.labels import Label
from deskhand.ids import parse_id
from deskhand.models import Message
from deskhand.runtime import Runtime
from deskhand_console.api.callers import Caller
from deskhand_console.api.pages import Page, Window
from deskhand_console.runs import rows
from deskhand_console.runs.costs import cost_of
from deskhand_console.runs.finding import candidates
from deskhand_console.runs.schemas import Run, RunDetail, Turn
from deskhand_console.runs.terms import Filter, facet_terms, words_in, words_of
from deskhand_console.tools.gateway import Gateway
from deskhand_console.tools.schemas import CallSummary

# After so many, a page ends even if it is not full.
_MOST_STRETCHES = 3

# A turn that was added since the label was read may hold more than that label says.
_TURNS = """
SELECT number, created_at, input_tokens, output_tokens, messages, requests
FROM orchestrator.turns WHERE run_id = $1 AND number <= $2 ORDER BY number
"""


class History:
    def __init__(self, runtime: Runtime, gateway: Gateway) -> None:
        self._database = runtime.database
        self._directory = runtime.directory
        self._settings = runtime.settings
        self._gateway = gateway

    async def page(self, caller: Caller, window: Window, asked: Filter) -> Page[Run]:
        keys, tenant = await caller.limits(self._directory), caller.tenant.name
        with suppress(NotFound):
            return Page(items=[_summary(await self._row(caller, asked.search), keys)])
        facets, words = asked.facet_terms(tenant), set(words_in(asked.search))
        wanted, stretches = window.limit + 1, 0
        found: list[Run] = []
        finding = candidates(self._database, tenant, asked, keys, window.before_id(), wanted)
        async with aclosing(finding):
            async for ids, end in finding:
                for start in range(0, len(ids), wanted):
                    for row in await self._database.pool.fetch(rows.RUNS, ids[start : start + wanted]):
                        run = _summary(row, keys)
                        readable = words_of(row) if words and not run.withheld else ()
                        if facets <= facet_terms(row) and words.issubset(readable):
                            found.append(run)
                    if len(found) >= wanted:
                        return Page(items=found[: window.limit], next=found[window.limit - 1].id)
                if (stretches := stretches + 1) == _MOST_STRETCHES:
                    return Page(items=found, next=end or None)
        return Page(items=found)

    async def detail(self, caller: Caller, run_id: str) -> RunDetail:
        row = await self._row(caller, run_id)
        run = _summary(row, await caller.limits(self._directory))
        # The gateway withholds a call's content by that call's own label, which covers its result.
        calls = await self._gateway.calls_of_run(caller, run.id)
        stored = await self._database.pool.fetch(_TURNS, run.id, row["last_turn"])
        turns = [self._turn(it, run.withheld) for it in stored]
        trace_id = row["trace"].split("-")[1] if row["trace"].count("-") == 3 else None
        pattern = self._settings.trace_url
        return RunDetail(
            **dict(run),
            text=None if run.withheld else rows.opening(row).get("text", ""),
            turns=turns,
            calls=[CallSummary(**dict(call)) for call in calls] if run.withheld else calls,
            cost=cost_of(
                self._settings, sum(it.input_tokens for it in turns), sum(it.output_tokens for it in turns)
            ),
            currency=self._settings.currency,
            trace_id=trace_id,
            trace_url=pattern.replace("{trace_id}", trace_id) if pattern and trace_id else None,
        )

    async def _row(self, caller: Caller, run_id: str) -> Row:
        row = await self._database.pool.fetchrow(rows.RUNS, [run_id := parse_id(run_id, "run")])
        if row is None or row["tenant"] != caller.tenant.name:
            raise NotFound(f"There is no run {run_id}.")
        return row

    def _turn(self, row: Row, withheld: bool) -> Turn:
        messages = [] if withheld else list(map(_portable, row["messages"]))
        requests = [{"id": it["id"]} if withheld else it for it in row["requests"]]
        cost = cost_of(self._settings, row["input_tokens"], row["output_tokens"])
        return Turn(**{**row, "messages": messages, "requests": requests}, cost=cost)


def _summary(row: Row, keys: Set[str] | None) -> Run:
    first, mail = Context.model_validate(rows.first_context(row)), rows.opening(row)
    facts = {**row, "mailbox": first.mailbox, "received_at": mail["received_at"]}
    if keys is not None and Label.model_validate(rows.label(row)).barring(keys):
        return Run(**{**facts, "note": None}, withheld=True)
    return Run(
        **facts,
        withheld=False,
        sender=mail["sender"],
        trust=first.requester.trust,
        subject=mail.get("subject", ""),
    )


def _portable(message: Message) -> dict[str, Any]:
    return {name: value for name, value in message.items() if name != "native"}
