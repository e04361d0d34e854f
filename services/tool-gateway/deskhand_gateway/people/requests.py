"""The rows of requests. Those about a call open and close in the commit that changes the call."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from deskhand.db import Database, Row
from deskhand.values import Value

Kind = Literal["approval", "form", "question", "doubt", "failure"]

_BY_ID = "SELECT * FROM gateway.requests WHERE id = $1 AND tenant = $2"
_NEWEST = "SELECT * FROM gateway.requests WHERE subject = $1 AND tenant = $2 ORDER BY created_at DESC LIMIT 1"
_OPEN = """
SELECT * FROM gateway.requests
WHERE tenant = $1 AND state = 'open' AND (agent = ANY ($2) OR asked && $3)
    AND (created_at, id) < (coalesce((SELECT created_at FROM gateway.requests WHERE id = $4), 'infinity'), $4)
ORDER BY created_at DESC, id DESC LIMIT $5
"""
_ASK = """
INSERT INTO gateway.requests (id, subject, tenant, agent, kind, asked, newest, expires_at)
VALUES ($1, $1, $2, $3, 'question', $4, $4, $5) ON CONFLICT DO NOTHING
"""
# An answer counts if it was stored in time. Whichever of it and the expiry commits first stands.
_ANSWER = """
UPDATE gateway.requests SET state = 'answered', answer = $2, version = version + 1, due_at = now()
WHERE id = $1 AND state = 'open' AND $4 > coalesce($3, now()) RETURNING true
"""
_END = """
UPDATE gateway.requests SET state = $2, version = version + 1, due_at = now() WHERE id = $1 AND state = 'open'
"""
# Runs do not commit in the order in which they finish, so each look overlaps the last.
_FAILURES = """
WITH opened AS (
    INSERT INTO gateway.requests (id, subject, tenant, agent, kind, created_at)
    SELECT md5(id::text || extract(epoch FROM finished_at))::uuid, id, tenant, agent, 'failure', finished_at
    FROM orchestrator.runs
    WHERE state = 'failed' AND NOT shadow AND finished_at > coalesce(
        $1, (SELECT max(created_at) FROM gateway.requests WHERE kind = 'failure'), '-infinity'
    ) - interval '2 minutes'
    ORDER BY finished_at, id ON CONFLICT DO NOTHING)
SELECT now()
"""


class Answer(Value):
    by: str
    text: str
    # Its author lets the agent pass it on to the requester.
    shared: bool


@dataclass(frozen=True, slots=True)
class Request:
    id: str
    tenant: str
    subject: str
    agent: str
    kind: Kind
    state: Literal["open", "answered", "expired", "closed"]
    version: int
    steps: int
    asked: list[str]
    passed_to: list[str]
    newest: list[str]
    answer: Answer | None
    heard: list[str]
    created_at: datetime
    expires_at: datetime | None
    due_at: datetime | None


class Requests:
    def __init__(self, database: Database) -> None:
        self._pool = database.pool
        self._failures_seen_at: datetime | None = None

    async def find(self, tenant: str, request_id: str) -> Request | None:
        row = await self._pool.fetchrow(_BY_ID, request_id, tenant)
        return _request(row) if row else None

    async def newest_about(self, tenant: str, subject: str) -> Request | None:
        row = await self._pool.fetchrow(_NEWEST, subject, tenant)
        return _request(row) if row else None

    async def open_for(
        self, tenant: str, agents: list[str], addresses: frozenset[str], before: str | None, limit: int
    ) -> list[Request]:
        return [
            _request(row)
            for row in await self._pool.fetch(_OPEN, tenant, agents, list(addresses), before, limit)
        ]

    async def ask(self, tenant: str, call_id: str, agent: str, person: str, expires_at: datetime) -> None:
        """A question has the id of its call, so it is asked once."""
        await self._pool.execute(_ASK, call_id, tenant, agent, [person], expires_at)

    async def answer(
        self, request: Request, answer: Answer, expires_at: datetime | None, stored_at: datetime | None = None
    ) -> bool:
        return bool(await self._pool.fetchval(_ANSWER, request.id, answer, stored_at, expires_at))

    async def end(self, request: Request, state: Literal["expired", "closed"]) -> None:
        await self._pool.execute(_END, request.id, state)

    async def open_failures(self) -> None:
        self._failures_seen_at = await self._pool.fetchval(_FAILURES, self._failures_seen_at)


def _request(row: Row) -> Request:
    return Request(**{**row, "answer": row["answer"] and Answer.model_validate(row["answer"])})
