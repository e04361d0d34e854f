"""The rows of ingest.mails, and the events that announce them."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from contextvars import Context as Variables
from dataclasses import dataclass
from datetime import timedelta
from typing import Literal

import asyncpg
from opentelemetry.trace import Span, SpanKind

from deskhand.bus.sweeper import Backlog
from deskhand.bus.topics import MAIL_NOTICED, MAIL_RECEIVED
from deskhand.db import Connection, Row
from deskhand.flow.authority import Context
from deskhand.ids import new_id
from deskhand.mail.message import Mail
from deskhand.runtime import Runtime
from deskhand.tasks import Claims
from deskhand.telemetry import span, traceparent
from deskhand.v1.events_pb2 import MailNoticed, MailReceived
from deskhand.values import digest

_COLUMNS = "id, tenant, state, trace"

# Each write takes the message id first. Groups are sorted by it, so all lock their rows in one order.
# With a reason, the mail is misplaced. If it waits to be read, that reading sees where it is by then.
_NOTICE = f"""
WITH noticed AS (
    INSERT INTO ingest.mails AS stored (message_id, tenant, mailbox, id, trace, reason, state, due_at)
    VALUES ($1, $2, $3, $4, $5, $6, CASE $6 WHEN '' THEN 'noticed' ELSE 'misplaced' END,
        CASE $6 WHEN '' THEN now() + $7 END)
    ON CONFLICT (tenant, mailbox, message_id) DO UPDATE
    SET state = excluded.state, reason = $6, sightings = stored.sightings + 1,
        due_at = coalesce(stored.due_at, excluded.due_at), trace = coalesce(nullif(stored.trace, ''), $5)
    WHERE stored.state IN ('misplaced', excluded.state)
    RETURNING {_COLUMNS})
SELECT noticed.* FROM (SELECT) AS one LEFT JOIN noticed ON true
"""
_DECIDED = """
SELECT message_id FROM ingest.mails
WHERE tenant = $1 AND mailbox = $2 AND message_id = ANY ($3) AND state IN ('accepted', 'skipped')
"""
_WAITING = """
SELECT id, tenant, mailbox, message_id, sightings, attempts, trace,
    (SELECT bool_or((send.tenant, send.mailbox) = (mails.tenant, mails.mailbox))
     FROM gateway.sends AS send WHERE draft_id = message_id) AS sent_by_agent
FROM (SELECT) AS one LEFT JOIN ingest.mails ON id = $1 AND state = 'noticed'
"""
_STILL_WAITING = "message_id = $1 AND id = $2 AND state = 'noticed'"
_ACCEPT = f"""
WITH accepted AS (
    UPDATE ingest.mails SET state = 'accepted', reason = '', agent = $3, thread = $4, fingerprint = $5,
        content = $6, context = $7, due_at = now() + $8
    WHERE {_STILL_WAITING}
    RETURNING {_COLUMNS})
SELECT accepted.* FROM (SELECT) AS one LEFT JOIN accepted ON true
"""
# Sighted again since it was read, it may have moved to a watched folder. That sighting's event reads it anew.
_PASS_OVER = f"""
WITH passed AS (
    UPDATE ingest.mails SET state = $3, reason = $4, attempts = 0, due_at = NULL
    WHERE {_STILL_WAITING} AND ($3 = 'skipped' OR sightings = $5))
SELECT true
"""
_DELAY = f"""
WITH delayed AS (
    UPDATE ingest.mails SET reason = $3, attempts = attempts + 1, due_at = now() + $4 WHERE {_STILL_WAITING})
SELECT true
"""
_HURRY = """
UPDATE ingest.mails SET due_at = now() WHERE id = ANY (ARRAY(
    SELECT id FROM ingest.mails
    WHERE due_at > now() AND tenant = $1 AND mailbox = $2 AND state = 'noticed' AND attempts > 0
    FOR UPDATE SKIP LOCKED))
