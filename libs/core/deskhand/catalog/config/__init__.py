"""A tenant's configuration: YAML for `deskhand apply`, JSON for the API."""

from typing import Self

from pydantic import model_validator

from deskhand.catalog.config.agents import Agent
from deskhand.catalog.config.client_tools import ClientTool
from deskhand.catalog.config.connections import Connection
from deskhand.catalog.config.connectors import Connectors
from deskhand.catalog.config.fields import Feature, Many, Name, Section, ToolName
from deskhand.catalog.config.flows import Flow, check_nesting
from deskhand.catalog.config.inputs import VariableName
from deskhand.catalog.config.knowledge import Knowledge, KnowledgeSource, Retention
from deskhand.catalog.config.microsoft import Mailbox, Microsoft
from deskhand.catalog.config.own_tools import Import, McpServer, Prefix, ToolType
from deskhand.catalog.config.people import People
from deskhand.catalog.config.policy import Policy, Role
from deskhand.catalog.config.prompts import Prompt
from deskhand.catalog.config.skills import Skills
from deskhand.catalog.config.sql import SqlDatabase
from deskhand.catalog.config.tickets import Tickets
from deskhand.catalog.config.tool_sets import ToolSet, from_sets
from deskhand.catalog.config.tools import ToolSettings
from deskhand.catalog.config.workplace import Calendars, Files, Sms, StaffDirectory
from deskhand.expressions import Data
from deskhand.flow.audience import PUBLIC, Address


class Config(Section):
    tenant: Name
    microsoft: Microsoft | None = None
    mailboxes: dict[Address, Mailbox] = {}
    agents: dict[Name, Agent] = {}
    tools: dict[ToolName, ToolSettings] = {}
    tool_sets: dict[Name, ToolSet] = {}
    skills: Skills = {}
    flows: dict[ToolName, Flow] = {}
    prompts: dict[ToolName, Prompt] = {}
    client_tools: dict[ToolName, ClientTool] = {}
    # `vars` in formulas and templates. Not for secrets.
    variables: dict[VariableName, Data] = {}
    tool_types: dict[Name, ToolType] = {}
    connections: dict[Name, Connection] = {}
    mcp_servers: dict[Prefix, McpServer] = {}
    imports: dict[Prefix, Import] = {}
    connectors: Connectors = Connectors()
    databases: dict[Name, SqlDatabase] = {}
    tickets: Tickets = Tickets()
    roles: dict[Name, Role] = {}
    knowledge_sources: dict[Name, KnowledgeSource] = {}
    knowledge: Knowledge = Knowledge()
    retention: Retention = Retention()
    policy: Policy = Policy()
    people: People = People()
    calendars: Calendars = Calendars()
    directory: StaffDirectory = StaffDirectory()
    files: Files = Files()
    sms: Sms | None = None
    # The features that the tenant's plan includes. Unset includes all.
    plan: Many[Feature] | None = None
    features: dict[Feature, bool] = {}

    @model_validator(mode="after")
    def _sets_and_skills(self) -> Self:
        for name, agent in self.agents.items():
            if unknown := set(agent.skills) - self.skills.keys():
                raise ValueError(f"agents.{name}.skills: there is no skill {min(unknown)!r}")
            self.agents[name] = agent.with_sets(from_sets(name, agent, self.tool_sets, self.imports))
        return self

    @model_validator(mode="after")
    def _flows_and_topics(self) -> Self:
        check_nesting(self.flows)
        for name in self.flows.keys() & self.tools.keys():
            if self.tools[name].on_failure:
                raise ValueError(f"tools.{name}.on_failure: a flow has none, so set it on its steps' tools")
        for name, agent in self.agents.items():
            for title, topic in agent.topics.items():
                if topic.flow not in self.flows:
                    raise ValueError(f"agents.{name}.topics.{title}.flow: there is no flow {topic.flow!r}")
        return self

    @model_validator(mode="after")
    def _references_hold(self) -> Self:
        for address, mailbox in self.mailboxes.items():
            if mailbox.agent and mailbox.agent not in self.agents:
                raise ValueError(f"mailboxes.{address}.agent: there is no agent {mailbox.agent!r}")
            if mailbox.agent and not (self.microsoft and "mail" in self.microsoft.applications):
                raise ValueError(f"mailboxes.{address}: watching it needs microsoft.applications.mail")
        for name, agent in self.agents.items():
            for sme in agent.smes:
                if sme not in self.agents or sme == name:
                    raise ValueError(f"agents.{name}.smes: there is no other agent {sme!r}")
            for title, schedule in agent.schedules.items():
                if schedule.mailbox and self.mailboxes.get(schedule.mailbox, Mailbox()).agent != name:
                    raise ValueError(f"agents.{name}.schedules.{title}.mailbox: the agent does not work it")
        for number, limit in enumerate(self.policy.limits):
            if limit.agent and limit.agent not in self.agents:
                raise ValueError(f"policy.limits.{number}.agent: there is no agent {limit.agent!r}")
            if limit.connection and limit.connection not in self.connections:
                raise ValueError(f"policy.limits.{number}.connection: there is no such connection")
        if unknown := self.people.agents_named() - self.agents.keys():
            raise ValueError(f"people: there is no agent {min(unknown)!r}")
        if (self.people.sign_in or self.people.teams) and not self.microsoft:
            raise ValueError("people: sign_in and teams need microsoft.tenant_id")
        for name, server in self.mcp_servers.items():
            if server.connection not in self.connections:
                raise ValueError(f"mcp_servers.{name}.connection: there is no such connection")
        if self.sms and self.sms.connection not in self.connections:
            raise ValueError("sms.connection: there is no such connection")
        for name, role in self.roles.items():
            if PUBLIC in role.members:
                raise ValueError(f"roles.{name}.members: a role needs verified members, not {PUBLIC}")
        return self
