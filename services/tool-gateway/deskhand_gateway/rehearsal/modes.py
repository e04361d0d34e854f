"""Which mode a call is under, and what draft mode holds."""

from deskhand.catalog.config.agents import ASK_PERSON
from deskhand.catalog.config.fields import Effect
from deskhand.modes import stricter
from deskhand_gateway.policy.case import Case, Objections, hold
from deskhand_gateway.tools.mailbox.plan import MailPlan


def settle(case: Case) -> None:
    """The strictest of its agent's mode, its run's, and any that it was judged under before."""
    mode = stricter(case.use.context.mode, case.record.mode)
    if agent := case.tenant.config.agents.get(case.call.request.agent):
        mode = stricter(mode, agent.mode)
    if mode != "live":
        case.record = case.record.but(mode=mode)
        case.use.context = case.use.context.under(mode)


async def draft_mode(case: Case) -> Objections:
    if case.record.mode == "draft" and _leaves(case):
        return hold(f"In draft mode nothing leaves without a person, and {case.tool.name} has no draft form.")
    return ()


def is_draft(case: Case) -> bool:
    return isinstance(case.plan, MailPlan) and case.plan.place is not None


def reaches_out(case: Case) -> bool:
    """A write to a configured route is no external write to the flow rules, but it does leave."""
    if not case.acts or is_draft(case):
        return False
    elsewhere = case.plan.external_write or case.tool.connection or case.settings.http
    return case.tool.effect is Effect.OUTWARD or bool(elsewhere)


def _leaves(case: Case) -> bool:
    # A question goes to a colleague, as the request to approve it would.
    if not case.acts or case.tool.contained or case.tool.name == ASK_PERSON:
        return False
    sends_later = case.tool.effect is Effect.PERSISTENT and bool(case.plan.recipients)
    return sends_later or reaches_out(case)
