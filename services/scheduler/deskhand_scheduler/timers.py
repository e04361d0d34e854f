"""Fires the timers that are due. Any number of replicas can, and each firing falls to one of them."""

from deskhand.bus.sweeper import Backlog
from deskhand.db import Row
from deskhand.runtime import Runtime
from deskhand.v1.events_pb2 import TimerFired
from deskhand_scheduler.kinds import KINDS

_AT_ONCE = 500
_COLUMNS = "tenant, kind, subject, extract(epoch FROM fired_at)::float8 AS fired_at"

# The next firing counts from this one, so the slots that an outage covered are not made up for.
_FIRE = f"""
UPDATE scheduler.timers SET fired_at = now(), fire_at = now() + period, due_at = now() + $1
WHERE id = ANY (ARRAY(
    SELECT id FROM scheduler.timers WHERE fire_at <= now() AND kind = ANY ($2)
    ORDER BY fire_at LIMIT {_AT_ONCE} FOR UPDATE SKIP LOCKED))
RETURNING {_COLUMNS}
"""
_FORGET_SPENT = "DELETE FROM scheduler.timers WHERE fire_at IS NULL AND due_at IS NULL"


class Timers:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        cases = " ".join(f"WHEN '{kind.name}' THEN {kind.heard}" for kind in KINDS.values())
        self.unheard = Backlog(
            "scheduler.timers",
            _COLUMNS,
            self._announce,
            handed_over=f"(CASE kind {cases} END)",
        )

    async def fire(self) -> bool:
        """True if more may be due."""
        fired = await self._runtime.database.pool.fetch(_FIRE, self._runtime.lease, list(KINDS))
        for timer in fired:
            self._announce(timer)
        return len(fired) == _AT_ONCE

    async def forget_spent(self) -> None:
        await self._runtime.database.pool.execute(_FORGET_SPENT)

    def _announce(self, timer: Row) -> None:
        # During an upgrade, a kind that this version lacks is left to the replicas that have it.
        if kind := KINDS.get(timer["kind"]):
            event = TimerFired(
                tenant=timer["tenant"], kind=kind.name, subject=timer["subject"], fired_at=timer["fired_at"]
            )
            self._runtime.bus.publish(kind.topic, event)
