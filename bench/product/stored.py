"""Adds stored runs, as copies of those that have ended."""

import asyncpg

from deskhand.db import Row

_PATIENCE_SECONDS = 600
# An id keeps its time, and its last digits become the copy's number.
_ID = "(left({0}::text, 32) || lpad(to_hex(copy), 4, '0'))::uuid".format
_TEXT = "{0} || copy".format
# What differs in a copy.
_COPIES = {
    "ingest.mails": {"id": _ID, "message_id": _TEXT, "thread": _TEXT, "fingerprint": _TEXT},
    "orchestrator.runs": {"id": _ID, "thread": _TEXT},
    "orchestrator.turns": {"run_id": _ID},
    "gateway.calls": {"id": _ID, "run_id": _ID},
    "gateway.audit_entries": {"call_id": _ID},
    "gateway.sends": {"call_id": _ID, "thread": _TEXT, "internet_message_id": _TEXT, "answers": _TEXT},
    "gateway.send_turns": {"call_id": _ID},
}
_COLUMNS = """
SELECT attname FROM pg_attribute
WHERE attrelid = $1::text::regclass AND attnum > 0 AND NOT attisdropped ORDER BY attnum
"""


async def multiply_runs(pool: "asyncpg.Pool[Row]", times: int) -> None:
    for table, changes in _COPIES.items():
        names = [name for (name,) in await pool.fetch(_COLUMNS, table)]
        columns = ", ".join("NULL" if it == "due_at" else changes.get(it, str)(it) for it in names)
        await pool.execute(
            f"INSERT INTO {table} SELECT {columns} FROM {table}, generate_series(2, $1::int) AS copy "
            "ON CONFLICT DO NOTHING",
            times,
            timeout=_PATIENCE_SECONDS,
        )
    # Otherwise PostgreSQL would do this by itself, during the measurement.
    await pool.execute("VACUUM ANALYZE", timeout=_PATIENCE_SECONDS)
