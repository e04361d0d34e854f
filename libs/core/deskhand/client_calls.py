"""Calls that wait for the client which started their run. One row decides between answer and deadline."""

from datetime import timedelta
from typing import Any

from deskhand.db import Database, Row
from deskhand.ids import new_id
from deskhand.values import Value

_OPEN = """
answer IS NULL AND NOT expired AND expires_at > now()
AND (SELECT state FROM orchestrator.runs WHERE id = it.run_id) = 'live'
AND (SELECT outcome FROM gateway.calls WHERE id = it.call_id) IS NULL
"""
_ASK = """
INSERT INTO agenda.client_calls (id, tenant, run_id, call_id, attempt, asked, expires_at)
VALUES ($1, $2, $3, $4, $5, $6, now() + $7) ON CONFLICT DO NOTHING
"""
_EXPIRE = """
UPDATE agenda.client_calls SET expired = true WHERE call_id = $1 AND answer IS NULL AND expires_at <= now()
"""
_LATEST = """
SELECT *, now() - created_at AS waited, expires_at - now() AS remaining
FROM agenda.client_calls WHERE call_id = $1 ORDER BY attempt DESC LIMIT 1
"""
_SHOW = f"UPDATE agenda.client_calls AS it SET shown = true WHERE run_id = $1 AND {_OPEN} RETURNING *"
_FIND = "SELECT * FROM agenda.client_calls WHERE id = $1 AND run_id IS NOT DISTINCT FROM $2"
_ANSWER = f"UPDATE agenda.client_calls AS it SET answer = $2 WHERE id = $1 AND {_OPEN}"


class Asked(Value):
    tool: str
    arguments: dict[str, Any]
    output_schema: dict[str, Any]


class Answer(Value):
    result: dict[str, Any] | None = None
    error: str = ""


class ClientCalls:
    def __init__(self, database: Database) -> None:
        self._pool = database.pool

    async def ask(
        self, tenant: str, run_id: str, call_id: str, attempt: int, asked: Asked, timeout: timedelta
    ) -> None:
        await self._pool.execute(_ASK, new_id(), tenant, run_id, call_id, attempt, asked, timeout)

    async def latest(self, call_id: str) -> Row | None:
        """Once it is seen to have expired, no answer can come."""
        await self._pool.execute(_EXPIRE, call_id)
        return await self._pool.fetchrow(_LATEST, call_id)

    async def show(self, run_id: str) -> list[Row]:
        """The open ones, oldest first."""
        return sorted(await self._pool.fetch(_SHOW, run_id), key=lambda row: row["id"])

    async def find(self, run_id: str, id: str) -> Row | None:
        return await self._pool.fetchrow(_FIND, id, run_id)

    async def answer(self, run_id: str, id: str, answer: Answer) -> Answer | None:
        """The answer that stands, which may be an earlier one. None if it came too late."""
        await self._pool.execute(_ANSWER, id, answer)
        row = await self.find(run_id, id)
        return Answer.model_validate(row["answer"]) if row and row["answer"] else None
