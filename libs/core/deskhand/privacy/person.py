"""One person's data: every run, call and entry in which their address stands."""

import re
from contextlib import suppress

from deskhand.catalog.tenant import Tenant
from deskhand.db import Connection, Database
from deskhand.errors import Conflict
from deskhand.privacy.erasure import PATIENCE_SECONDS, erase
from deskhand.privacy.proofs import subject_of
from deskhand.privacy.tables import NAMES_THEM, STEP_IS_NEEDED
from deskhand.values import Value

_CONFIGURED = """
SELECT 'the configuration' FROM catalog.tenants WHERE tenant = $1 AND config::text ~* $2
UNION ALL SELECT 'the token ' || name FROM catalog.tokens WHERE tenant = $1 AND grants::text ~* $2
UNION ALL SELECT 'the settings of the mined source ' || source FROM knowledge.mines
WHERE tenant = $1 AND settings::text ~* $2 AND mailbox !~* $2
"""
# A run's id, or for a service's call the call's.
_NAMING = f"""
SELECT id FROM ingest.mails AS it WHERE tenant = $1 AND state = 'accepted' AND {NAMES_THEM}
UNION SELECT run_id FROM orchestrator.turns AS it WHERE tenant = $1 AND {NAMES_THEM}
UNION SELECT id FROM orchestrator.runs AS it WHERE tenant = $1 AND {NAMES_THEM}
UNION SELECT run_id FROM agenda.starts AS it WHERE tenant = $1 AND run_id IS NOT NULL AND {NAMES_THEM}
UNION SELECT coalesce(run.id, call.id)
FROM gateway.calls AS call LEFT JOIN orchestrator.runs AS run ON run.id = call.run_id
WHERE call.id IN (
    SELECT id FROM gateway.calls AS it WHERE tenant = $1 AND {NAMES_THEM}
    UNION SELECT call_id FROM gateway.audit_entries AS it WHERE tenant = $1 AND {NAMES_THEM}
    UNION SELECT call_id FROM gateway.sends AS it WHERE tenant = $1 AND {NAMES_THEM}
    UNION SELECT call_id FROM gateway.posts AS it WHERE tenant = $1 AND {NAMES_THEM}
    UNION SELECT subject FROM gateway.requests WHERE tenant = $1 AND (answer::text ~* $2 OR id IN (
        SELECT request_id FROM ingest.answers AS it WHERE tenant = $1 AND {NAMES_THEM})))
"""
# A mail that joined a run is in that run's transcript.
_RUNS = """
SELECT id, finished_at IS NULL AS busy FROM orchestrator.runs
WHERE id = ANY ($1) OR joined_run = ANY ($1)
    OR id IN (SELECT joined_run FROM orchestrator.runs WHERE id = ANY ($1))
ORDER BY id FOR UPDATE
"""
_CALLS = f"""
SELECT id, outcome IS NULL OR in_doubt OR {STEP_IS_NEEDED} AS busy
FROM gateway.calls AS call WHERE id = ANY ($1) OR run_id = ANY ($1) ORDER BY id FOR UPDATE
"""
# Every replica holds a copy of the catalog.
_RELOAD = "UPDATE catalog.tenants SET version = version + 1 WHERE tenant = $1"
_DOCUMENTS = f"""
SELECT source || '/' || id FROM knowledge.documents AS it WHERE tenant = $1 AND {NAMES_THEM} ORDER BY 1
"""


class Erased(Value):
    # Empty for a preview.
    id: str
    runs: int
    rows: dict[str, int]
    # Documents that an operator added, which name the person and were left as they are.
    documents_to_review: list[str]


class _Preview(Exception):
    pass


def pattern_for(address: str) -> str:
    """The whole address only: not `lucy@` for `cy@`. In JSON, a line break before it ends in a letter."""
    start = r"(?:(?<=\\[nrtbf])|(?<=\\u[0-9a-f]{4})|(?<![[:alnum:]])(?<![[:alnum:]][._+'-]))"
    return start + re.sub(r"[!-/:-@\[-`{-~]", r"\\\g<0>", address) + r"(?![.-]?[[:alnum:]])"


async def erase_person(database: Database, tenant: Tenant, address: str, by: str, *, preview: bool) -> Erased:
    """All or nothing. Raises Conflict while work that involves them is unfinished."""
    pattern = pattern_for(address)
    with suppress(_Preview):
        async with database.transaction() as connection:
            await connection.execute("SET LOCAL enable_seqscan = on")
            if place := await connection.fetchval(_CONFIGURED, tenant.name, pattern):
                raise Conflict(f"{address} is named in {place}. Remove that first.")
            runs, calls = await _lock(connection, tenant, pattern)
            why = {"reason": "person", "subject": subject_of(tenant, address), "by": by}
            erasure, rows = await erase(connection, tenant, pattern, runs, calls, why)
            if any(table.startswith("catalog.") for table in rows):
                await connection.execute(_RELOAD, tenant.name)
            left = await connection.fetch(_DOCUMENTS, tenant.name, pattern, timeout=PATIENCE_SECONDS)
            erased = Erased(
                id="" if preview else erasure,
                runs=len(runs),
                rows=rows,
                documents_to_review=[row[0] for row in left],
            )
            if preview:
                raise _Preview
    return erased


async def _lock(connection: Connection, tenant: Tenant, pattern: str) -> tuple[list[str], list[str]]:
    named = {
        row[0] for row in await connection.fetch(_NAMING, tenant.name, pattern, timeout=PATIENCE_SECONDS)
    }
    runs = await connection.fetch(_RUNS, list(named), timeout=PATIENCE_SECONDS)
    calls = await connection.fetch(_CALLS, [*named, *(row["id"] for row in runs)], timeout=PATIENCE_SECONDS)
    unstarted = named - {row["id"] for row in (*runs, *calls)}
    busy = [f"run {it}" for it in (*unstarted, *(row["id"] for row in runs if row["busy"]))]
    busy += [f"call {row['id']}" for row in calls if row["busy"]]
    if busy:
        raise Conflict(
            f"Nothing was erased, because work that involves them is unfinished: {', '.join(busy[:10])}. "
            "Let it end or cancel it, and release any call whose outcome is unknown."
        )
    return [row["id"] for row in runs], [row["id"] for row in calls]
