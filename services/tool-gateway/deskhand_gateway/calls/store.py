"""The rows of calls. A change checks the row's version, and commits together with its audit entry."""

from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any

import orjson

from deskhand.calls import Outcome
from deskhand.catalog.tenant import Tenant
from deskhand.db import Database, Row
from deskhand.errors import Conflict, NotFound
from deskhand.flow.authority import Context
from deskhand.ids import parse_cursor, parse_id
from deskhand.v1.events_pb2 import ToolRequested
from deskhand.values import to_json
from deskhand_gateway.audit.entries import entry_for
from deskhand_gateway.calls.call import Call, Record, Request, Via, now
from deskhand_gateway.calls.states import ENDED, MOVES, WAITING, State

_COLUMNS = """
    id, tenant, run_id, request, trace, state, version, record, outcome, once, waited, in_doubt, created_at,
    updated_at, shadow, coalesce(busy_until > now(), false) AS busy,
    EXISTS (SELECT FROM orchestrator.runs AS run
            WHERE run.id = run_id AND (run.overtaken OR run.state <> 'live')) AS stale,
    EXISTS (SELECT FROM orchestrator.runs AS run
            WHERE run.id = run_id AND run.state = 'cancelled') AS cancelled,
    ARRAY(SELECT unnest(passed_to) FROM gateway.requests
          WHERE subject = calls.id AND kind <> 'question') AS passed_to
"""
_GET = f"SELECT {_COLUMNS} FROM gateway.calls WHERE id = $1 AND tenant IS NOT DISTINCT FROM $2"
# Authority comes from the run's own rows. The event only says where to look.
_REQUESTED = """
SELECT run.agent, turn.requests, turn.context, EXISTS (SELECT FROM gateway.calls WHERE id = $1) AS stored
FROM (SELECT) AS always
LEFT JOIN orchestrator.runs AS run
    ON run.id = $3 AND run.tenant IS NOT DISTINCT FROM $2 AND $1 = ANY (run.pending)
LEFT JOIN orchestrator.turns AS turn ON turn.run_id = $3 AND turn.number = run.turns
"""
_SAVING = """
WITH saved AS (
    INSERT INTO gateway.calls AS call
        (id, version, tenant, run_id, request, trace, state, record, outcome, once, waited, in_doubt,
         busy_until, due_at, shadow)
    VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, now() + $13, now() + $14, $17)
    ON CONFLICT (id) DO UPDATE SET
        version = $2, state = $7, record = $8, outcome = $9, once = $10, waited = $11, in_doubt = $12,
        busy_until = now() + $13, due_at = now() + $14, shadow = $17, updated_at = now()
    WHERE call.version = $2 - 1
    RETURNING true
), audited AS (
    INSERT INTO gateway.audit_entries (call_id, version, tenant, digest, content)
    SELECT $1, $2, $3, $15, $16 FROM saved
), to_seal AS (
    INSERT INTO gateway.audit_unsealed SELECT $3, $15 FROM saved
){more}
SELECT EXISTS (SELECT FROM saved)
"""
_SAVE = _SAVING.format(more="")
# What the call asked of a person is over, and it may ask something new. A question lasts until its call ends.
_SAVE_WITH_REQUEST = _SAVING.format(
    more=""", closed AS (
    UPDATE gateway.requests SET state = 'closed', version = version + 1, due_at = now()
    WHERE subject = $1 AND state = 'open' AND (kind <> 'question' OR $9::json IS NOT NULL)
        AND EXISTS (SELECT FROM saved)
), opened AS (
    INSERT INTO gateway.requests (tenant, subject, kind, agent, expires_at)
    SELECT $3, $1, $18, $19, $20 FROM saved WHERE $18::text IS NOT NULL
)"""
)
_REQUEST_KINDS = {State.WAITING_CONFIRMATION: "approval", State.WAITING_INPUT: "form"}
_EXISTS = "SELECT EXISTS (SELECT FROM gateway.calls WHERE id = $1)"
_PUT_OFF = "UPDATE gateway.calls SET due_at = $3 WHERE id = $1 AND version = $2"

# For the sweeper.
RENEW_LEASE = """
    due_at = greatest(due_at, now() + $2),
    busy_until = CASE WHEN state = 'RUNNING' THEN greatest(busy_until, now() + $2) ELSE busy_until END
"""
# An ended call wakes its run until the run moves on, or until another waiting call takes that duty.
RUN_WILL_NOTICE = """
    swept.outcome IS NOT NULL AND NOT EXISTS (
        SELECT FROM orchestrator.runs AS run
        WHERE run.id = swept.run_id AND swept.id = ANY (run.pending) AND NOT EXISTS (
            SELECT FROM gateway.calls WHERE id = ANY (run.pending) AND waited AND outcome IS NULL))
"""


class Overtaken(Conflict):
    def __init__(self) -> None:
        super().__init__("The call was changed meanwhile. Look at it again.")


