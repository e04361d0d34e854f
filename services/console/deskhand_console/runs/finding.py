"""The runs that may match a filter, newest first, at a cost that does not grow with the number of runs."""

from collections.abc import AsyncGenerator, Set

from deskhand.db import Database
from deskhand_console.runs.rows import WAITS
from deskhand_console.runs.terms import Filter

_LARGEST_STRETCH = 1000

_NEWEST = "SELECT id, tenant FROM orchestrator.runs WHERE id < $1 ORDER BY id DESC LIMIT $2"
# Each part has a partial index. Materialized, they are not traded for a walk down all runs by id.
_UNENTERED = f"""
WITH run AS MATERIALIZED (
    SELECT id, agent, state FROM orchestrator.runs WHERE tenant = $1 AND state = 'live'
    UNION ALL SELECT id, agent, state FROM orchestrator.runs WHERE tenant = $1 AND state = 'queued'
    UNION ALL SELECT id, agent, state FROM orchestrator.runs
    WHERE finished_at >= (SELECT finished_at FROM console.ledger) AND NOT erased AND tenant = $1
)
SELECT id, true FROM run
WHERE id < $2 AND $4 IN ('', agent) AND $5 IN ('', state) AND (NOT $6 OR {WAITS})
ORDER BY id DESC LIMIT $3
"""
# The further back a term's hundredth run lies, the rarer the term.
_REACH = """
SELECT term, (
    SELECT run_id FROM console.run_terms WHERE term = asked.term AND run_id < $2
    ORDER BY run_id DESC OFFSET 100 LIMIT 1)
FROM unnest($1::bigint[]) AS asked (term)
"""
_HAS = "SELECT count(*) FROM console.run_terms WHERE run_id = led.run_id AND term = ANY"
_ENTERED = f"""
SELECT run_id, CASE
    WHEN cardinality($4::bigint[]) > 0 AND ({_HAS} ($4)) < cardinality($4) THEN false
    ELSE cardinality($5::bigint[]) = 0 OR ({_HAS} ($5)) > 0 END
FROM (
    SELECT DISTINCT run_id FROM unnest($1::bigint[]) AS asked (term), LATERAL (
        SELECT run_id FROM console.run_terms WHERE term = asked.term AND run_id < $2
        ORDER BY run_id DESC LIMIT $3) AS newest
    ORDER BY run_id DESC LIMIT $3
) AS led
ORDER BY run_id DESC
"""


async def candidates(
    database: Database, tenant: str, asked: Filter, readers: Set[int], before: str, size: int
) -> AsyncGenerator[tuple[list[str], str], None]:
    """Stretch after stretch: its ids, and the id at which it ends, which is empty for the last.

    With `readers`, an ended run must have one of them. The caller checks each run as it is now.
    """
    pool, terms = database.pool, asked.terms(tenant)
    if not terms:
        return
    if asked == Filter():
        # Usually the whole page, and quick however many runs are under way.
        newest = await pool.fetch(_NEWEST, before, 4 * size)
        before = newest[-1]["id"] if len(newest) == 4 * size else ""
        yield [it["id"] for it in newest if it["tenant"] == tenant], before
    while before:
        # In this order, a run that is entered meanwhile is seen twice, and never missed.
        narrowing = (asked.agent, asked.state or "", asked.kind == "waiting")
        unentered = await pool.fetch(_UNENTERED, tenant, before, size, *narrowing)
        lead = await _rarest(database, terms, readers, before)
        entered = await pool.fetch(
            _ENTERED, list(lead), before, size, list(terms - lead), list(readers - lead)
        )
        before = max((found[-1][0] for found in (unentered, entered) if len(found) == size), default="")
        ids = {run for run, matches in (*unentered, *entered) if matches and run >= before}
        yield sorted(ids, reverse=True), before
        size = min(4 * size, _LARGEST_STRETCH)


async def _rarest(database: Database, terms: Set[int], readers: Set[int], before: str) -> Set[int]:
    """One of the terms, or else the readers."""
    if len(terms) == 1 and not readers:
        return terms
    reach = {term: run or "" for term, run in await database.pool.fetch(_REACH, [*terms, *readers], before)}
    choices: list[Set[int]] = [*({term} for term in terms), *([readers] if readers else [])]
    return min(choices, key=lambda choice: max(reach[term] for term in choice))
