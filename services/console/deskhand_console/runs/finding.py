"""The runs that may match a filter, newest first, at a cost that does not grow with the number of runs."""

from collections.abc import AsyncGenerator, Set

from deskhand.db import Database
from deskhand_console.runs.passes import held_passes, terms_for
from deskhand_console.runs.rows import WAITS
from deskhand_console.runs.terms import Filter, word_terms, words_in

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
SELECT id FROM run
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
_ENTERED = """
SELECT run_id, CASE WHEN cardinality($4::bigint[]) = 0 THEN $4 ELSE ARRAY(
    SELECT term FROM console.run_terms WHERE run_id = led.run_id AND term = ANY ($4)) END
FROM (
    SELECT DISTINCT run_id FROM unnest($1::bigint[]) AS asked (term), LATERAL (
        SELECT run_id FROM console.run_terms WHERE term = asked.term AND run_id < $2
        ORDER BY run_id DESC LIMIT $3) AS newest
    ORDER BY run_id DESC LIMIT $3
) AS led
ORDER BY run_id DESC
"""


async def candidates(
    database: Database, tenant: str, asked: Filter, keys: Set[str] | None, before: str, size: int
) -> AsyncGenerator[tuple[list[str], str], None]:
    """Stretch after stretch: its ids, and the id at which it ends, which is empty for the last.

    With `keys`, words are sought only in runs that those open. The caller checks each run as it is now.
    """
    pool, needs = database.pool, await _needs(database, tenant, asked, keys)
    if not needs:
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
        lead, *others = await _rarest_first(database, needs, before)
        led = await pool.fetch(_ENTERED, list(lead), before, size, [it for need in others for it in need])
        before = max((found[-1][0] for found in (unentered, led) if len(found) == size), default="")
        entered = (run for run, has in led if not any(need.isdisjoint(has) for need in others))
        ids = {run for run in (*(run for (run,) in unentered), *entered) if run >= before}
        yield sorted(ids, reverse=True), before
        size = min(4 * size, _LARGEST_STRETCH)


async def _needs(database: Database, tenant: str, asked: Filter, keys: Set[str] | None) -> list[set[int]]:
    """A run that matches has a term of each."""
    facets, words = asked.facet_terms(tenant), words_in(asked.search)
    if keys is None or not words:
        return [{it} for it in facets | word_terms(tenant, words)]
    passes = await held_passes(database, tenant, keys)
    return [{it} for it in facets] + [terms_for(tenant, passes, word) for word in words]


async def _rarest_first(database: Database, needs: list[set[int]], before: str) -> list[set[int]]:
    if len(needs) == 1:
        return needs
    terms = [it for need in needs for it in need]
    reach = {term: run or "" for term, run in await database.pool.fetch(_REACH, terms, before)}
    return sorted(needs, key=lambda need: max(reach[it] for it in need))
