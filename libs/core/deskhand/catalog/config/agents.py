"""Agents, and the tools assigned to them."""

from functools import cached_property
from typing import Any, Self

from pydantic import Field, PositiveInt, PrivateAttr, field_validator, model_validator

from deskhand.catalog.config.fields import Approval, Many, Name, Section, ToolName
from deskhand.catalog.config.inputs import Usage, VariableName
from deskhand.catalog.config.schedules import Schedule
from deskhand.catalog.config.skills import READ_SKILL, SkillName
from deskhand.catalog.config.topics import Topic
from deskhand.expressions import Data
from deskhand.flow.audience import Address, one_or_many
from deskhand.modes import Mode

ASK_PERSON = "request_human_input"
# How a model reaches the tools that it is not shown.
FIND_TOOLS, USE_TOOL = "find_tools", "use_tool"
REMIND = "scheduled_actions.create"
NOTIFY, CHECK_RESPONSE = "scheduled_actions.notify", "scheduled_actions.check_response"


def sme_tool(agent: str) -> str:
    return f"sme_{agent}"


def by_name(tools: Any) -> Any:
    """Assignments may be written as a list."""
    if not isinstance(tools := one_or_many(tools), list):
        return tools
    entries = (entry if isinstance(entry, dict) else {str(entry): None} for entry in tools)
    return {name: assignment for entry in entries for name, assignment in entry.items()}


class Assignment(Usage):
    approval: Approval | None = None
    sources: Many[Name] | None = None
    # No model or token may call it, not even through a flow.
    only_in_topics: bool = False


class Budgets(Section):
    turns: PositiveInt = 20
    tokens: PositiveInt = 500_000
    # How often one call, with the same arguments, may be made before its tool is withdrawn.
    repeats: PositiveInt = 2
    calls_per_turn: PositiveInt = 20
    # With more than these a model is shown a core, and finds the rest. OpenAI takes 128 at most.
    tools: int = Field(100, ge=4, le=128)
    # For all of the agent's runs together. Past it they wait for the next day.
    daily_tokens: PositiveInt | None = None


class Agent(Section):
    # Only a classic agent can do without.
    instructions: str = Field("", max_length=100_000)
    topics: dict[Name, Topic] = Field({}, max_length=200)
    # It has topics alone, and no model.
    classic: bool = False
    # As written. `assigned` has its sets' tools as well.
    tools: dict[ToolName, Assignment] = {}
    tool_sets: Many[Name] = ()
    # What a model is always shown, if the agent has too many tools to show them all.
    core_tools: Many[ToolName] = ()
    skills: Many[SkillName] = ()
    # In draft mode nothing leaves without a person. In shadow mode nothing is changed at all.
    mode: Mode = "live"
    mailbox_scopes: Many[Address] = ()
    # Addresses that it may write to although no mail names them.
    recipients: Many[Address] = ()
    # Empty lets every approver decide.
    approvers: Many[Address] = ()
    budgets: Budgets = Budgets()
    # The agents that it may delegate to, and what those that may delegate to it are told about it.
    smes: Many[Name] = ()
    expertise: str = Field("", max_length=1000)
    # Whom it asks when it names nobody, and who gets its reminders' notifications.
    manager: Address | None = None
    schedules: dict[Name, Schedule] = {}
    # Over the tenant's.
    variables: dict[VariableName, Data] = {}

    _from_sets: dict[str, Assignment] = PrivateAttr(default_factory=dict)

    def with_sets(self, from_sets: dict[str, Assignment]) -> "Agent":
        """Unlike `model_copy`, this leaves cached properties behind."""
        fields = {name: getattr(self, name) for name in Agent.model_fields}
        agent = Agent.model_construct(self.model_fields_set, **fields)
        agent._from_sets = from_sets
        return agent

    @cached_property
    def assigned(self) -> dict[str, Assignment]:
        """Its own tools and those of its sets. Its own assignment wins."""
        return self._from_sets | self.tools

    @cached_property
    def offered(self) -> frozenset[str]:
        """The tools that are assigned to it, and those that come with its grants."""
        implied = [*map(sme_tool, self.smes), *([ASK_PERSON] if self.manager else [])]
        if self.skills:
            implied.append(READ_SKILL)
        if REMIND in self.assigned:
            implied.append("scheduled_actions.list")
        reserved = (name for name, it in self.assigned.items() if it.only_in_topics)
        return frozenset((*self.assigned, *implied)).difference(reserved)

    def may_call(self, tool: str) -> bool:
        """A reminder that fires makes calls that no model is offered."""
        return (
            tool in self.offered
            or tool in (FIND_TOOLS, USE_TOOL)
            or (tool in (NOTIFY, CHECK_RESPONSE) and REMIND in self.assigned)
        )

    @model_validator(mode="after")
    def _has_a_way_to_act(self) -> Self:
        if not (self.classic or self.instructions):
            raise ValueError("instructions: say what the agent is to do, or make it classic")
        if self.classic and not self.topics:
            raise ValueError("topics: a classic agent needs at least one")
        for name, topic in self.topics.items():
            if self.classic and topic.then == "model":
                raise ValueError(f"topics.{name}.then: a classic agent has no model")
        return self

    @field_validator("tools", mode="before")
    @classmethod
    def _list_of_names(cls, tools: Any) -> Any:
        return by_name(tools)
