"""A call that waits for its requester: who may answer, how the question goes out, and how the wait ends."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Literal

from deskhand import agenda
from deskhand.calls import REPLY, Outcome, Question, Response
from deskhand.catalog.tokens import Token
from deskhand.flow.authority import Trust
from deskhand.tasks import Claims
from deskhand.telemetry import traceparent
from deskhand.values import to_json
from deskhand_gateway.calls.call import Call, Request, now, question_id
from deskhand_gateway.calls.lapses import expiry
from deskhand_gateway.calls.store import CallStore, Overtaken
from deskhand_gateway.inputs.variables import origin_of
from deskhand_gateway.policy.case import Case

_NEXT_TURN_WAITS = """
SELECT EXISTS (
    SELECT FROM orchestrator.runs
    WHERE state = 'queued' AND (tenant, agent, thread) = (
        SELECT tenant, agent, thread FROM orchestrator.runs WHERE id = $1 AND origin = 'chat'))
"""


async def channel_of(case: Case) -> Literal["mail", "api"] | None:
    request, origin = case.call.request, await origin_of(case)
    if origin in ("chat", "task"):
        return "api"
    if request.is_step:
        return None  # Its answer would reach the flow's caller, and not the step.
    if origin == "direct":
        return "api"
    # An unverified sender's next mail cannot join the run, since anyone could have written it.
    context = request.context
    answerable = context.requester.trust is not Trust.UNVERIFIED and not context.hops
    return "mail" if origin == "mail" and answerable and case.tool.name != REPLY else None


async def is_requester(case: Case, token: Token) -> bool:
    """The token that made the call, or that started its run."""
    request = case.call.request
    start = None if request.caller else await agenda.start_of(case.runtime.database, case.call.run_id)
    same_person = token.subject in (None, request.context.requester.address)
    may_ask = token.admin or "invoke" in token.scopes
    return may_ask and same_person and token.name == (start.caller if start else request.caller)


async def post(
    case: Case, store: CallStore, claims: Claims, drive: Callable[[Call], Awaitable[Call]]
) -> Outcome | None:
    """A question by mail is a reply. An outcome says that it was refused."""
    call, filling = case.call, case.record.filling
    if case.shadow or not (filling and (question := filling.question) and question.body):
        return None
    request = Request(
        tool=REPLY,
        arguments=to_json({"body": question.body}).decode(),
        agent=call.request.agent,
        context=case.use.context.having_read(filling.label),
        follows=call.id,
    )
    async with claims.hold(reply_id := question_id(call.id)):
        reply = await store.find(call.tenant, reply_id)
        with suppress(Overtaken):
            reply = await drive(reply or Call(reply_id, call.tenant, call.run_id, request, traceparent()))
    return _unasked(question, reply)


def _unasked(question: Question, reply: Call | None) -> Outcome | None:
    # One of unknown outcome may well have arrived.
    if not (reply and (failed := reply.outcome) and failed.error) or failed.error_kind == "unknown_outcome":
        return None
    needed = ", ".join(question.form["required"])
    error = f"It needs {needed} from the requester, who could not be asked: {failed.error}"
    return Outcome(error=error, error_kind="invalid", label=failed.label)


async def ending(case: Case, question: Question, store: CallStore) -> Outcome | None:
    """Why it waits no longer. A cancelled run's calls end as any other does."""
    call = case.call
    if call.cancelled:
        return None
    if question.body and call.stale:
        error = "The requester was asked, and mail has arrived since. Nothing was done yet."
        return Outcome(error=error, error_kind="rejected", again=True)
    if (end := expiry(case)) and end <= now():
        return Outcome(
            error="The requester did not answer in time, so nothing was done.", error_kind="rejected"
        )
    if question.body:
        return _unasked(question, await store.find(call.tenant, question_id(call.id)))
    if not case.use.direct and await case.runtime.database.pool.fetchval(_NEXT_TURN_WAITS, call.run_id):
        # The question becomes the run's last words, so that the next turn reads as its answer.
        error = "The requester wrote a new message instead, so nothing was done."
        return Outcome(error=error, error_kind="rejected", response=Response(text=question.text))
    return None
