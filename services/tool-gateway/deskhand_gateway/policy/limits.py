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

_LOCK = "SELECT pg_advisory_xact_lock(hashtextextended(it, 0)) FROM unnest($1::text[]) AS it"
_USED = "SELECT count(*) FROM gateway.usage WHERE counter = $1 AND call_id <> $2 AND expires_at > now()"
_COUNT = """
INSERT INTO gateway.usage VALUES ($1, $2, $3, now() + $4)
ON CONFLICT (counter, call_id) DO UPDATE SET expires_at = excluded.expires_at
"""


async def limits(case: Case) -> Objections:
    counters = dict(counters_of(case))
    if not counters:
        return ()
    call = case.call
    async with case.runtime.database.transaction() as connection:
        await connection.execute(_LOCK, sorted(counters))
        for counter, limit in counters.items():
            if await connection.fetchval(_USED, counter, call.id) >= limit.max:
                return reached(limit)
        if case.for_real and not case.held:
            uses = [(key, call.id, call.tenant, timedelta(hours=it.hours)) for key, it in counters.items()]
            await connection.executemany(_COUNT, uses)
    return ()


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
