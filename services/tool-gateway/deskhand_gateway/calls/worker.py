"""Takes a call as far as it can go. This is the only code that runs a tool, and only after the pipeline."""

import logging
from contextlib import suppress

import asyncpg

from deskhand.bus.topics import TOOL_FINISHED, TOOL_REQUESTED
from deskhand.calls import ErrorKind, Outcome
from deskhand.db import OUTAGES
from deskhand.errors import DeskhandError, OutcomeUnknown, Unavailable
from deskhand.flow.labels import Label
from deskhand.runtime import Runtime
from deskhand.tasks import Claims
from deskhand.telemetry import link_to, mark_failed, span, traceparent
from deskhand.v1.events_pb2 import ToolFinished, ToolRequested
from deskhand_gateway.calls import measures
from deskhand_gateway.calls.call import Call, Finding, question_id
from deskhand_gateway.calls.lapses import expiry, lapse
from deskhand_gateway.calls.moves import Moves, error_outcome
from deskhand_gateway.calls.states import ENDED, WAITING, State
from deskhand_gateway.calls.store import CallStore, Overtaken
from deskhand_gateway.inputs import asking
from deskhand_gateway.policy import halts, pipeline
from deskhand_gateway.policy.case import Case
from deskhand_gateway.policy.thread import REPEATED
from deskhand_gateway.rehearsal import shadow
from deskhand_gateway.tools.tool import Concluded, NotSeenYet, Tool, ToolFailed, UnderWay
from deskhand_gateway.tools.toolbox import Toolbox

log = logging.getLogger(__name__)


