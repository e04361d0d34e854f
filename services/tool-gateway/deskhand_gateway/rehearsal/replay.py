"""Judges stored calls again under two policies. It runs no tool and stores nothing.

Checks that ask what has happened so far would now find the call itself, and all that followed it. So the
thread's history is taken from the call's own record, and limits are counted anew at the calls' own times.
"""

from collections import defaultdict
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from deskhand.calls import COMPLETE
from deskhand.catalog.config.fields import Effect
from deskhand.catalog.tenant import Tenant
from deskhand.errors import Unavailable
from deskhand.modes import Mode
from deskhand.runtime import Runtime
from deskhand.values import Value
from deskhand_gateway.calls.call import Call, Finding, Record, Verdict
from deskhand_gateway.calls.states import State
from deskhand_gateway.calls.store import CallStore
from deskhand_gateway.policy import limits, pipeline
from deskhand_gateway.policy import thread as live_thread
from deskhand_gateway.policy.access import TESTER
from deskhand_gateway.policy.case import Case, Objections
from deskhand_gateway.rehearsal.modes import is_draft
from deskhand_gateway.tools.mail_reading.opened import each
from deskhand_gateway.tools.mailbox.plan import MailPlan
from deskhand_gateway.tools.toolbox import Toolbox

_PAGE = 200
_OF_ARGUMENTS = ("inputs", "stand_ins", "validation")


class Judgement(Value):
    verdict: Verdict
    # Set where the mode decides what becomes of the call: a send is drafted, or nothing is done.
    mode: Mode = "live"
    reasons: tuple[Finding, ...] = ()


class Replayed(Value):
    call_id: str
    run_id: str
    at: datetime
    agent: str
    tool: str
    requester: str


class Changed(Replayed):
    before: Judgement
    after: Judgement


class NotReplayed(Replayed):
    why: str


class Replay(Value):
    since: datetime
    # There were more calls since then than were asked for.
    truncated: bool = False
    same: int = 0
    changed: tuple[Changed, ...] = ()
    not_replayed: tuple[NotReplayed, ...] = ()


@dataclass(frozen=True)
class _Trial:
    call: Call
    old: Case
    new: Case
    obstacle: str


async def replay(
    runtime: Runtime, toolbox: Toolbox, old: Tenant, new: Tenant, since: datetime, most: int
) -> Replay:
    """Of the newest calls, oldest first."""

    async def try_both(call: Call) -> _Trial:
        before, after = (
            Case(runtime, it, _afresh(call), toolbox.find(it, call.request.tool)) for it in (old, new)
        )
        if call.record == Record():
            return _Trial(call, before, after, "Its content has been erased, or it was never judged.")
        swapped: dict[pipeline.Check, pipeline.Check] = {live_thread.thread: _thread_as_it_was(call)}
        checks = tuple(swapped.get(it, it) for it in pipeline.CHECKS if it is not limits.limits)
        try:
            for case in (before, after):
                await pipeline.judge(case, for_real=False, checks=checks)
        except Unavailable as outage:
            return _Trial(call, before, after, f"What it needs is unavailable. {outage}")
        return _Trial(call, before, after, _obstacle(call, before, after))

    calls = await _recent(CallStore(runtime.database, runtime.lease), old.name, since, most + 1)
    old_tally, new_tally = _Tally(), _Tally()
    same, changed, not_replayed = 0, [], []
    for trial in await each(calls[:most][::-1], try_both):
        about = _about(trial)
        if trial.obstacle:
            not_replayed.append(NotReplayed(**about.__dict__, why=trial.obstacle))
            continue
        old_tally.spend(trial.old)
        new_tally.spend(trial.new)
        # The new policy refuses it before its plan matters, so what was really decided is the better guide.
        lapsed = _has_no_plan(trial.old.record) and not trial.new.record.plan and trial.call.record.plan
        before = _judgement(trial.old, trial.call.record if lapsed else trial.old.record)
        after = _judgement(trial.new, trial.new.record)
        if (before.verdict, before.mode) == (after.verdict, after.mode):
            same += 1
        else:
            changed.append(Changed(**about.__dict__, before=before, after=after))
    return Replay(
        since=since,
        truncated=len(calls) > most,
        same=same,
        changed=tuple(changed),
        not_replayed=tuple(not_replayed),
    )


