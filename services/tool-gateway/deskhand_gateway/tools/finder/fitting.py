"""Fits an agent's tools into what every provider takes.

A found tool is not added to the list. That would void the provider's cache, and Anthropic's thinking blocks.
"""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence

import orjson

from deskhand.calls import COMPLETE
from deskhand.catalog.config.agents import FIND_TOOLS, USE_TOOL, Agent
from deskhand.catalog.config.skills import READ_SKILL
from deskhand.v1.gateway_pb2 import OfferedTool
from deskhand_gateway.rpc.messages import json_text
from deskhand_gateway.tools.tool import AnyTool, BuiltIn

LONGEST_NAME = 64
# Azure refuses a whole request for one description that is longer.
_LONGEST_DESCRIPTION = 1024
_CONTINUED = " (Continued in the parameters' description.)"
# In bytes of definitions.
_LARGEST_LIST, _LARGEST_CORE = 200_000, 60_000
_DEFAULT_CORE = 32
_GROUPS_NAMED = 15


def fitted(
    agent: Agent,
    usable: Sequence[AnyTool],
    every: Mapping[str, AnyTool],
    offer: Callable[[AnyTool], OfferedTool],
) -> list[OfferedTool]:
    if len(usable) <= agent.budgets.tools:
        whole = [offer(tool) for tool in usable]
        if sum(it.ByteSize() for it in whole) <= _LARGEST_LIST:
            return [_shortened(it) for it in whole]
    core: dict[str, OfferedTool] = {}
    room = _LARGEST_LIST if agent.core_tools else _LARGEST_CORE
    for tool in _core(agent, usable):
        if (size := (offered := offer(tool)).ByteSize()) <= room:
            core[tool.name], room = offered, room - size
    finder = offer(every[FIND_TOOLS])
    finder.description += _overview([tool.name for tool in usable if tool.name not in core])
    return [_shortened(it) for it in (*core.values(), finder, offer(every[USE_TOOL]))]


def _core(agent: Agent, usable: Sequence[AnyTool]) -> list[AnyTool]:
    """By default those that the agent names itself, if they are few, and then the built-in ones."""
    by_name, most = {tool.name: tool for tool in usable}, agent.budgets.tools - 2
    wanted = list(agent.core_tools)
    if not wanted:
        most = min(most, _DEFAULT_CORE)
        own = list(agent.tools) if len(agent.tools) <= most else []
        wanted = [*own, *(tool.name for tool in usable if isinstance(tool, BuiltIn))]
    return [by_name[it] for it in dict.fromkeys((COMPLETE, READ_SKILL, *wanted)) if it in by_name][:most]


def _overview(names: list[str]) -> str:
    groups = Counter(re.split(r"[._:]", name)[0] for name in names).most_common(_GROUPS_NAMED)
    return f" There are {len(names)}, such as: {', '.join(f'{name} ({count})' for name, count in groups)}."


def _shortened(tool: OfferedTool) -> OfferedTool:
    """Nothing is lost: the rest of a long description moves into the schema, where no limit applies."""
    if len(whole := tool.description) > _LONGEST_DESCRIPTION:
        room = _LONGEST_DESCRIPTION - len(_CONTINUED)
        head = whole[:room].rpartition(" ")[0] or whole[:room]
        schema = orjson.loads(tool.parameters_json)
        schema["description"] = f"{whole[len(head) :]}\n\n{schema.get('description', '')}".strip()
        tool.description, tool.parameters_json = head + _CONTINUED, json_text(schema)
    return tool
