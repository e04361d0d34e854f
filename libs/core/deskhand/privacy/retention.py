"""Erases what is older than its tenant's retention periods."""

from datetime import timedelta

from deskhand.catalog.tenant import Tenant
from deskhand.db import Database
from deskhand.entries import GAPS, HISTORY, PERSON_MEMORY
from deskhand.privacy.erasure import PATIENCE_SECONDS, erase
from deskhand.privacy.tables import EMPTY_TICKET, STEP_IS_NEEDED
from deskhand.runtime import Runtime

_AT_ONCE = 500
_RUNS = f"""
SELECT id FROM orchestrator.runs AS run
WHERE finished_at < now() - $2::interval AND NOT erased AND tenant = $1
    AND NOT EXISTS (SELECT FROM gateway.calls WHERE run_id = run.id AND (outcome IS NULL OR in_doubt))
LIMIT {_AT_ONCE} FOR UPDATE SKIP LOCKED
"""
_CALLS_OF = "SELECT id FROM gateway.calls WHERE run_id = ANY ($1) ORDER BY id FOR UPDATE"
_SERVICES_CALLS = f"""
SELECT id FROM gateway.calls AS call
WHERE tenant = $1 AND created_at < now() - $2::interval AND updated_at < now() - $2::interval
    AND outcome IS NOT NULL AND NOT in_doubt
    AND NOT EXISTS (SELECT FROM orchestrator.runs WHERE id = call.run_id)
    AND EXISTS (SELECT FROM gateway.audit_entries WHERE call_id = call.id AND content IS NOT NULL)
    AND NOT {STEP_IS_NEEDED}
LIMIT {_AT_ONCE} FOR UPDATE SKIP LOCKED
"""
_OLD = "DELETE FROM knowledge.documents WHERE tenant = $1 AND added_at < now() - $2::interval AND source"
_BY_PERIOD = {
    "runs": f"{_OLD} = '{HISTORY}'",
    "person_memory": f"{_OLD} = '{PERSON_MEMORY}'",
    "knowledge_gaps": f"{_OLD} = '{GAPS}'",
    "mined_mail": f"{_OLD} IN (SELECT source FROM knowledge.mines WHERE tenant = $1) AND label IS NOT NULL",
    "closed_tickets": f"""
        UPDATE gateway.tickets SET {EMPTY_TICKET} WHERE requester || description <> '' AND id IN (
            SELECT id FROM console.closed_tickets WHERE tenant = $1 AND closed_at < now() - $2::interval)""",
}


async def enforce(runtime: Runtime) -> None:
    for tenant in (await runtime.catalog.tenants()).values():
        periods = {name: timedelta(days=days) for name, days in tenant.config.retention if days}
        while "runs" in periods and await _erase_old_runs(runtime.database, tenant, periods["runs"]):
            pass
        for name, period in periods.items():
            await runtime.database.pool.execute(
                _BY_PERIOD[name], tenant.name, period, timeout=PATIENCE_SECONDS
            )


async def _erase_old_runs(database: Database, tenant: Tenant, period: timedelta) -> bool:
    """True if there may be more."""
    async with database.transaction() as connection:
        runs = [row["id"] for row in await connection.fetch(_RUNS, tenant.name, period)]
        direct = await connection.fetch(_SERVICES_CALLS, tenant.name, period, timeout=PATIENCE_SECONDS)
        calls = [row["id"] for row in (*await connection.fetch(_CALLS_OF, runs), *direct)]
        if runs or calls:
            await erase(connection, tenant, None, runs, calls, {"reason": "retention", "days": period.days})
    return _AT_ONCE in (len(runs), len(direct))
