"""Events whose handler keeps failing, kept so that an operator can list and replay them."""

from typing import Any

from deskhand.bus.base import Delivery
from deskhand.db import Database
from deskhand.errors import NotFound
from deskhand.ids import derived_id, parse_id

_BURY = """
INSERT INTO bus.dead_letters AS letter (id, tenant, consumer, topic, value, trace, error)
VALUES ($1, $2, $3, $4, $5, $6, $7)
ON CONFLICT (id) DO UPDATE
SET failures = letter.failures + 1, error = $7, failed_at = now(), replay_at = NULL
"""
_CLAIM_REPLAYS = """
UPDATE bus.dead_letters SET replay_at = now() + interval '10 minutes'
WHERE consumer = $1 AND topic = ANY ($2) AND replay_at <= now()
RETURNING id, topic, value, trace
"""
_ASK_REPLAY = """
UPDATE bus.dead_letters SET replay_at = now() WHERE id = $1 AND tenant = coalesce($2, tenant) RETURNING true
"""
_LIST = """
SELECT id, tenant, consumer, topic, error, failures, failed_at
FROM bus.dead_letters ORDER BY failed_at DESC LIMIT 1000
"""


async def bury(database: Database, consumer: str, tenant: str, delivery: Delivery, error: str) -> None:
    letter = derived_id(consumer, delivery.topic, delivery.value.hex())
    tenant, trace = (text.replace("\0", "") for text in (tenant, delivery.trace))
    await database.pool.execute(_BURY, letter, tenant, consumer, delivery.topic, delivery.value, trace, error)


async def claim_replays(database: Database, consumer: str, topics: list[str]) -> list[Delivery]:
    rows = await database.pool.fetch(_CLAIM_REPLAYS, consumer, topics)
    return [Delivery(row["topic"], row["value"], row["trace"], row["id"]) for row in rows]


async def forget_replayed(database: Database, delivery: Delivery) -> None:
    """A replay that failed again has cleared `replay_at`, and stays."""
    await database.pool.execute(
        "DELETE FROM bus.dead_letters WHERE id = $1 AND replay_at IS NOT NULL", delivery.receipt
    )


async def list_dead_letters(database: Database) -> list[dict[str, Any]]:
    return [dict(row) for row in await database.pool.fetch(_LIST)]


async def request_replay(database: Database, letter: str, tenant: str | None = None) -> None:
    if not await database.pool.fetchval(_ASK_REPLAY, parse_id(letter, "dead letter"), tenant):
        raise NotFound(f"There is no dead letter {letter}.")