class CallStore:
    def __init__(self, database: Database, lease: timedelta) -> None:
        self._database = database
        self._lease = lease

    async def exists(self, call_id: str) -> bool:
        return bool((await self._database.grouped(_EXISTS, call_id))[0])

    async def find(self, tenant: str, call_id: str) -> Call | None:
        row = await self._database.pool.fetchrow(_GET, call_id, tenant)
        return _call(row) if row else None

    async def get(self, tenant: str, call_id: str) -> Call:
        if call := await self.find(tenant, parse_id(call_id, "call")):
            return call
        raise NotFound(f"There is no call {call_id}.")

    async def requested(self, event: ToolRequested, trace: str) -> Call | None:
        """The call that an event points at, if it is stored or a run is waiting for it."""
        row = await self._database.grouped(_REQUESTED, event.call_id, event.tenant, event.run_id)
        if row["stored"]:
            return await self.find(event.tenant, event.call_id)
        asked = next((it for it in row["requests"] or () if it["id"] == event.call_id), None)
        if not asked:
            return None
        context = Context.model_validate(row["context"])
        via = Via(topic=asked["topic"]) if "topic" in asked else None
        request = Request(
            tool=asked["tool"],
            arguments=asked["arguments"],
            agent=row["agent"],
            context=context,
            via=via,
            follows=asked.get("follows", ""),
        )
        return Call(event.call_id, event.tenant, event.run_id, request, trace)

    async def move(
        self,
        tenant: Tenant,
        call: Call,
        state: State,
        *,
        pause: timedelta | None = None,
        sleep: timedelta | None = None,
        **changes: Any,
    ) -> Call:
        """An event ends a sleep early, but not a pause. Raises Overtaken if the row has changed."""
        if state not in MOVES[call.state]:
            raise Conflict(f"Call {call.id} is {call.state}, and cannot become {state}.")
        busy = pause or (self._lease if state is State.RUNNING and sleep is None else None)
        moved = replace(
            call, state=state, version=call.version + 1, updated_at=now(), busy=bool(busy), **changes
        )
        moved.shadow |= moved.record.mode == "shadow"
        moved.waited |= state in WAITING or sleep is not None
        record = orjson.Fragment(to_json(moved.record))
        request = orjson.Fragment(to_json(call.request)) if moved.version == 1 else {}
        to_person = _request_of(moved) if moved.waited or moved.in_doubt or call.in_doubt else ()
        saved = await self._database.grouped(
            _SAVE_WITH_REQUEST if to_person else _SAVE,
            moved.id,
            moved.version,
            moved.tenant,
            moved.run_id,
            request,
            moved.trace,
            state,
            record,
            moved.outcome,
            moved.once,
            moved.waited,
            moved.in_doubt,
            busy,
            busy or sleep or self._due_in(moved),
            *entry_for(tenant, moved, request, record),
            moved.shadow,
            *to_person,
        )
        if not saved[0]:
            raise Overtaken
        return moved

    async def put_off(self, call: Call, until: datetime) -> None:
        await self._database.pool.execute(_PUT_OFF, call.id, call.version, until)

    def _due_in(self, call: Call) -> timedelta | None:
        if call.state in WAITING and call.record.expires_at:
            return call.record.expires_at - now()
        # A run that has slept must be woken until it is seen to have moved on.
        return self._lease if call.waited or call.state not in ENDED else None

    async def page(self, tenant: str, cursor: str, limit: int, **equal: object) -> tuple[list[Call], str]:
        """Newest first, with the cursor of the next page. `equal` names columns and their values."""
        # Few calls are in doubt or wait, and their indexes serve only a filter that the planner can see.
        where = "".join(f" AND {column} = ${number}" for number, column in enumerate(equal, 4))
        where += " AND state NOT IN ('DONE', 'RUNNING')" * (
            equal.get("state", "DONE") not in ("DONE", "RUNNING")
        )
        where += " AND shadow" * ("shadow" in equal)
        position = "(SELECT created_at, id FROM gateway.calls WHERE id = $3)"
        where += f" AND (created_at, id) < {position}" if cursor else " AND $3::uuid IS NULL"
        sql = f"""
            SELECT {_COLUMNS} FROM gateway.calls WHERE tenant = $1 {where}
            ORDER BY created_at DESC, id DESC LIMIT $2 + 1
        """
        rows = await self._database.pool.fetch(sql, tenant, limit, parse_cursor(cursor), *equal.values())
        return [_call(row) for row in rows[:limit]], rows[limit - 1]["id"] if len(rows) > limit else ""


def _request_of(call: Call) -> tuple[object, ...]:
    if call.in_doubt:
        return "doubt", call.request.agent, None
    kind = None if call.record.question else _REQUEST_KINDS.get(call.state)
    return kind, call.request.agent, call.record.expires_at


def _call(row: Row) -> Call:
    parsed: dict[str, Any] = {
        "request": Request.model_validate(row["request"]),
        "record": Record.model_validate(row["record"]),
        "outcome": row["outcome"] and Outcome.model_validate(row["outcome"]),
        "state": State(row["state"]),
    }
    return Call(**(dict(row) | parsed))
