"""Limits over sliding windows, counted in PostgreSQL so that they hold across replicas and restarts."""

from collections.abc import Iterator
from datetime import timedelta

from deskhand.calls import COMPLETE
from deskhand.catalog.config.fields import Effect
from deskhand.catalog.config.policy import Limit
from deskhand.db import Database
from deskhand.ids import derived_id
from deskhand_gateway.policy.case import Case, Objections, deny
from deskhand_gateway.rehearsal.modes import is_draft

# Gives the first counter that is full. If none is, and $6 says so, the call counts on all of them.
_COUNT = """
WITH counters AS (
    SELECT * FROM unnest($3::uuid[], $4::numeric[], $5::interval[])
    WITH ORDINALITY AS it (id, most, span, place)),
reached AS (
    SELECT id FROM counters WHERE most <= (
        SELECT count(*) FROM gateway.usage WHERE counter = id AND call_id <> $1 AND expires_at > now())
    ORDER BY place LIMIT 1),
counted AS (
    INSERT INTO gateway.usage
    SELECT id, $1, $2, now() + span FROM counters WHERE $6 AND NOT EXISTS (SELECT FROM reached)
    ON CONFLICT (counter, call_id) DO UPDATE SET expires_at = excluded.expires_at)
SELECT (SELECT id FROM reached)
"""


async def limits(case: Case) -> Objections:
    counters = dict(counters_of(case))
    if not counters:
        return ()
    most, spans = zip(*((it.max, timedelta(hours=it.hours)) for it in counters.values()), strict=True)
    arguments = (case.call.id, case.call.tenant, list(counters), most, spans, case.for_real and not case.held)
    [full] = await case.runtime.database.grouped(_COUNT, *arguments, locks=counters)
    return reached(counters[full]) if full else ()


async def forget_expired(database: Database) -> None:
    await database.pool.execute("DELETE FROM gateway.usage WHERE expires_at < now()")


def reached(limit: Limit) -> Objections:
    return deny(f"The limit of {_describe(limit)} has been reached. This is final.")


def counters_of(case: Case) -> Iterator[tuple[str, Limit]]:
    policy, request, tool = case.tenant.config.policy, case.call.request, case.tool
    sends_mail = tool.effect is Effect.OUTWARD and case.plan.recipients and not is_draft(case)
    if not (policy.limits or sends_mail):
        return
    # Shadow mode meets the same limits, on counters of its own.
    context, ledger = request.context, case.tenant.name + " shadow" * case.shadow
    values = {
        "tool": tool.name,
        "agent": request.agent,
        "sender": context.requester.address,
        "thread": f"{context.mailbox} {getattr(case.plan, 'thread', context.thread)}",
    }
    # Where two limits differ only in `max` they share a counter, and the lower comes last.
    for limit in sorted(policy.limits, key=lambda it: -it.max):
        about_tool = limit.tool == tool.name or (limit.tool is None and tool.name != COMPLETE)
        if (
            about_tool
            and limit.agent in (None, request.agent)
            and limit.connection in (None, tool.connection)
        ):
            each = [(per, values[per]) for per in sorted(limit.per)]
            scope = repr((limit.tool, limit.agent, limit.connection, limit.hours, each))
            yield derived_id(ledger, scope), limit
    if sends_mail:
        daily = Limit(max=policy.daily_sends_per_thread, hours=24, per=("thread",))
        # Sends that are on no thread must not all count as one.
        thread = values["thread"] if getattr(case.plan, "thread", context.thread) else case.call.run_id
        yield derived_id(ledger, "sends", thread), daily


def _describe(limit: Limit) -> str:
    about = "".join(f" for {it}" for it in (limit.tool, limit.agent, limit.connection) if it)
    return f"{limit.max} in {limit.hours:g} h{about}" + "".join(f" per {per}" for per in limit.per)
