"""Waits until a scenario's work has ended, or waits for someone."""

import asyncio
import time
from collections.abc import Callable, Sequence

from deskhand.bus.topics import RUN_READY
from deskhand.db import Database
from deskhand.runtime import Runtime
from deskhand.v1.events_pb2 import RunReady

_LOOK_SECONDS = 0.015
_WATCH_SECONDS = 60
# A call that sleeps may be about to be woken, as by a delegate that has just ended. It is given so long:
# briefly if someone has been asked, since that is then most likely what it waits for.
_ASKED_SECONDS, _UNASKED_SECONDS = 0.25, 2
# A model that has failed so often will not answer.
_MOST_DELAYS = 3

_WATCHED = """
SELECT count(*) FROM ingest.mailboxes
WHERE tenant = $1 AND synced_at IS NOT NULL AND subscription_id IS NOT NULL
"""
_STATE = f"""
SELECT (SELECT count(*) FROM ingest.mails WHERE tenant = $1 AND message_id = ANY ($2))
        < cardinality($2::text[])
    OR EXISTS (
        SELECT FROM ingest.mails AS mail LEFT JOIN orchestrator.runs AS run USING (id)
        WHERE mail.tenant = $1 AND (mail.state = 'noticed' OR (mail.state = 'accepted' AND run.id IS NULL)))
    OR EXISTS (
        SELECT FROM agenda.starts WHERE tenant = $1 AND cancellation IS NULL AND fire_at <= now()
            AND NOT EXISTS (SELECT FROM orchestrator.runs WHERE id = starts.run_id))
    OR EXISTS (
        SELECT FROM gateway.calls WHERE tenant = $1 AND outcome IS NULL AND state NOT LIKE 'WAITING%'
            AND NOT (state = 'RUNNING' AND waited AND busy_until IS NULL))
    OR EXISTS (SELECT FROM gateway.requests WHERE tenant = $1 AND state = 'open' AND steps = 0)
    OR EXISTS (
        SELECT FROM orchestrator.runs AS run WHERE tenant = $1 AND CASE state
            WHEN 'queued' THEN NOT EXISTS (
                SELECT FROM orchestrator.runs WHERE tenant = $1 AND thread = run.thread AND state = 'live')
            WHEN 'live' THEN
                NOT EXISTS (SELECT FROM gateway.calls WHERE id = ANY (run.pending) AND outcome IS NULL)
        END) AS busy,
    ARRAY(SELECT id FROM orchestrator.runs WHERE tenant = $1 AND state = 'live' AND due_at IS NOT NULL)
        AS awake,
    EXISTS (SELECT FROM gateway.calls WHERE tenant = $1 AND state = 'RUNNING') AS sleeping,
    EXISTS (SELECT FROM gateway.requests WHERE tenant = $1 AND state = 'open') AS asked,
    (SELECT sum(version) FROM gateway.calls WHERE tenant = $1) AS changes,
    (SELECT note FROM orchestrator.runs WHERE tenant = $1 AND state = 'live' AND attempts >= {_MOST_DELAYS}
     LIMIT 1) AS stuck
"""


class Stuck(Exception):
    """The scenario cannot go on, through no fault of the agent."""


async def until_watched(database: Database, tenant: str, mailboxes: int) -> None:
    deadline = time.monotonic() + _WATCH_SECONDS
    while await database.pool.fetchval(_WATCHED, tenant) < mailboxes:
        if time.monotonic() > deadline:
            raise Stuck("The mailboxes could not be watched. --log keeps the reason.")
        await asyncio.sleep(_LOOK_SECONDS)


async def until_settled(runtime: Runtime, tenant: str, arrived: Callable[[], Sequence[str]]) -> None:
    """`arrived` gives the ids of the mail that must have been taken in, which agents may add to."""
    last, since = None, 0.0
    while True:
        mails = arrived()
        state = await runtime.database.pool.fetchrow(_STATE, tenant, mails)
        assert state
        if state["stuck"]:
            raise Stuck(f"A run cannot go on. {state['stuck']}")
        for run in () if state["busy"] else state["awake"]:
            # As the sweeper would after a lease: the run then falls asleep, unless it has more to do.
            runtime.bus.publish(RUN_READY, RunReady(tenant=tenant, run_id=run))
        if (busy := state["busy"] or state["awake"]) or state != last:
            last, since = state, time.monotonic()
        patience = 0 if not state["sleeping"] else _ASKED_SECONDS if state["asked"] else _UNASKED_SECONDS
        if not busy and mails == arrived() and time.monotonic() - since >= patience:
            return
        await asyncio.sleep(_LOOK_SECONDS)
