"""Changing one of an agent's tools."""

from typing import Any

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
