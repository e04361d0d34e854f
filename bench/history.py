"""Ended runs for the console's benchmark: each with a mail, a turn and a call."""

import asyncio
import random
import time
import uuid
from datetime import UTC, datetime, timedelta

from deskhand.db import Database
from deskhand.flow.authority import Context, Requester, Trust
from deskhand.flow.labels import Label, Source
from deskhand_console.runs.ledger import enter_ended_runs

TENANT, AGENTS, VIEWER, NEEDLE = "bench", ("support", "billing"), "vi@acme.example", "xylophone"
ORIGINALS = 1000
_SPAN = timedelta(hours=2)
_PATIENCE = 3600
_WHILE_COPYING = ("fsync = off", "max_wal_size = '16GB'", "maintenance_work_mem = '1GB'", "autovacuum = off")
_RELOAD = "SELECT pg_reload_conf()"
_SUBJECTS = {
    "support": ("My order {} is late", "Where is order {}?", "Return of order {}", "Warranty for kettle {}"),
    "billing": ("Invoice {} has the wrong address", "Copy of invoice {}"),
}

_ADD = """
WITH mail AS (
    INSERT INTO ingest.mails (id, tenant, mailbox, message_id, state, content, context)
    VALUES ($1::uuid, $2, 'support@acme.example', $1::text, 'accepted', $5, $6)
), run AS (
    INSERT INTO orchestrator.runs (id, tenant, agent, thread, state, turns, tokens, trace, finished_at)
    VALUES ($1, $2, $3, $1::text, $4, 1, 1000, '', $7)
), turn AS (
    INSERT INTO orchestrator.turns VALUES ($1, 1, $2, '[]', '[]', $6, 900, 100, $7)
), request AS (
    INSERT INTO gateway.requests (tenant, subject, agent, kind, state, due_at)
    SELECT $2, $1, $3, 'approval', 'closed', NULL WHERE $9
)
INSERT INTO gateway.calls
    (id, tenant, run_id, state, version, request, record, outcome, waited, in_doubt, trace, updated_at)
VALUES ($1, $2, $1, 'DONE', 1, '{}', $8, '{}', $9, false, '', $7)
"""
_SKIP = """
INSERT INTO ingest.mails (id, tenant, mailbox, message_id, state, reason)
VALUES ($1::uuid, $2, 'support@acme.example', $1::text, 'skipped', 'It is an automatic reply.')
"""
_MS = int(_SPAN.total_seconds() * 1000)
# An id begins with its time.
_OLDER = (
    "(lpad(to_hex(('x' || translate(left({0}::text, 13), '-', ''))::bit(48)::bigint"
    f" - copy::bigint * {_MS}), 12, '0')"
    " || translate(substr({0}::text, 14), '-', ''))::uuid"
).format
_BACK = f"- copy * interval '{_MS} ms'"
# What differs in a copy. Rows go in by the order of their key, as they would over time.
_COPIES = {
    "ingest.mails": {"id": _OLDER("id"), "message_id": "message_id || copy"},
    "orchestrator.runs": {"id": _OLDER("id"), "finished_at": f"finished_at {_BACK}"},
    "orchestrator.turns": {"run_id": _OLDER("run_id")},
    "gateway.calls": {"id": _OLDER("id"), "run_id": _OLDER("run_id"), "created_at": f"created_at {_BACK}"},
    "gateway.requests": {"id": "gen_random_uuid()", "subject": _OLDER("subject")},
}
_COLUMNS = (
    "SELECT attname FROM pg_attribute WHERE attrelid = $1::text::regclass AND attnum > 0 ORDER BY attnum"
)
_COPY_TERMS = f"""
INSERT INTO console.run_terms
WITH run AS MATERIALIZED (
    SELECT run_id AS id, tenant, array_agg(term) AS terms FROM console.run_terms GROUP BY 1, 2
), copied AS MATERIALIZED (
    SELECT terms, tenant, {_OLDER("id")} AS id FROM generate_series($1::int, 1, -1) AS copy, run)
SELECT unnest(terms), id, tenant FROM copied
"""
_COPY_TOTALS = f"""
INSERT INTO console.totals AS total
SELECT tenant, each, date_trunc(each, start {_BACK}, 'UTC'), agent, measure, sum(amount)
FROM console.totals, generate_series(1, $1) AS copy, unnest('{{hour,day}}'::text[]) AS each
WHERE span = 'hour' GROUP BY 1, 2, 3, 4, 5
ON CONFLICT (tenant, span, start, agent, measure) DO UPDATE SET amount = total.amount + excluded.amount
"""


