"""What has happened on a mail's thread that speaks against sending now."""

from datetime import datetime

from deskhand.mail.message import addresses
from deskhand_gateway.calls.call import Verdict
from deskhand_gateway.policy.case import Case, Objections, deny
from deskhand_gateway.tools.graph_items import own_mailbox
from deskhand_gateway.tools.mailbox.plan import MailPlan

REPEATED = "This run has done that already, and will not do it twice. This is final."

_HISTORY = """
SELECT EXISTS (SELECT FROM gateway.calls WHERE run_id = $4 AND once = $5) AS repeated,
    coalesce(array_agg(send.internet_message_id), '{}') AS ours,
    min(call.id::text) FILTER (WHERE call.in_doubt) AS in_doubt
FROM gateway.sends AS send JOIN gateway.calls AS call ON call.id = send.call_id
WHERE (send.tenant, send.mailbox, send.thread) = ($1, $2, $3)
"""


async def thread(case: Case) -> Objections:
    if not isinstance(plan := case.plan, MailPlan):
        return ()
    if refusal := unanswerable(plan):
        return refusal
    history = await case.runtime.database.grouped(
        _HISTORY, case.tenant.name, plan.mailbox, plan.thread, case.call.run_id, case.once
    )
    if history["repeated"]:
        return deny(REPEATED)
    objections: list[tuple[Verdict, str]] = []
    if history["in_doubt"] and not plan.place:
        reason = f"An earlier send on this thread, call {history['in_doubt']}, may or may not have gone out."
        objections.append(("hold", reason))
    if plan.action != "send" and not plan.place and await _sent_by_another(case, plan, history["ours"]):
        done = "answered this thread" if plan.answers else "written to these recipients on this thread"
        objections.append(("hold", f"A person has {done} meanwhile."))
    return objections


def unanswerable(plan: MailPlan) -> Objections:
    barred = plan.action != "forward" and plan.cannot_reply
    return deny(f"This mail must not be replied to: {plan.cannot_reply}") if barred else ()


async def _sent_by_another(case: Case, plan: MailPlan, ours: list[str]) -> bool:
    """That is a person, or Deskhand itself in a stretch of time that a restored backup has lost."""
    own = (await case.runtime.directory.lookup(case.tenant, plan.mailbox)).addresses
    fields = "from,toRecipients,ccRecipients,internetMessageId"
    return any(
        datetime.fromisoformat(message["receivedDateTime"]) >= plan.original_received_at
        and message["internetMessageId"] not in ours
        and own.intersection(addresses([message.get("from")]))
        and set(plan.to).intersection(addresses(message["toRecipients"] + message["ccRecipients"]))
        for message in await own_mailbox(case.runtime, case.use).conversation(plan.thread, fields)
    )