class Worker:
    def __init__(self, runtime: Runtime, store: CallStore, toolbox: Toolbox) -> None:
        self.claims = Claims()
        self.moves = Moves(runtime, store)
        self._runtime = runtime
        self._store = store
        self._toolbox = toolbox

    async def on_requested(self, event: ToolRequested) -> None:
        async with self.claims.hold(event.call_id):
            if call := await self._store.requested(event, traceparent()):
                with suppress(Overtaken):
                    await self.drive(call)

    async def drive(self, call: Call) -> Call:
        """The caller holds the call's claim. Raises Overtaken if another replica got there first."""
        link_to(call.trace)  # A person's decision resumes it in a trace of its own.
        via = call.request.via
        needed_person = via and call.needs_person
        while call.state not in ENDED and not call.busy:
            case = await self.case(call)
            if call.record.question and (
                outcome := await asking.ending(case, call.record.question, self._store)
            ):
                await self._withdraw_question(call)
                call = await self.moves.end(case, State.REJECTED, outcome)
            elif why := lapse(case):
                call = await self._drop(case, why)
            elif call.state in WAITING:
                if (until := expiry(case)) and until != call.record.expires_at:
                    await self._store.put_off(call, until)
                break
            else:
                name = case.found.name if case.found else "unknown"
                attributes = {
                    "gen_ai.operation.name": "execute_tool",
                    "gen_ai.tool.name": name,
                    "gen_ai.tool.call.id": call.id,
                }
                with span(f"execute_tool {name}", attributes) as executing:
                    call = await (
                        self._take_over(case) if call.state is State.RUNNING else self._attempt(case)
                    )
                    executing.set_attribute("deskhand.call.state", call.state)
                    if call.outcome and call.outcome.error_kind:
                        mark_failed(executing, call.outcome.error_kind)
                if call.state not in WAITING:
                    break
        if call.request.follows and call.state is State.REJECTED:
            # It may have carried the question of a call that still waits.
            asker = ToolRequested(tenant=call.tenant, call_id=call.request.follows, run_id=call.run_id)
            self._runtime.bus.publish(TOOL_REQUESTED, asker)
        if via and via.parent:
            if call.state in ENDED or call.needs_person != needed_person:
                flow = ToolRequested(tenant=call.tenant, call_id=via.parent, run_id=call.run_id)
                self._runtime.bus.publish(TOOL_REQUESTED, flow)
        elif call.state in ENDED and not call.request.caller:
            event = ToolFinished(tenant=call.tenant, call_id=call.id, run_id=call.run_id, state=call.state)
            self._runtime.bus.publish(TOOL_FINISHED, event)
        return call

    async def case(self, call: Call) -> Case:
        tenant = await self._runtime.catalog.tenant(call.tenant)
        return Case(self._runtime, tenant, call, self._toolbox.find(tenant, call.request.tool))

    async def _drop(self, case: Case, why: str) -> Call:
        state = State.ERROR if case.call.state is State.CREATED else State.REJECTED
        return await self.moves.end(case, state, error_outcome(case, "rejected", why))

    async def _withdraw_question(self, asker: Call) -> None:
        """One that is still held would be sent when nothing waits for its answer."""
        async with self.claims.hold(reply_id := question_id(asker.id)):
            reply = await self._store.find(asker.tenant, reply_id)
            if reply and reply.state not in (*ENDED, State.RUNNING):
                with suppress(Overtaken):
                    await self._drop(
                        await self.case(reply), "Nothing waits for the answer now, so it was not sent."
                    )

    async def _attempt(self, case: Case) -> Call:
        try:
            verdict = await pipeline.judge(case, for_real=not case.call.request.dry_run)
        except halts.Stopped as stop:
            return await self.moves.stop(case, stop)
        except Unavailable as outage:
            return await self.moves.retry(case, outage)
        measures.count_verdict(case, verdict)
        if verdict == "deny" and shadow.builds_on_unmade(case):
            return await self.moves.succeed(case, shadow.pretended(case))
        if verdict == "deny":
            denial = case.findings[-1]
            kind: ErrorKind = "invalid" if denial.check in ("inputs", "validation", "plan") else "denied"
            why, label = (str(case.failure), case.failure.label) if case.failure else (denial.reason, Label())
            return await self.moves.end(case, State.ERROR, error_outcome(case, kind, why, label))
        if case.call.request.dry_run:
            preview = {"verdict": verdict, "plan": case.record.plan}
            return await self.moves.end(
                case, State.DONE, Outcome(result=preview, label=case.record.quotes or Label())
            )
        if verdict == "hold":
            if refused := await asking.post(case, self._store, self.claims, self.drive):
                return await self.moves.end(case, State.ERROR, refused)
            return await self.moves.hold(case)
        if case.acts or case.tool.contained:
            try:
                if shadow.withholds(case):
                    return await self.moves.pretend(case, once=case.once)
                await self.moves.keep_running(case, once=case.once)
            except asyncpg.UniqueViolationError:
                case.note(Finding(check="once", verdict="deny", reason=REPEATED))
                return await self.moves.end(case, State.ERROR, error_outcome(case, "denied", REPEATED))
        return await self._run(case)

    async def _run(self, case: Case) -> Call:
        try:
            result = await case.tool.run(case.use, case.arguments, case.plan)
        except Unavailable as outage:
            if (policy := case.settings.on_failure) and policy.retry == "always":
                return await self.moves.fail(case, outage, "Nothing was done.")
            return await self.moves.retry(case, outage)
        except UnderWay as elsewhere:
            return await self.moves.sleep(case, elsewhere)
        except Concluded as it:
            return await self.moves.end(case, State.ERROR, it.outcome)
        except OutcomeUnknown as doubt:
            return await self._recover(case, doubt)
        except DeskhandError as refusal:
            return await self.moves.fail(case, refusal, "" if case.settings.on_failure else "This is final.")
        except OUTAGES:
            raise
        except Exception:
            log.exception("Tool %s broke", case.tool.name)
            if case.call.state is State.RUNNING:
                return await self._recover(case, OutcomeUnknown(f"{case.tool.name} broke while it ran."))
            return await self.moves.fail(case, DeskhandError(f"{case.tool.name} broke."), "")
        return await self.moves.succeed(case, result)

    async def _take_over(self, case: Case) -> Call:
        """Its replica died, or it is due for another look. The new version fences that replica off."""
        await self.moves.keep_running(case, once=case.call.once)
        return await self._recover(case, None)

    async def _recover(self, case: Case, doubt: OutcomeUnknown | None) -> Call:
        try:
            if not case.found:
                raise OutcomeUnknown("The call was cut off, and its tool has since been removed.")
            result = await case.tool.recover(case.use)
        except UnderWay as elsewhere:
            return await self.moves.sleep(case, elsewhere)
        except ToolFailed as failure:
            return await self.moves.fail(case, failure, "")
        except Concluded as it:
            return await self.moves.end(case, State.ERROR, it.outcome)
        except (NotSeenYet, Unavailable) as waiting:
            if case.record.attempts < Tool.attempts:
                return await self.moves.pause(case, State.RUNNING, waiting, longest=15, once=case.call.once)
            return await self.moves.give_up(case, f"Its outcome could not be checked: {waiting}")
        except OutcomeUnknown as unknown:
            return await self.moves.give_up(case, f"{doubt or ''} {unknown}".strip())
        if result:
            return await self.moves.succeed(case, result)
        return await self.moves.retry(case, Unavailable("It was cut off before it had any effect."))
