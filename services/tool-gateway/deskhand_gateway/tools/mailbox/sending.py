"""Sending a draft at most once. Graph has no idempotency key, so a row decides who may post."""

from datetime import timedelta

from deskhand.errors import Conflict, DeskhandError, Forbidden, OutcomeUnknown, Unavailable
from deskhand.graph.mailbox import MailboxClient
from deskhand.graph.transport import Json, url_of
from deskhand.runtime import Runtime
from deskhand_gateway.tools.mailbox import drafts, pacing, saved
from deskhand_gateway.tools.mailbox.plan import MailPlan
from deskhand_gateway.tools.tool import NotSeenYet, Use

_ANSWERED_ELSEWHERE = "SELECT mailbox FROM gateway.sends WHERE tenant = $1 AND answers = $2 AND mailbox <> $3"
# The lock orders this against a takeover, which raises the call's version before it looks for the row.
_CLAIM = """
INSERT INTO gateway.sends (call_id, tenant, mailbox, thread, draft_id, internet_message_id, context, answers)
SELECT id, tenant, $3, $4, $5, $6, $7, $8 FROM gateway.calls WHERE id = $1 AND version = $2 FOR SHARE
ON CONFLICT DO NOTHING RETURNING true
"""
_POSTED_ANOTHER = "SELECT draft_id <> $2 FROM gateway.sends WHERE call_id = $1"
_POSTED = "SELECT draft_id, posted_at + $2 > now() AS recent FROM gateway.sends WHERE call_id = $1"


class _TakenOver(Conflict):
    pass


async def send(runtime: Runtime, box: MailboxClient, use: Use, plan: MailPlan) -> Json:
    await pacing.take_turn(runtime, use, plan)
    draft = await (_as_checked(box, use, plan) if plan.draft_id else drafts.compose(runtime, box, use, plan))
    if not draft["isDraft"]:
        return draft

    async def discard() -> None:
        if not plan.draft_id:  # One that was there before is not this call's to remove.
            await drafts.discard(box, draft)

    url, claimed = url_of(box.user.messages.by_message_id(draft["id"]).send), False
    try:
        # A crash between the claim and the post leaves the outcome unknown, so all waiting comes before.
        async with box.session.ready() as session:
            await _claim(runtime, use, plan, draft)
            claimed = True
            await session.request("POST", url)
    except OutcomeUnknown:
        raise
    except _TakenOver:
        # The replica that took over may have found this very draft, unless it has posted another.
        if await runtime.database.pool.fetchval(_POSTED_ANOTHER, use.call_id, draft["id"]):
            await discard()
        raise
    except DeskhandError as refusal:
        if claimed:
            await runtime.database.pool.execute("DELETE FROM gateway.sends WHERE call_id = $1", use.call_id)
        if not isinstance(refusal, Unavailable):
            await discard()
        raise
    return draft


async def _as_checked(box: MailboxClient, use: Use, plan: MailPlan) -> Json:
    await box.session.request(
        "PATCH", url_of(box.user.messages.by_message_id(plan.draft_id)), drafts.marking(use)
    )
    draft = await saved.fetch(box, plan.draft_id)
    if not (draft and draft["isDraft"] and saved.fingerprint_of(draft) == plan.draft_fingerprint):
        raise Unavailable("The draft was changed after it had been checked.")
    return draft


async def _claim(runtime: Runtime, use: Use, plan: MailPlan, draft: Json) -> None:
    context = use.context.having_read(plan.label)
    async with runtime.database.transaction() as connection:
        if plan.draft_id:
            await saved.check_unedited(connection, use, plan)
        if plan.answers:
            await connection.execute("SELECT pg_advisory_xact_lock(hashtextextended($1, 0))", plan.answers)
            if other := await connection.fetchval(
                _ANSWERED_ELSEWHERE, use.tenant.name, plan.answers, plan.mailbox
            ):
                raise Forbidden(f"This mail also reached {other}, which has answered it.")
        row = (plan.mailbox, plan.thread, draft["id"], draft["internetMessageId"], context, plan.answers)
        if not await connection.fetchval(_CLAIM, use.call_id, use.version, *row):
            raise _TakenOver("Another replica has taken this call over.")


async def was_sent(runtime: Runtime, box: MailboxClient, use: Use) -> bool:
    """Only observes. False means never posted: a draft that lingers, or is gone, proves nothing."""
    watch = timedelta(seconds=runtime.settings.send_watch_seconds)
    if not (posted := await runtime.database.pool.fetchrow(_POSTED, use.call_id, watch)):
        return False
    try:
        by_id = url_of(box.user.messages.by_message_id(posted["draft_id"]), select="isDraft")
        message = await box.find(by_id) or await drafts.find_marked(box, use)
    except Unavailable:
        raise  # Time without a look does not count as time without a sign.
    except DeskhandError:
        message = None
    if message and not message["isDraft"]:
        return True
    if posted["recent"]:
        raise NotSeenYet("The mail has not reached Sent Items yet.")
    raise OutcomeUnknown(
        "The mail was handed to Microsoft 365 without an answer, and has not appeared in Sent Items. "
        "It may have been sent."
    )
