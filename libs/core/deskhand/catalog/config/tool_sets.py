"""Named sets of tools, which are assigned as one."""

from collections.abc import Mapping
from typing import Annotated

from pydantic import BeforeValidator, Field

from deskhand.catalog.config.agents import Agent, Assignment, by_name
from deskhand.catalog.config.fields import Approval, Many, Section, ToolName
from deskhand.catalog.config.own_tools import Import, Prefix


class ToolSet(Section):
    description: str = Field("", max_length=1000)
    tools: Annotated[dict[ToolName, Assignment], BeforeValidator(by_name)] = {}
    # Every tool of these imports, as they stand at the time.
    imports: Many[Prefix] = ()
    # For each of its tools that has no mode of its own.
    approval: Approval | None = None

    def completed(self, assignment: Assignment) -> Assignment:
        return assignment.model_copy(update={"approval": assignment.approval or self.approval})


def from_sets(
    name: str, agent: Agent, sets: Mapping[str, ToolSet], imports: Mapping[str, Import]
) -> dict[str, Assignment]:
    """A tool that a set names comes before one that it has by import. Sets may overlap only if they agree."""
    named: dict[str, Assignment] = {}
    whole: dict[str, Assignment] = {}
    for title in agent.tool_sets:
        if not (chosen := sets.get(title)):
            raise ValueError(f"agents.{name}.tool_sets: there is no tool set {title!r}")
        given = [(named, tool, it) for tool, it in chosen.tools.items() if tool not in agent.tools]
        for earlier, key, assignment in (*given, *((whole, it, Assignment()) for it in chosen.imports)):
            if earlier.setdefault(key, completed := chosen.completed(assignment)) != completed:
                advice = "assign it to the agent itself" if earlier is named else "keep it in one of them"
                raise ValueError(f"agents.{name}.tool_sets: its sets disagree about {key}, so {advice}")
    # A file may leave out the imports that are stored.
    imported = {tool: it for key, it in whole.items() if key in imports for tool in imports[key].tools}
    return imported | named
