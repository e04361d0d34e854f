"""Whether this agent may use this tool, for this requester, at all."""

from deskhand.calls import COMPLETE, SHOW_CARD
from deskhand.catalog.config.agents import Agent, Assignment
from deskhand.catalog.requesters import TOKEN_LAPSED
from deskhand.flow.audience import fold
from deskhand_gateway.policy.badges import badges_of
from deskhand_gateway.policy.case import Case, Objections, deny
from deskhand_gateway.tools.flows import grants

# Who makes an administrator's test of a tool. It has that one tool, and no real agent can have its name.
TESTER = "(test)"


async def identity(case: Case) -> Objections:
    request, config = case.call.request, case.tenant.config
    agent, testing = config.agents.get(request.agent), bool(request.caller) and request.agent == TESTER
    if testing:
        tested = request.via.flows[0] if request.via else request.tool
        agent = Agent(instructions=TESTER, tools={tested: Assignment()})
    if not agent:
        return deny(f"There is no agent {request.agent}.")
    case.agent = agent
    mailbox = request.context.mailbox
    if mailbox and not (mailbox in config.mailboxes and config.mailboxes[mailbox].agent == request.agent):
        return deny(f"Agent {request.agent} does not work the mailbox {mailbox[:100]}.")
    if (mark := request.context.token) and await case.runtime.catalog.has_lapsed(case.tenant, mark):
        return deny(TOKEN_LAPSED)
    return ()


async def assignment(case: Case) -> Objections:
    request, tool = case.call.request, case.found
    # A card that follows a tool comes from the configuration.
    for_all = (COMPLETE, SHOW_CARD) if request.follows else (COMPLETE,)
    if tool and request.via:
        if why := grants.refusal(case.tenant.config, case.agent, request.via, tool.name):
            return deny(why)
    elif not tool or (not case.agent.may_call(tool.name) and tool.name not in for_all):
        return deny(
            f"Agent {request.agent} has no tool {request.tool[:100]!r}. Use only those that are listed."
        )
    if not case.settings.active:
        return deny(f"{tool.name} is inactive.")
    case.assignment = case.agent.assigned.get(tool.name, case.assignment)
    for sources in (case.settings.sources, case.assignment.sources):
        if sources is not None:
            case.use.sources = frozenset(
                sources if case.use.sources is None else case.use.sources & {*sources}
            )
    return ()


async def badges(case: Case) -> Objections:
    found = badges_of(case.tenant, case.tool)
    return deny(" ".join(badge.label for badge in found)) if found else ()


async def permissions(case: Case) -> Objections:
    required, requester = case.settings.required_permissions, case.use.context.requester
    if required and (lacking := sorted(set(required) - case.tenant.permissions(requester.keys))):
        return deny(
            f"{requester.address} lacks the permission {', '.join(lacking)}, which {case.tool.name} needs."
        )
    return ()


async def read_only(case: Case) -> Objections:
    if case.acts and (case.runtime.settings.read_only or case.tenant.config.policy.read_only):
        return deny("Read-only mode is on: nothing may be changed, sent or previewed. This is final.")
    if case.call.request.dry_run and not case.tool.previews:
        return deny(f"{case.tool.name} cannot preview, so the dry run was refused and nothing ran.")
    return ()


async def scope(case: Case) -> Objections:
    request = case.call.request
    mailbox = case.tool.other_mailbox(case.arguments)
    if mailbox and mailbox not in case.agent.mailbox_scopes:
        return deny(f"{mailbox} is not in the mailbox_scopes of agent {request.agent}. This is final.")
    requester = request.context.requester
    for name, value in case.tool.pinned(case.arguments).items():
        if requester.address not in requester.keys:
            return deny(f"{case.tool.name} works only for one sender whose address is verified.")
        if fold(str(value)) != requester.address:
            return deny(f"{name} must be the sender's own address, {requester.address}.")
    return ()
