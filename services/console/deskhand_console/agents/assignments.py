"""An agent's tools: changing one assignment, and saying how its inputs are filled."""

from typing import Any

from deskhand.catalog.config.agents import Assignment
from deskhand.catalog.config.inputs import Input, inputs_of
from deskhand.catalog.config.tools import ToolSettings
from deskhand.catalog.tenant import Tenant

Json = dict[str, Any]


def with_tool(agent: Json, tool: str, approval: str) -> Json:
    """The rest of its assignment stays."""
    tools = agent.get("tools", {})
    return agent | {"tools": tools | {tool: tools.get(tool, {}) | {"approval": approval or None}}}


def without_tool(agent: Json, tool: str) -> Json:
    return agent | {
        "tools": {name: it for name, it in agent.get("tools", {}).items() if name != tool},
        "core_tools": [name for name in agent.get("core_tools", ()) if name != tool],
    }


def input_modes(tenant: Tenant, agent: str, tool: str) -> dict[str, str]:
    """For the inputs that the model does not simply fill in."""
    settings = tenant.config.tools.get(tool, ToolSettings())
    assignment = tenant.config.agents[agent].assigned.get(tool, Assignment())
    return {name: mode for name, it in inputs_of(settings, assignment).items() if (mode := _mode(it))}


def _mode(given: Input) -> str:
    if given.is_computed:
        return "a formula" if given.formula else "a set value"
    if given.ask:
        return "always asked" if given.ask.always else "asked if missing"
    return ""
