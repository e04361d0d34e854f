"""A run's row, with its opening and its newest label, as lists and the ledger both read it."""

from typing import Any

from deskhand.db import Row

_ASKED = """
SELECT FROM gateway.calls AS call JOIN gateway.requests AS request ON request.subject = call.id
WHERE call.run_id = run.id
"""
# OFFSET 0 keeps each a look-up for one run. The planner could otherwise read every request to hash them.
WAITS = f"(run.state = 'live' AND EXISTS ({_ASKED} AND request.state IS NOT DISTINCT FROM 'open' OFFSET 0))"
RUNS = f"""
SELECT run.id, run.tenant, run.agent, run.state, run.joined_run, run.tokens, run.note, run.finished_at,
    run.shadow, run.erased, run.trace, run.origin,
    EXISTS (SELECT FROM ingest.bounces WHERE run_id = run.id OFFSET 0) AS undelivered,
    EXISTS ({_ASKED} OFFSET 0) AS asked_person, {WAITS} AS waiting,
    mail.content, mail.context AS first_context, turn.context AS last_context,
    turn.number AS last_turn, start.content AS start, start.parent, start.fire_at
FROM orchestrator.runs AS run
LEFT JOIN ingest.mails AS mail ON mail.id = run.id
LEFT JOIN agenda.starts AS start ON start.run_id = run.id
LEFT JOIN LATERAL (
    SELECT number, context FROM orchestrator.turns WHERE run_id = run.id ORDER BY number DESC LIMIT 1
) AS turn ON true
WHERE run.id = ANY ($1)
ORDER BY run.id DESC
"""


def first_context(row: Row) -> Any:
    return row["first_context"] or row["start"]["context"]


def label(row: Row) -> Any:
    return (row["last_context"] or first_context(row)).get("label", {})


def opening(row: Row) -> Any:
    """The mail that started it, or its start in the shape of one."""
    return row["content"] or {
        "received_at": row["fire_at"],
        "sender": first_context(row)["requester"]["address"],
        "subject": row["start"]["title"],
        "text": row["start"].get("text", ""),
    }
