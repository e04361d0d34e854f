"""What people decide about a call."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from typing import Any

from deskhand.calls import Outcome
from deskhand.catalog.tenant import Tenant
from deskhand.catalog.tokens import Token
from deskhand.errors import Conflict, Forbidden, Invalid, NotFound
from deskhand.flow.audience import ORGANIZATION
from deskhand.flow.labels import Label, Source
from deskhand.ids import parse_id
from deskhand_gateway.calls.call import Approval, Call, Decision, Record, now
from deskhand_gateway.calls.states import WAITING, State
from deskhand_gateway.calls.store import CallStore, Overtaken
from deskhand_gateway.calls.worker import Worker
from deskhand_gateway.inputs.asking import is_requester
from deskhand_gateway.policy import pipeline
from deskhand_gateway.policy.case import Case

_LONGEST_COMMENT = 2000
# Holds that follow from recipients, and so from the approver's own edit.
_ABOUT_RECIPIENTS = ("recipients", "audience")


def approves(tenant: Tenant, token: Token, agent: str, passed_to: Sequence[str] = ()) -> bool:
    settings = tenant.config.agents.get(agent)
    own = settings.approvers if settings else ()
    named = not own or not token.addresses.isdisjoint((*own, *passed_to))
    return named and "approve" in token.scopes and agent in (token.agents or (agent,))


def may_decide(tenant: Tenant, token: Token, call: Call) -> bool:
    return approves(tenant, token, call.request.agent, call.passed_to)


class Decisions:
    def __init__(self, store: CallStore, worker: Worker) -> None:
        self._store = store
        self._worker = worker

    async def confirm(self, token: Token, call_id: str, plan_hash: str, edits: dict[str, Any]) -> Call:
        async with self._deciding(token, call_id, State.WAITING_CONFIRMATION) as case:
            if plan_hash and plan_hash != case.record.plan_hash:
                raise Conflict("The call's plan is not the one that you saw. Look at it again.")
            record = await self._edited(case, edits) if edits else case.record
            holds = tuple(finding for finding in record.findings if finding.verdict == "hold")
            record = _decided(record, "edited and confirmed" if edits else "confirmed", token)
            record = record.but(approval=Approval(plan_hash=record.plan_hash, holds=holds))
            return await self._resume(
                await self._store.move(case.tenant, case.call, State.CONFIRMED, record=record)
            )

    async def reject(self, token: Token, call_id: str, comment: str) -> Call:
        if len(comment := comment.strip()) > _LONGEST_COMMENT:
            raise Invalid(f"A comment has {_LONGEST_COMMENT} characters at most.")
        async with self._deciding(token, call_id, *WAITING) as case:
            # An approver writes for the agent, not for its correspondent.
            source = Source(name="an approver's comment", readers=frozenset({ORGANIZATION}))
            outcome = Outcome(
                error="A person rejected this call. Do not repeat it."
                + (comment and f" They wrote: {comment}"),
                error_kind="rejected",
                label=Label.of(source) if comment else Label(),
                acts=case.acts,
            )
            case.record = _decided(case.record, "rejected", token)
            return await self._resume(await self._worker.moves.end(case, State.REJECTED, outcome))

    async def submit(self, token: Token, call_id: str, values: dict[str, Any]) -> Call:
        if await self._has_asked(token, call_id):
            return await self._answer(token, call_id, values)
        async with self._deciding(token, call_id, State.WAITING_INPUT) as case:
            if case.record.question:
                raise Forbidden("Only the requester can answer this. An approver can reject it.")
            if case.found:
                case.tool.check_inputs(values)
            record = _decided(case.record, "filled in", token).but(inputs=values, expires_at=None)
            return await self._resume(
                await self._store.move(case.tenant, case.call, State.CREATED, record=record)
            )

    async def _has_asked(self, token: Token, call_id: str) -> bool:
        """Whether the call has, or had, a question for this token."""
        with suppress(NotFound):
            call = await self._store.get(token.tenant, call_id)
            filling = call.record.filling
            has_form = call.state is State.WAITING_INPUT and not call.record.question
            if filling and (filling.question or filling.tries) and not has_form:
                return await is_requester(await self._worker.case(call), token)
        return False

    async def _answer(self, token: Token, call_id: str, values: dict[str, Any]) -> Call:
        async with self._worker.claims.hold(parse_id(call_id, "call")):
            call = await self._store.get(token.tenant, call_id)
            if call.state in WAITING:
                call = await self._worker.drive(call)  # It may have lapsed this moment.
            if not (
                call.state is State.WAITING_INPUT and (filling := call.record.filling) and filling.question
            ):
                raise Conflict(f"Call {call_id} is {call.state}, and waits for no answer of yours.")
            decision = Decision(what="filled in", by=call.request.context.requester.address, at=now())
            record = call.record.but(
                filling=filling.having_heard(values),
                decisions=(*call.record.decisions, decision),
                expires_at=None,
            )
            tenant = (await self._worker.case(call)).tenant
            return await self._resume(await self._store.move(tenant, call, State.CREATED, record=record))

    async def release(self, token: Token, call_id: str) -> Call:
        async with self._deciding(token, call_id, State.ERROR) as case:
            if not case.call.in_doubt:
                raise Conflict(f"Call {call_id} has no unknown outcome to release.")
            record = _decided(case.record, "released", token)
            return await self._store.move(case.tenant, case.call, State.ERROR, record=record, in_doubt=False)

    @asynccontextmanager
    async def _deciding(self, token: Token, call_id: str, *states: State) -> AsyncIterator[Case]:
        token.require("approve")
        async with self._worker.claims.hold(parse_id(call_id, "call")):
            case = await self._worker.case(await self._store.get(token.tenant, call_id))
            if not may_decide(case.tenant, token, case.call):
                raise Forbidden(f"{token.subject} is not an approver of agent {case.call.request.agent}.")
            if case.call.state in WAITING:
                case.call = await self._worker.drive(case.call)  # It may have lapsed this moment.
            if case.call.state not in states:
                ending = f" {case.call.outcome.error}" if case.call.outcome else ""
                raise Conflict(f"Call {call_id} is {case.call.state}.{ending}".strip())
            yield case

    async def _edited(self, shown: Case, edits: dict[str, Any]) -> Record:
        """The record of the edited call. A hold that the approver has not seen waits for another round."""
        record = shown.record.but(edits=shown.record.edits | edits)
        case = await self._worker.case(replace(shown.call, record=record))
        if await pipeline.judge(case, for_real=False) == "deny":
            raise Invalid(f"The edited call would be refused: {case.findings[-1].reason}")
        seen = shown.record.findings
        accepted = tuple(it for it in case.findings if it in seen or it.check in _ABOUT_RECIPIENTS)
        return case.record.but(findings=accepted)

    async def _resume(self, call: Call) -> Call:
        with suppress(Overtaken):
            return await self._worker.drive(call)
        return await self._store.get(call.tenant, call.id)


def _decided(record: Record, what: Any, token: Token) -> Record:
    return record.but(decisions=(*record.decisions, Decision(what=what, by=token.subject or "", at=now())))
