"""The one ordered list of checks. Every call passes it, and again each time that it resumes."""

import logging
from collections.abc import Awaitable, Callable

from deskhand.db import OUTAGES
from deskhand.errors import DeskhandError, Unavailable
from deskhand_gateway.calls.call import Finding, Verdict
from deskhand_gateway.policy import (
    access,
    allowlist,
    approval,
    arguments,
    flow,
    halts,
    limits,
    stand_ins,
    thread,
)
from deskhand_gateway.policy.case import Case, Objections, deny
from deskhand_gateway.rehearsal import modes
from deskhand_gateway.tools.tool import ToolFailed

log = logging.getLogger(__name__)

Check = Callable[[Case], Awaitable[Objections]]

CHECKS: tuple[Check, ...] = (
    access.identity,
    access.assignment,
    access.badges,
    access.permissions,
    arguments.inputs,
    stand_ins.stand_ins,
    arguments.validation,
    access.read_only,
    access.scope,
    arguments.plan,
    allowlist.allowlist,
    thread.thread,
    flow.recipients,
    flow.audience,
    flow.outside_text,
    approval.approval,
    modes.draft_mode,
    halts.sending,
    limits.limits,
)


async def judge(case: Case, *, for_real: bool, checks: tuple[Check, ...] = ()) -> Verdict:
    """Leaves its findings and the plan in `case.record`. Raises Unavailable if it cannot judge now."""
    case.for_real = for_real
    modes.settle(case)
    if case.call.version:
        case.record = case.record.but(findings=(), delay="", stopped=False)
    approved: list[Finding] = []
    for check in checks or CHECKS:
        for verdict, reason in await _run(check, case):
            finding = Finding(check=check.__name__, verdict=verdict, reason=reason)
            if approval.covers(case, finding):
                approved.append(finding)
            else:
                case.note(finding)
            if verdict == "deny":
                return "deny"
        if case.needs_input and (check is access.scope or case.record.question):
            break  # Without its form there is no plan to judge.
    if not case.held:
        return "allow"
    for finding in approved:
        case.note(finding)  # The next approval takes the place of the last, so it must cover these too.
    return "hold"


async def _run(check: Check, case: Case) -> Objections:
    """An error in a check denies."""
    try:
        return await check(case)
    except (Unavailable, *OUTAGES):
        raise
    except ToolFailed as error:
        case.failure = error
        return deny("The tool could not work out what to do. The call's error says why.")
    except DeskhandError as error:
        return deny(str(error))
    except Exception:
        log.exception("The %s check broke", check.__name__)
        return deny("The check broke. The gateway's log has the cause.")
