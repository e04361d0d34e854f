"""The variables of formulas and templates. Only those that are used are looked up."""

from collections.abc import Set
from datetime import datetime
from typing import Any

from deskhand import agenda
from deskhand.calls import Outcome, model_name
from deskhand.errors import Invalid
from deskhand.expressions import Path
from deskhand.flow.labels import Label
from deskhand.mail.message import Mail
from deskhand_gateway.policy.case import Case

_MAIL = "SELECT content FROM ingest.mails WHERE (tenant, mailbox, message_id) = ($1, $2, $3)"
_MAIL_FIELDS = set("id thread sender sender_name to cc subject text attachments received_at".split())
# A text search narrows it down first: PostgreSQL cannot look into JSON that holds a NUL.
_EARLIER = """
SELECT id, request, outcome FROM gateway.calls
WHERE run_id = $1 AND id <> $2 AND translate(request::text, '.:', '__') LIKE '%' || $3 || '%'
    AND created_at <= coalesce($4::timestamptz, 'infinity')
ORDER BY created_at DESC, id DESC LIMIT 50
"""
_UNSTORED = """
SELECT requests,
    ARRAY(SELECT unnest(run.pending) EXCEPT SELECT id FROM gateway.calls WHERE run_id = $1) AS ids
FROM orchestrator.runs AS run JOIN orchestrator.turns ON run_id = $1 AND number = run.turns WHERE run.id = $1
"""


async def variables_of(case: Case, paths: Set[Path], at: datetime) -> tuple[dict[str, Any], Label]:
    """With the label of the outputs among them. The mail is on its run's label already."""
    config, context = case.tenant.config, case.use.context
    agent, local = config.agents.get(case.use.agent), at.astimezone(case.tenant.zone(context.mailbox))
    requester = context.requester
    variables: dict[str, Any] = {
        "requester": {
            "address": requester.address,
            "trust": str(requester.trust),
            "verified": bool(requester.keys),
        },
        "agent": {"name": case.use.agent, "mailbox": context.mailbox},
        "now": local.isoformat(timespec="seconds"),
        "today": local.date().isoformat(),
        "vars": config.variables | (agent.variables if agent else {}),
        "outputs": {},
    }
    if any(path[0] == "mail" for path in paths) and (mail := await newest_mail(case)):
        variables["mail"] = mail.model_dump(mode="json", include=_MAIL_FIELDS)
    label = Label()
    for tool in sorted({path[1] for path in paths if path[0] == "outputs" and path[1:]}):
        if outcome := await _latest(case, model_name(tool)):
            variables["outputs"][tool] = outcome.result if outcome.whole is None else outcome.whole
            label &= outcome.label
    return variables, label


async def newest_mail(case: Case) -> Mail | None:
    context = case.use.context
    if not context.message_ids:
        return None
    key = (case.tenant.name, context.mailbox, context.message_ids[-1])
    content = await case.runtime.database.pool.fetchval(_MAIL, *key)
    return Mail.model_validate(content) if content else None


async def origin_of(case: Case) -> str:
    if case.use.direct:
        return "direct"
    start = await agenda.start_of(case.runtime.database, case.call.run_id)
    return start.origin if start else "mail"


async def _latest(case: Case, tool: str) -> Outcome | None:
    """Of the tool's last call. An older one must not stand in for one that failed, or is still under way."""
    pool, call = case.runtime.database.pool, case.call
    under_way = Invalid(f"This needs the result of {tool}, which is not there yet. Call it again afterwards.")
    # One that has ended is being replayed, and must not see what came after it.
    ended_at = call.updated_at if call.outcome else None
    if not ended_at and (turn := await pool.fetchrow(_UNSTORED, call.run_id)):
        others = set(turn["ids"]) - {call.id}
        if any(it["id"] in others and model_name(it["tool"]) == tool for it in turn["requests"]):
            raise under_way
    for _, request, outcome in await pool.fetch(_EARLIER, call.run_id, call.id, tool, ended_at):
        if model_name(request["tool"]) == tool and not request.get("dry_run"):
            if not outcome:
                raise under_way
            return None if outcome["error"] else Outcome.model_validate(outcome)
    return None
