"""A service that calls directly has no run. Its token gives it authority, and its session a label."""

from deskhand.calls import Outcome
from deskhand.db import Database
from deskhand.flow.authority import Context, Requester
from deskhand.flow.labels import Label
from deskhand.values import digest
from deskhand_gateway.calls.call import Call

_REMEMBER = """
WITH remembered AS (
    INSERT INTO gateway.session_labels (session_id, digest, tenant, label) VALUES ($1, $2, $3, $4)
    ON CONFLICT (session_id, digest) DO UPDATE SET read_at = now())
SELECT
"""
_READ = "SELECT json_object_agg(digest, label) FROM gateway.session_labels WHERE session_id = $1"
# Of several calls that try it at once, only the first finds the rows.
_MERGE = """
WITH parts AS (DELETE FROM gateway.session_labels WHERE session_id = $1 AND digest = ANY ($2) RETURNING *),
merged AS (
    INSERT INTO gateway.session_labels (session_id, digest, tenant, label, read_at)
    SELECT $1, gen_random_uuid(), tenant, $3, max(read_at) FROM parts GROUP BY tenant)
SELECT
"""
_MOST_ROWS = 8
_FORGET = """
DELETE FROM gateway.session_labels WHERE session_id IN (
    SELECT session_id FROM gateway.session_labels GROUP BY session_id
    HAVING max(read_at) < now() - interval '30 days')
"""


async def context_of(
    database: Database, session_id: str, requester: Requester, mailbox: str, token: str
) -> Context:
    rows = (await database.grouped(_READ, session_id))[0] or {}
    read = list(map(Label.model_validate, rows.values()))
    label = Label.of(
        *(source for it in read for source in it.sources),
        outside=any(it.outside for it in read),
        links=(link for it in read for link in it.links),
    )
    if len(rows) > _MOST_ROWS:
        await database.grouped(_MERGE, session_id, list(rows), label, locks=[session_id])
    return Context(requester=requester, label=label, mailbox=mailbox, token=token)


async def hand_over(database: Database, call: Call, outcome: Outcome) -> Outcome:
    """The caller is outside the gateway, so it is told only what its requester may read."""
    context = call.request.context
    if barred := outcome.label.barring(context.requester.keys):
        why = f"{context.requester.address} may not read {barred[0].name}, so the result is withheld."
        if outcome.acts and not outcome.error:
            return Outcome(result={"withheld": why}, acts=True)
        return Outcome(error=why, error_kind=outcome.error_kind or "denied", acts=outcome.acts)
    if context.label & outcome.label != context.label:
        await database.grouped(_REMEMBER, call.run_id, digest(outcome.label), call.tenant, outcome.label)
    return outcome


async def forget_idle(database: Database) -> None:
    await database.pool.execute(_FORGET)
