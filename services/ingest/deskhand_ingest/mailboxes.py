"""The rows of ingest.mailboxes: whose turn it is, the subscription, and health."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from deskhand.bus.sweeper import Backlog
from deskhand.bus.topics import MAILBOX_TIMER
from deskhand.db import Row
from deskhand.errors import Conflict
from deskhand.ids import derived_id
from deskhand.runtime import Runtime
from deskhand.tasks import Claims
from deskhand.v1.events_pb2 import TimerFired

# Once this commits, the sweeper sees to it that the mailbox gets a turn that begins later.
# A prompt from before the latest turn is refused. Those that wait are repeated, and must not pile turns up.
_ASK = """
WITH asked AS (
    INSERT INTO ingest.mailboxes AS stored (id, tenant, address, prompted_at, due_at)
    VALUES ($1, $2, $3, now(), now() + $4)
    ON CONFLICT (id) DO UPDATE
    SET asked_again = true, prompted_at = now(), due_at = least(stored.due_at, excluded.due_at)
    WHERE (stored.turn_began_at > to_timestamp($5)) IS NOT true
    RETURNING true)
SELECT EXISTS (SELECT FROM asked)
"""
_BEGIN_TURN = """
WITH turn AS (
    UPDATE ingest.mailboxes SET version = version + 1, asked_again = false, turn_began_at = now(),
        prompted_at = greatest(prompted_at, now()), busy_until = now() + $2, due_at = now() + $2
    WHERE id = $1 AND (busy_until IS NULL OR busy_until <= now())
    RETURNING id, tenant, address, version, attempts, subscription_id, subscription_url, sync_problem)
SELECT turn.* FROM (SELECT) AS one LEFT JOIN turn ON true
"""
_EXTEND_TURN = "due_at = now() + $2, busy_until = CASE WHEN busy_until IS NOT NULL THEN now() + $2 END"
_END_TURN = """
WITH ended AS (
    UPDATE ingest.mailboxes SET busy_until = NULL, subscription_problem = $3, sync_problem = $4,
        synced_at = CASE WHEN $5 THEN now() ELSE synced_at END,
        attempts = CASE WHEN $3 = '' AND $4 = '' THEN 0 ELSE attempts + 1 END,
        due_at = CASE WHEN asked_again THEN now() ELSE now() + $6 END
    WHERE id = $1 AND version = $2)
SELECT true
"""
_SET_SUBSCRIPTION = """
WITH stored AS (
    UPDATE ingest.mailboxes SET subscription_id = $3, subscription_url = $4, subscription_expires_at = $5,
        client_state_hash = coalesce($6, client_state_hash)
    WHERE id = $1 AND version = $2 RETURNING true)
SELECT EXISTS (SELECT FROM stored)
"""
_ANNOUNCED = "tenant, address, extract(epoch FROM now())::float8 AS now"
_FORGET = "DELETE FROM ingest.mailboxes WHERE id = $1 AND version = $2 AND NOT asked_again RETURNING true"
_LISTENER = """
SELECT tenant, address, client_state_hash FROM (SELECT) AS one LEFT JOIN ingest.mailboxes ON id = $1
"""


def mailbox_id(tenant: str, address: str) -> str:
    return derived_id("mailbox", tenant, address)


@dataclass
class Report:
    """How a turn went."""

    subscription_problem: str = ""
    sync_problem: str = ""
    # Every folder was read to its end.
    synced: bool = False
    # Without it, the next turn comes with the timer.
    again_in: float | None = None


class Mailboxes:
    def __init__(self, runtime: Runtime) -> None:
        self._database = runtime.database
        self._bus = runtime.bus
        self._lease = runtime.lease
        self.claims = Claims()
        self.backlog = Backlog("ingest.mailboxes", _ANNOUNCED, self._announce, self.claims, _EXTEND_TURN)

    async def ask_for_turn(
        self, tenant: str, address: str, within: timedelta = timedelta(), since: float | None = None
    ) -> bool:
        """False if one has begun since then."""
        arguments = (mailbox_id(tenant, address), tenant, address, within, since)
        return bool((await self._database.grouped(_ASK, *arguments))[0])

    async def begin_turn(self, prompt: TimerFired) -> Row | None:
        """None if the prompt has had its turn, or while another is under way. One more then follows that."""
        since = prompt.fired_at if prompt.HasField("fired_at") else None
        if not await self.ask_for_turn(prompt.tenant, prompt.subject, self._lease, since):
            return None
        turn = await self._database.grouped(
            _BEGIN_TURN, mailbox_id(prompt.tenant, prompt.subject), self._lease
        )
        return turn if turn["id"] else None

    async def end_turn(self, turn: Row, report: Report) -> None:
        again_in = None if report.again_in is None else timedelta(seconds=report.again_in)
        health = (report.subscription_problem, report.sync_problem, report.synced)
        await self._database.grouped(_END_TURN, turn["id"], turn["version"], *health, again_in)

    async def forget(self, turn: Row) -> None:
        if not await self._database.pool.fetchval(_FORGET, turn["id"], turn["version"]):
            await self.end_turn(turn, Report())

    async def set_subscription(
        self,
        turn: Row,
        subscription_id: str | None = None,
        url: str | None = None,
        expires_at: datetime | None = None,
        client_state_hash: str | None = None,
    ) -> None:
        values = (subscription_id, url, expires_at, client_state_hash)
        if not (await self._database.grouped(_SET_SUBSCRIPTION, turn["id"], turn["version"], *values))[0]:
            raise Conflict("Another replica has taken this mailbox over.")

    async def listener(self, mailbox: str) -> Row | None:
        """What the webhook needs to know of a mailbox, by its id."""
        row = await self._database.grouped(_LISTENER, mailbox)
        return row if row["client_state_hash"] else None

    def _announce(self, row: Row) -> None:
        event = TimerFired(tenant=row["tenant"], kind="mailbox", subject=row["address"], fired_at=row["now"])
        self._bus.publish(MAILBOX_TIMER, event)
