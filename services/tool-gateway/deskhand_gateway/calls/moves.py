"""Where an attempt leaves its call: held, paused, asleep or ended."""

import logging
from datetime import timedelta

from deskhand.calls import ErrorKind, Outcome
from deskhand.catalog.tenant import Tenant
from deskhand.errors import DeskhandError, Unavailable
from deskhand.flow.labels import Label
from deskhand.modes import stricter
from deskhand.runtime import Runtime
from deskhand.tasks import backoff
from deskhand_gateway.calls import measures, sessions
from deskhand_gateway.calls.call import Call, Finding, now
from deskhand_gateway.calls.failures import after_failure
from deskhand_gateway.calls.states import State
from deskhand_gateway.calls.store import CallStore
from deskhand_gateway.inputs.after import followed
from deskhand_gateway.people.chains import timetable
from deskhand_gateway.policy import halts, stand_ins
from deskhand_gateway.policy.case import Case
from deskhand_gateway.rehearsal import shadow
from deskhand_gateway.tools.tool import Result, Tool, ToolFailed, UnderWay

log = logging.getLogger(__name__)

_DO_NOT_REPEAT = " Do not repeat it: it is listed for a person to check."


class Moves:
    def __init__(self, runtime: Runtime, store: CallStore) -> None:
        self._runtime = runtime
        self._store = store

    async def keep_running(self, case: Case, once: str | None) -> None:
        case.call = await self._store.move(
            case.tenant, case.call, State.RUNNING, record=case.record, once=once
        )
        case.use.version, case.use.plan_hash = case.call.version, case.record.plan_hash

    async def pretend(self, case: Case, once: str | None) -> Call:
        """Shadow mode's end for a call that would have acted or waited. Its record says which."""
        result = shadow.pretended(case)
        outcome = Outcome(result=result.value, acts=case.acts, ending=result.ending)
        if shadow.feigns_success(case):
            outcome = await followed(case, outcome)
        return await self.end(case, State.DONE, outcome, once)

    async def hold(self, case: Case) -> Call:
        if case.shadow:
            return await self.pretend(case, once=None)
        lifetime = timetable(case.tenant.config, case.call.request.agent, case.urgency).lifetime
        state = State.WAITING_INPUT if case.needs_input else State.WAITING_CONFIRMATION
        record = case.record.but(held_at=now(), expires_at=now() + lifetime, approval=None)
        return await self._store.move(case.tenant, case.call, state, record=record, once=None)

    async def stop(self, case: Case, stop: halts.Stopped) -> Call:
        record = case.record.but(delay=str(stop), stopped=True)
        return await self._store.move(
            case.tenant, case.call, _to_be_judged(case), sleep=halts.UNTIL_LIFTED, record=record
        )

    async def retry(self, case: Case, outage: Unavailable) -> Call:
        """Nothing happened. The next attempt is judged afresh."""
        if case.record.attempts + 1 >= (case.found or Tool).attempts:
            return await self.fail(case, outage, "Nothing was done.")
        return await self._back_off(case, outage)

    async def _back_off(self, case: Case, why: Exception) -> Call:
        return await self.pause(case, _to_be_judged(case), why, longest=300, once=None)

    async def fail(self, case: Case, error: DeskhandError, advice: str) -> Call:
        """It certainly did nothing."""
        label = error.label if isinstance(error, ToolFailed) else Label()
        outcome = error_outcome(case, "failed", f"{error} {advice}".strip(), label)
        if policy := case.settings.on_failure:
            step, failures = await after_failure(case, policy)
            case.record = case.record.quoting(label).but(
                failures=case.record.failures + 1, failure=str(error)
            )
            tally = f"{case.tool.name} failed {'once' if failures == 1 else f'{failures} times'}."
            if step == "retry":
                return await self._back_off(case, Unavailable(tally, getattr(error, "retry_after", None)))
            if step == "escalate":
                # The next approval takes the place of the last, so it must cover its holds too.
                approved = case.record.approval.holds if case.record.approval else ()
                hold = Finding(check="failures", verdict="hold", reason=f"{tally} Approve to try it again.")
                holds = [it for it in approved if it.check != hold.check]
                findings = (*case.record.findings, *holds, hold)
                case.record = case.record.but(findings=findings, attempts=case.record.attempts + 1)
                return await self.hold(case)
            if step == "terminate":
                outcome = outcome.model_copy(update={"fatal": tally})
        return await self.end(case, State.ERROR, outcome)

    async def pause(self, case: Case, state: State, why: Exception, longest: float, once: str | None) -> Call:
        pause = timedelta(seconds=backoff(case.record.attempts, getattr(why, "retry_after", None), longest))
        record = case.record.but(attempts=case.record.attempts + 1, delay=str(why))
        return await self._store.move(case.tenant, case.call, state, pause=pause, record=record, once=once)

    async def sleep(self, case: Case, elsewhere: UnderWay) -> Call:
        if case.call.cancelled:
            outcome = error_outcome(case, "rejected", "The run was cancelled while this call was under way.")
            return await self.end(case, State.ERROR, outcome, once=case.call.once)
        record = case.record.but(delay=str(elsewhere), for_person=elsewhere.for_person)
        return await self._store.move(
            case.tenant, case.call, State.RUNNING, sleep=elsewhere.wait, record=record
        )

    async def succeed(self, case: Case, result: Result) -> Call:
        outcome = Outcome(
            result=result.value,
            label=result.label,
            acts=case.acts,
            ending=result.ending,
            response=result.response,
            mode=result.mode,
        )
        return await self.end(case, State.DONE, await followed(case, outcome), once=case.call.once)

    async def give_up(self, case: Case, why: str) -> Call:
        # A thread is held instead, which a person can undo. Anything else may never be repeated.
        once = None if "thread" in (case.record.plan or {}) else case.call.once
        return await self.end(
            case, State.ERROR, error_outcome(case, "unknown_outcome", why + _DO_NOT_REPEAT), once
        )

    async def end(self, case: Case, state: State, outcome: Outcome, once: str | None = None) -> Call:
        if filling := case.record.filling:
            outcome = outcome.model_copy(update={"label": outcome.label & filling.label})
        if case.unveiled:
            outcome = stand_ins.labelled(case, outcome)
        if case.use.direct:
            outcome = await sessions.hand_over(self._runtime.database, case.call, outcome)
            state = State.ERROR if outcome.error and state is State.DONE else state
        if case.record.mode != "live":
            outcome = outcome.model_copy(update={"mode": stricter(outcome.mode, case.record.mode)})
        call = await self._store.move(
            case.tenant,
            case.call,
            state,
            record=case.record,
            outcome=outcome,
            once=once,
            in_doubt=outcome.error_kind == "unknown_outcome" and not (case.shadow or outcome.doubt),
        )
        tool = case.found.name if case.found else "unknown"
        _log(case.tenant, call, tool, outcome)
        measures.count_ending(call, tool)
        return call


def _to_be_judged(case: Case) -> State:
    return State.CONFIRMED if case.record.approval else State.CREATED


def error_outcome(case: Case, kind: ErrorKind, message: str, label: Label = Label()) -> Outcome:
    return Outcome(error=message, error_kind=kind, label=label, acts=case.acts)


def _log(tenant: Tenant, call: Call, tool: str, outcome: Outcome) -> None:
    """The call's one line. Reasons can name people, so only the deciding check is given."""
    fields = {
        "tenant": tenant.name,
        "call_id": call.id,
        "run_id": call.run_id,
        "agent": call.request.agent,
        "tool": tool,
        "state": call.state,
        "mode": call.record.mode,
        "error_kind": outcome.error_kind,
        "denied_by": next((it.check for it in call.record.findings if it.verdict == "deny"), ""),
    }
    log.log(logging.ERROR if call.in_doubt else logging.INFO, "A call ended", extra={"fields": fields})