async def _recent(store: CallStore, tenant: str, since: datetime, most: int) -> list[Call]:
    found: list[Call] = []
    cursor = ""
    while True:
        page, cursor = await store.page(tenant, cursor, _PAGE)
        found += [it for it in page if it.created_at >= since and _is_work(it)]
        if not cursor or len(found) >= most or page[-1].created_at < since:
            return found[:most]


def _is_work(call: Call) -> bool:
    request = call.request
    return not (request.dry_run or request.agent == TESTER or request.tool == COMPLETE)


def _afresh(call: Call) -> Call:
    """Before anyone approved it, whatever has become of its token, and in the mode that the policy sets."""
    context = call.request.context.model_copy(update={"token": "", "mode": "live"})
    return replace(
        call,
        request=call.request.model_copy(update={"context": context}),
        record=call.record.but(findings=(), plan=None, plan_hash="", approval=None, mode="live"),
    )


def _thread_as_it_was(call: Call) -> pipeline.Check:
    async def thread(case: Case) -> Objections:
        then = [it for it in call.record.findings if it.check in ("thread", "once")]
        then += (
            [it for it in call.record.approval.holds if it.check == "thread"] if call.record.approval else []
        )
        if not isinstance(plan := case.plan, MailPlan):
            return [(it.verdict, it.reason) for it in then]
        kept = [(it.verdict, it.reason) for it in then if it.verdict == "deny" or not plan.place]
        return live_thread.unanswerable(plan) or kept

    return thread


def _has_no_plan(record: Record) -> bool:
    return any(it.check == "plan" and it.verdict == "deny" for it in record.findings)


def _obstacle(call: Call, old: Case, new: Case) -> str:
    """A plan that fails tells of the new policy only if the old one can still make it."""
    if _has_no_plan(new.record) and not old.record.plan and not _has_no_plan(call.record):
        return f"Its plan cannot be made today. {new.findings[-1].reason}"
    denial = new.findings[-1:]
    if call.record.plan and denial == old.findings[-1:] and denial and denial[0].check in _OF_ARGUMENTS:
        return f"Its arguments no longer hold. {denial[0].reason}"
    return ""


def _judgement(case: Case, record: Record) -> Judgement:
    if record.verdict == "deny" or record.mode == "live":
        moved = False
    elif record.mode == "draft":
        moved = bool(case.record.plan) and case.tool.effect is Effect.OUTWARD and is_draft(case)
    else:
        moved = case.acts and not case.tool.contained
    return Judgement(
        verdict=record.verdict,
        mode=record.mode if moved else "live",
        reasons=tuple(it for it in record.findings if it.verdict == record.verdict != "allow"),
    )


def _about(trial: _Trial) -> Replayed:
    call, tool = trial.call, trial.old.found or trial.new.found
    return Replayed(
        call_id=call.id,
        run_id=call.run_id,
        at=call.created_at,
        agent=call.request.agent,
        tool=tool.name if tool else call.request.tool[:100],
        requester=call.request.context.requester.address,
    )


class _Tally:
    """One policy's limits, over calls that come oldest first."""

    def __init__(self) -> None:
        self._spent: dict[str, list[datetime]] = defaultdict(list)

    def spend(self, case: Case) -> None:
        if case.record.verdict == "deny" or not case.record.plan:
            return None
        counters, at = dict(limits.counters_of(case)), case.call.created_at
        for counter, limit in counters.items():
            if sum(it > at - timedelta(hours=limit.hours) for it in self._spent[counter]) >= limit.max:
                [(verdict, reason)] = limits.reached(limit)
                return case.note(Finding(check="limits", verdict=verdict, reason=reason))
        # A held call counts if it was really carried out.
        if not case.held or case.call.state is State.DONE:
            for counter in counters:
                self._spent[counter].append(at)