async def fill(database: Database, runs: int) -> float:
    """Returns the seconds that the ledger takes for one more run."""
    began, chance = datetime.now(UTC) - _SPAN - timedelta(hours=1), random.Random(0)
    moments = [began + _SPAN * number / ORIGINALS for number in range(ORIGINALS)]
    await _add(database, chance, moments)
    await database.pool.executemany(_SKIP, [(_id_at(it, chance), TENANT) for it in moments[::10]])
    await _enter(database, ORIGINALS)
    if copies := runs // ORIGINALS - 1:
        await _execute(database, *(f"ALTER SYSTEM SET {it}" for it in _WHILE_COPYING), _RELOAD)
        await _copy(database, copies)
        await _execute(database, "VACUUM", "CHECKPOINT", "ALTER SYSTEM RESET ALL", _RELOAD)
    await _execute(database, "VACUUM ANALYZE")
    # It began before all the others, and ends now.
    oldest, last = began - _SPAN * copies - timedelta(minutes=1), began + _SPAN + timedelta(minutes=1)
    await database.pool.execute(_ADD, *_run(chance, oldest, last, f"An order for a {NEEDLE}"))
    await _add(database, chance, [last + timedelta(seconds=1 + number) for number in range(249)])
    return await _enter(database, 250) / 250


async def _execute(database: Database, *statements: str) -> None:
    for sql in statements:
        await database.pool.execute(sql, timeout=_PATIENCE)


async def _add(database: Database, chance: random.Random, moments: list[datetime]) -> None:
    await database.pool.executemany(_ADD, [_run(chance, it, it + timedelta(seconds=8)) for it in moments])


async def _enter(database: Database, runs: int) -> float:
    began = time.perf_counter()
    while entered := await enter_ended_runs(database):
        runs -= entered
    assert runs == 0
    return time.perf_counter() - began


async def _copy(database: Database, copies: int) -> None:
    async def execute(sql: str, *arguments: int) -> None:
        await database.pool.execute(sql, *arguments, timeout=_PATIENCE)

    async def rows() -> None:
        for table, changes in _COPIES.items():
            columns = ", ".join(
                changes.get(name, name) for (name,) in await database.pool.fetch(_COLUMNS, table)
            )
            await execute(
                f"INSERT INTO {table} WITH original AS MATERIALIZED (TABLE {table}) "
                "SELECT it.* FROM generate_series($1::int, 1, -1) AS copy, "
                f"LATERAL (SELECT {columns} FROM original OFFSET 0) AS it",
                copies,
            )

    async def terms() -> None:
        await execute("ALTER TABLE console.run_terms DROP CONSTRAINT run_terms_pkey")
        await execute(_COPY_TERMS, copies)
        await execute("ALTER TABLE console.run_terms ADD PRIMARY KEY (term, run_id)")
        await execute(_COPY_TOTALS, copies)

    await asyncio.gather(rows(), terms())


def _id_at(moment: datetime, chance: random.Random) -> str:
    return str(
        uuid.UUID(int=int(moment.timestamp() * 1000) << 80 | 7 << 76 | 2 << 62 | chance.getrandbits(62))
    )


def _run(chance: random.Random, began: datetime, ended: datetime, subject: str = "") -> tuple[object, ...]:
    agent = "billing" if chance.random() < 0.25 else "support"
    sender = f"person{chance.randrange(10**6)}@client{chance.randrange(300)}.example"
    subject = subject or chance.choice(_SUBJECTS[agent]).format(chance.randrange(10**6))
    readers = {sender, VIEWER if agent == "billing" else "group:support"}
    context = Context(
        requester=Requester(address=sender, trust=Trust.UNVERIFIED),
        label=Label.of(Source(name="the mail", readers=frozenset(readers))),
    )
    held = chance.random() < 0.15
    record = {
        "plan": {"action": "reply", "original_received_at": began},
        "findings": [{"check": "approval", "verdict": "hold", "reason": ""}] * held,
    }
    state = "failed" if agent == "support" and chance.random() < 0.1 else "completed"
    mail = {"sender": sender, "subject": subject, "text": "Please help.", "received_at": began}
    return _id_at(began, chance), TENANT, agent, state, mail, context, ended, record, held