"""
_HAS_RUN = "state = 'accepted' AND EXISTS (SELECT FROM orchestrator.runs WHERE id = swept.id)"


@dataclass(frozen=True)
class Accepted:
    agent: str
    mail: Mail
    context: Context


@dataclass(frozen=True)
class PassedOver:
    state: Literal["skipped", "misplaced"]
    reason: str


class Mails:
    def __init__(self, runtime: Runtime) -> None:
        self._database = runtime.database
        self._bus = runtime.bus
        self._lease = runtime.lease
        self.claims = Claims()
        self.backlog = Backlog("ingest.mails", _COLUMNS, self.announce, self.claims, handed_over=_HAS_RUN)

    def announce(self, row: Row) -> None:
        if row["state"] == "noticed":
            self._bus.publish(
                MAIL_NOTICED, MailNoticed(tenant=row["tenant"], mail_id=row["id"]), row["trace"]
            )
        elif row["state"] == "accepted":
            event = MailReceived(tenant=row["tenant"], mail_id=row["id"])
            self._bus.publish(MAIL_RECEIVED, event, row["trace"])

    async def notice(self, tenant: str, mailbox: str, message_id: str) -> None:
        """Returns once the row is durable."""
        with _first_span(tenant, "notification"):
            arguments = (message_id, tenant, mailbox, new_id(), traceparent(), "", self._lease)
            self.announce(await self._database.grouped(_NOTICE, *arguments))

    async def notice_within(
        self, connection: Connection, tenant: str, mailbox: str, sighted: Sequence[tuple[str, str]]
    ) -> list[Row]:
        """Takes message ids, oldest first, each with the reason why it is misplaced, if it is.

        Returns the rows to announce once the connection's transaction has committed.
        """
        found = await connection.fetch(_DECIDED, tenant, mailbox, [message_id for message_id, _ in sighted])
        decided = {row["message_id"] for row in found}
        # An empty context gives each mail a trace of its own, and not the sync's.
        new = [
            (it, tenant, mailbox, new_id(), Variables().run(_begin_trace, tenant), reason, self._lease)
            for it, reason in sighted
            if it not in decided
        ]
        rows = await connection.fetchmany(_NOTICE, sorted(new))
        return sorted((row for row in rows if row["id"]), key=lambda row: row["id"])

    async def waiting(self, mail_id: str) -> Row | None:
        row = await self._database.grouped(_WAITING, mail_id)
        return row if row["id"] else None

    async def settle(self, row: Row, verdict: Accepted | PassedOver) -> None:
        if isinstance(verdict, PassedOver):
            await self._write(_PASS_OVER, row, verdict.state, verdict.reason, row["sightings"])
            return
        mail = verdict.mail
        # With the text, because some senders reuse a Message-ID for different mail.
        fingerprint = digest([mail.original, mail.text])
        values = (verdict.agent, mail.thread, fingerprint, mail, verdict.context, self._lease)
        try:
            self.announce(await self._write(_ACCEPT, row, *values))
        except asyncpg.UniqueViolationError:
            await self.settle(row, PassedOver("skipped", "It is a copy of a mail that already has a run."))

    async def delay(self, row: Row, reason: str, seconds: float) -> None:
        await self._write(_DELAY, row, reason, timedelta(seconds=seconds))

    async def hurry(self, tenant: str, mailbox: str) -> None:
        """Ends the backoff of a mailbox's delayed mail."""
        await self._database.pool.execute(_HURRY, tenant, mailbox)

    async def _write(self, sql: str, row: Row, *values: object) -> Row:
        return await self._database.grouped(sql, row["message_id"], row["id"], *values)


def _first_span(tenant: str, way: str) -> AbstractContextManager[Span]:
    return span("notice mail", {"deskhand.tenant": tenant, "deskhand.noticed_by": way}, SpanKind.PRODUCER)


def _begin_trace(tenant: str) -> str:
    with _first_span(tenant, "sync"):
        return traceparent()
