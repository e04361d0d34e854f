"""What a model is told of a call that shadow mode did not carry out.

It is told what it would most likely have heard, so that the rest of its run shows what it would do live.
"""

from deskhand.catalog.config.agents import ASK_PERSON
from deskhand_gateway.policy.case import Case
from deskhand_gateway.tools.calendar.plan import EventPlan
from deskhand_gateway.tools.filing.change import Completing
from deskhand_gateway.tools.mailbox.plan import MailPlan
from deskhand_gateway.tools.tickets.filing import TicketPlan, filed
from deskhand_gateway.tools.tool import Result

# Begins the id of something that was never made.
_UNMADE = "unmade-"
_NO_ANSWER = Result({"status": "no_answer", "note": "Nobody answered in time. That is not a yes."})


def withholds(case: Case) -> bool:
    return case.shadow and case.acts and not case.tool.contained


def builds_on_unmade(case: Case) -> bool:
    """Whether it was refused for naming what an earlier call was only said to have made."""
    stuck = case.findings[-1].check == "plan"
    return case.shadow and stuck and case.acts and _UNMADE in case.call.request.arguments


def feigns_success(case: Case) -> bool:
    """A hold counts as approved, unless what the model wants of the call is an answer."""
    return withholds(case) and case.tool.name != ASK_PERSON and not case.record.question


def pretended(case: Case) -> Result:
    """It quotes no data, and so needs no label."""
    if not feigns_success(case):
        return _NO_ANSWER
    plan, made = getattr(case, "plan", None), _UNMADE + case.call.id
    if isinstance(plan, MailPlan):
        return Result({"status": "drafted", "draft_id": made} if plan.place else {"status": "sent"})
    if isinstance(plan, TicketPlan):
        return filed(0)
    arguments = case.arguments
    ending = "Done." if isinstance(arguments, Completing) and arguments.complete_after_execution else None
    return Result(
        {"status": "done", "event_id" if isinstance(plan, EventPlan) else "id": made}, ending=ending
    )
