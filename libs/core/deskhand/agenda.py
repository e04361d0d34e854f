"""Runs that no mail starts: chat turns, tasks, reminders, schedules and delegations.

Each is a row with an authority and a label of its own. Once it is due it gets a run's id, and the
orchestrator is told until that run exists.
"""

from datetime import datetime, timedelta
from typing import Any, Literal

from deskhand.bus.base import Bus
from deskhand.bus.topics import RUN_REQUESTED
from deskhand.db import Connection, Database, Row
from deskhand.errors import Conflict
from deskhand.flow.authority import Context
from deskhand.ids import new_id
from deskhand.telemetry import traceparent
from deskhand.v1.events_pb2 import RunReady
from deskhand.values import Value

Origin = Literal["chat", "task", "reminder", "schedule", "delegation"]
IS_PENDING = "run_id IS NULL AND cancellation IS NULL"
# The same, in words that keep the planner off the index of all pending starts.
_STILL_PENDING = "run_id IS NULL AND num_nonnulls(cancellation) = 0"

_ADD = """
INSERT INTO agenda.starts
    (id, tenant, agent, thread, alone, origin, content, parent, root, trace, fire_at, run_id, due_at)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, coalesce($11, now()), $12, now() + $13)
ON CONFLICT (id) DO NOTHING
"""
_COUNT = """
INSERT INTO agenda.lines AS line SELECT $1, $2, 1 WHERE NOT EXISTS (SELECT FROM agenda.starts WHERE id = $3)
ON CONFLICT (root) DO UPDATE SET starts = line.starts + 1 RETURNING starts
"""
_FIND = "SELECT * FROM agenda.starts WHERE id = $1 AND tenant IS NOT DISTINCT FROM $2"
_OF_RUN = "SELECT content FROM agenda.starts WHERE run_id = $1"
_CANCEL = f"UPDATE agenda.starts SET cancellation = $2 WHERE id = $1 AND {_STILL_PENDING} RETURNING true"
_CANCEL_WITH_PARENT = f"""
UPDATE agenda.starts SET cancellation = $2, with_parent = true WHERE parent = $1 AND {_STILL_PENDING}
"""
_RESTORE = """
UPDATE agenda.starts SET cancellation = NULL, with_parent = false
WHERE parent = $1 AND with_parent AND run_id IS NULL
"""
_DELEGATED = "SELECT run_id FROM agenda.starts WHERE parent = $1 AND origin = 'delegation'"
_ON_THREAD = f"""
SELECT * FROM agenda.starts
WHERE thread = $1 AND tenant = $2 AND {_STILL_PENDING} ORDER BY fire_at LIMIT 100
"""


class FirstCall(Value):
    """Made without asking the model, and judged like any other call."""

    tool: str
    arguments: dict[str, Any] = {}
    # The run ends if it succeeds.
    final: bool = False


class Watched(Value):
    """The response that a reminder looks for."""

    thread: str
    sender: str
    since: datetime | None = None


class Start(Value):
    origin: Origin
    agent: str
    title: str
    text: str
    context: Context
    # Runs of one agent with the same thread take turns, but for those that go alone.
    thread: str = ""
    alone: bool = False
    parent: str | None = None
    root: str | None = None
    # The agents that handed the work down, the first one first.
    above: tuple[str, ...] = ()
    # The token that asked for it.
    caller: str = ""
    # The client tools that it can carry out.
    client_tools: tuple[str, ...] = ()
    call: FirstCall | None = None
    watched: Watched | None = None
    # The model is shown its parent's transcript.
    resumes: bool = False

    @property
    def answers(self) -> bool:
        """Whoever asked is waiting for the run's last words."""
        return self.origin in ("chat", "task", "delegation")


async def add(
    connection: Connection, tenant: str, start_id: str, start: Start, when: datetime | timedelta
) -> Row:
    """The stored row, which is the earlier one if the id has been used.

    `when` is the moment to fire. A lease in its place fires at once, and the caller announces the row.
    """
    timing = (when, None, None) if isinstance(when, datetime) else (None, new_id(), when)
    place = (tenant, start.agent, start.thread or start_id, start.alone, start.origin)
    await connection.execute(_ADD, start_id, *place, start, start.parent, start.root, traceparent(), *timing)
    [row] = await connection.fetch(_FIND, start_id, tenant)
    return row


async def count_in_line(connection: Connection, tenant: str, start_id: str, start: Start) -> int:
    """Which descendant of its root a new start is, or 0 if it is stored already."""
    return await connection.fetchval(_COUNT, start.root, tenant, start_id) or 0


def announce(bus: Bus, row: Row, trace: str = "") -> None:
    bus.publish(RUN_REQUESTED, RunReady(tenant=row["tenant"], run_id=row["run_id"]), trace or row["trace"])


async def find(database: Database, tenant: str, start_id: str) -> Row | None:
    return await database.pool.fetchrow(_FIND, start_id, tenant)


async def start_of(database: Database, run_id: str) -> Start | None:
    """None for a run that a mail started."""
    content = await database.pool.fetchval(_OF_RUN, run_id)
    return Start.model_validate(content) if content else None


async def pending_on(database: Database, tenant: str, thread: str) -> list[Row]:
    return await database.pool.fetch(_ON_THREAD, thread, tenant)


async def cancel(database: Database, row: Row, why: str) -> None:
    """A firing takes the same row's lock, so one of the two wins. Cancelling twice is no error."""
    if not await database.pool.fetchval(_CANCEL, row["id"], why):
        latest = await find(database, row["tenant"], row["id"])
        if latest and latest["run_id"]:
            raise Conflict(f"The reminder has fired already, as run {latest['run_id']}.")


async def cancel_children(connection: Connection, run_id: str, why: str) -> list[str]:
    """Cancels a run's reminders, and names the runs that it delegated to."""
    await connection.execute(_CANCEL_WITH_PARENT, run_id, why)
    return [row["run_id"] for row in await connection.fetch(_DELEGATED, run_id)]


async def restore_children(connection: Connection, run_id: str) -> None:
    await connection.execute(_RESTORE, run_id)
