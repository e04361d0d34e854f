"""A chat turn or a task that a token asks for."""

from collections.abc import Sequence

from deskhand.agenda import Start
from deskhand.catalog.requesters import agent_of, mailbox_of, mark_of, requester_of
from deskhand.catalog.tenant import Tenant
from deskhand.catalog.tokens import Token
from deskhand.errors import Invalid, NotFound
from deskhand.flow.audience import ORGANIZATION, addresses_in
from deskhand.flow.authority import Context
from deskhand.flow.labels import Label, Source
from deskhand.flow.links import links_in
from deskhand.graph.directory import Directory
from deskhand.ids import derived_id
from deskhand.mail.message import LONGEST_TEXT
from deskhand.v1.runs_pb2 import StartRunRequest

_LONGEST_TITLE = 80


async def start_for(directory: Directory, tenant: Tenant, token: Token, asked: StartRunRequest) -> Start:
    token.require("invoke", "admin")
    if not (text := asked.text.removeprefix("\ufeff").replace("\r\n", "\n").strip()):
        raise Invalid("text: say what the agent is to do")
    if len(text) > LONGEST_TEXT:
        raise Invalid(f"text: it has {LONGEST_TEXT:,} characters at most")
    agent = _agent(tenant, token, asked.agent.strip())
    mailbox = mailbox_of(tenant, token, agent, asked.mailbox)
    if mailbox and mailbox not in tenant.mailboxes_of.get(agent, ()):
        raise Invalid(f"mailbox: agent {agent} does not work {mailbox[:100]}")
    requester = await requester_of(directory, tenant, token)
    # As if they had mailed it.
    readers = frozenset(
        {token.subject or ORGANIZATION, *(tenant.mailbox_audience(mailbox) if mailbox else ())}
    )
    source = Source(name=f"the request from {requester.address}", readers=readers)
    own_words = requester.trust.inside and not asked.outside
    vouched = addresses_in(f"{token.subject or ''} {text if own_words else ''}")
    label = Label.of(source, outside=not own_words, links=links_in(text))
    chat = asked.conversation.strip()
    # What was only pretended must not be a real chat's history.
    sort = "shadow chat" if asked.shadow else "chat"
    return Start(
        origin="chat" if chat else "task",
        agent=agent,
        title=text.partition("\n")[0][:_LONGEST_TITLE],
        text=text,
        context=Context(
            requester=requester, label=label, vouched=vouched, mailbox=mailbox, token=mark_of(tenant, token)
        ).under("shadow" if asked.shadow else "live"),
        thread=chat and derived_id(tenant.name, token.name, requester.address, agent, sort, chat),
        caller=token.name,
        client_tools=_client_tools(tenant, agent, asked.client_tools),
    )


def _client_tools(tenant: Tenant, agent: str, named: Sequence[str]) -> tuple[str, ...]:
    """One that this agent lacks is left out, so that a client can name all that it can do."""
    names = {name.strip() for name in named}
    if unknown := names - tenant.config.client_tools.keys():
        raise Invalid(f"client_tools: there is no client tool {min(unknown)[:100]!r}")
    in_flows = (tool for flow in tenant.config.flows.values() for tool in flow.tools)
    return tuple(sorted(names & {*tenant.config.agents[agent].assigned, *in_flows}))


def _agent(tenant: Tenant, token: Token, named: str) -> str:
    if token.admin:
        token = token.model_copy(
            update={"agents": (named,) if named else tuple(tenant.config.agents) or ("",)}
        )
    if (agent := agent_of(tenant, token, named)) not in tenant.config.agents:
        raise NotFound(f"There is no agent {agent[:100]!r}.")
    return agent
