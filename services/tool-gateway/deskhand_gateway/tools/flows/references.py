"""What `apply` refuses in flows and topics, once the tools are known."""

from collections.abc import Iterator, Mapping, Set
from difflib import get_close_matches

from deskhand.catalog.config import Config
from deskhand.catalog.config.agents import Agent, sme_tool
from deskhand.catalog.config.flows import check_keys, tools_under
from deskhand.expressions import paths_in
from deskhand_gateway.policy.arguments import ASKS_APPROVAL
from deskhand_gateway.tools.flows.flow import FlowTool
from deskhand_gateway.tools.tool import AnyTool


def tools_named(config: Config) -> list[tuple[str, str]]:
    """Each with its place."""
    return [
        (f"flows.{name}.steps.{number}.tool", step.tool)
        for name, flow in config.flows.items()
        for number, step in enumerate(flow.steps)
    ]


def problems(config: Config, tools: Mapping[str, AnyTool]) -> Iterator[str]:
    for name, tool in tools.items():
        if isinstance(tool, FlowTool):
            yield from _unknown_inputs(tool)
            for number, step in enumerate(tool.flow.steps):
                if step.tool in tools:
                    where = f"flows.{name}.steps.{number}.arguments"
                    yield from _misfits(config, tools[step.tool], step.arguments.keys(), where)
    for name, agent in config.agents.items():
        for title, topic in agent.topics.items():
            where = f"agents.{name}.topics.{title}"
            yield from _misfits(config, tools[topic.flow], topic.inputs.keys(), f"{where}.inputs")
            if agent.classic and (asking := _asking_a_model(config, agent, topic.flow)):
                yield f"{where}: the agent is classic, but {min(asking)} needs a model."


def _asking_a_model(config: Config, agent: Agent, flow: str) -> set[str]:
    experts = {sme_tool(name) for name, it in config.agents.items() if not it.classic}
    asking = {*tools_under(config.flows, flow)} & (experts | config.prompts.keys())
    usages = filter(None, (config.tools.get(flow), agent.assigned.get(flow)))
    return asking | {f"after.write of {flow}" for it in usages if it.after and it.after.write is not None}


def _unknown_inputs(tool: FlowTool) -> Iterator[str]:
    flow, schema = tool.flow, tool.schema.document
    places = {f"steps.{number}": step.paths for number, step in enumerate(flow.steps)}
    for where, paths in (places | {"result": paths_in(flow.result)}).items():
        try:
            if schema["additionalProperties"] is False:
                check_keys(paths, "inputs", schema["properties"], f"flows.{tool.name}.{where}")
        except ValueError as error:
            yield f"{error}."


def _misfits(config: Config, tool: AnyTool, given: Set[str], where: str) -> Iterator[str]:
    known = tool.parameters.get("properties", {})
    if tool.parameters.get("additionalProperties") is False:
        for name in sorted(given - known.keys() - {ASKS_APPROVAL}):
            guess = "".join(f" Did you mean {it}?" for it in get_close_matches(name, known, n=1))
            yield f"{where}: {tool.name} has no argument {name}.{guess}"
    for name in sorted(set(tool.parameters.get("required", ())) - given - _filled(config, tool.name)):
        yield f"{where}: {tool.name} needs {name}."


def _filled(config: Config, tool: str) -> set[str]:
    """The arguments that a tool's own settings, or some agent's, may fill in."""
    agents = (agent.assigned.get(tool) for agent in config.agents.values())
    usages = filter(None, (config.tools.get(tool), *agents))
    return {name for usage in usages for name, it in usage.inputs.items() if it.is_computed or it.ask}
