"""Enters ended runs into the terms that find them and the totals that count them, each exactly once."""

import asyncio
import time
from collections import Counter, defaultdict
from collections.abc import Mapping
from datetime import datetime

from deskhand.db import Connection, Database, Row
from deskhand.tasks import every
from deskhand_console.overview.counts import counts_of
from deskhand_console.runs.passes import pass_terms
from deskhand_console.runs.rows import RUNS
from deskhand_console.runs.terms import facet_terms, word_terms, words_of

_AT_ONCE = 250
_PAUSE_SECONDS = 2
# It rests so many times as long as it has worked, so a burst of mail is entered once it is over.
_REST = 9

# A run's end has the time at which its transaction began, so an open one may still add an earlier end.
# Replicas and erasures take turns by this row's lock.
_MARK = """
SELECT finished_at, run_id, now() - interval '1 s' - least(interval '5 min', (
    SELECT clock_timestamp() - min(xact_start) FROM pg_stat_activity
    WHERE datname = current_database() AND backend_type = 'client backend')) AS horizon
FROM console.ledger FOR UPDATE SKIP LOCKED
"""
_ENDED = f"""
SELECT id, finished_at, used.input, used.output FROM (
    SELECT id, finished_at FROM orchestrator.runs
    WHERE finished_at >= $1 AND finished_at < $3 AND NOT erased AND (finished_at > $1 OR id > $2)
    ORDER BY finished_at, id LIMIT {_AT_ONCE}
) AS run, LATERAL (
    SELECT coalesce(sum(input_tokens), 0) AS input, coalesce(sum(output_tokens), 0) AS output
    FROM orchestrator.turns WHERE run_id = run.id
) AS used
ORDER BY finished_at, id
"""
_CALLS = "SELECT run_id, state, record, updated_at FROM gateway.calls WHERE run_id = ANY ($1) AND NOT shadow"
_TAKE_BACK = """
WITH entry AS (DELETE FROM console.ledger_entries WHERE id = ANY ($1) RETURNING *), terms AS (
    DELETE FROM console.run_terms
    WHERE (term, run_id) IN (SELECT unnest(facets || private_terms), id FROM entry))
SELECT tenant, agent, hour, counts FROM entry
"""
_ADD_ENTRY = """
WITH terms AS (INSERT INTO console.run_terms SELECT unnest($3::bigint[] || $4::bigint[]), $1, $2)
INSERT INTO console.ledger_entries VALUES ($1, $2, $3, $4, $5, $6, $7)
"""
_ADD_TO_TOTAL = """
INSERT INTO console.totals AS total VALUES ($1, $2, $3, $4, $5, $6)
ON CONFLICT (tenant, span, start, agent, measure) DO UPDATE SET amount = total.amount + $6
"""
_MOVE_MARK = "UPDATE console.ledger SET (finished_at, run_id) = ($1, $2)"

_Totals = Counter[tuple[str, str, datetime, str, str]]


async def keep_ledger(database: Database) -> None:
    async def enter_and_rest() -> bool:
        began = time.monotonic()
        entered = await enter_ended_runs(database)
        await asyncio.sleep(min(_REST * (time.monotonic() - began), 10))
        return entered == _AT_ONCE

    await every(_PAUSE_SECONDS, enter_and_rest)


async def enter_ended_runs(database: Database) -> int:
    async with database.transaction() as connection:
        if not (mark := await connection.fetchrow(_MARK)):
            return 0
        if ended := await connection.fetch(_ENDED, *mark):
            await _enter(connection, {it["id"]: it for it in ended})
            await connection.execute(_MOVE_MARK, ended[-1]["finished_at"], ended[-1]["id"])
        return len(ended)


async def _enter(connection: Connection, ended: Mapping[str, Row]) -> None:
    calls, totals, entries = defaultdict[str, list[Row]](list), _Totals(), []
    # One that has been retried this moment is entered when it ends again.
    runs = [it for it in await connection.fetch(RUNS, list(ended)) if it["finished_at"]]
    ids = [run["id"] for run in runs]
    for call in await connection.fetch(_CALLS, ids):
        calls[call["run_id"]].append(call)
    for tenant, agent, hour, counts in await connection.fetch(_TAKE_BACK, ids):
        totals.subtract(_filed(tenant, agent, hour, counts))
    for run in runs:
        hour = run["finished_at"].replace(minute=0, second=0, microsecond=0)
        counts = counts_of(run, ended[run["id"]], calls[run["id"]])
        totals.update(_filed(run["tenant"], run["agent"], hour, counts))
        terms = (list(facet_terms(run)), list(word_terms(run["tenant"], words_of(run)) | pass_terms(run)))
        entries.append((run["id"], run["tenant"], *terms, run["agent"], hour, dict(counts)))
    await connection.executemany(_ADD_ENTRY, entries)
    await connection.executemany(_ADD_TO_TOTAL, [(*key, amount) for key, amount in totals.items() if amount])


def _filed(tenant: str, agent: str, hour: datetime, counts: Mapping[str, int]) -> _Totals:
    spans = (("hour", hour), ("day", hour.replace(hour=0)))
    return Counter({(tenant, *span, agent, name): it for span in spans for name, it in counts.items()})
