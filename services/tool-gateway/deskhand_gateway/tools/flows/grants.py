"""A flow's steps and a topic's flow may use tools that the agent's model may not."""

from itertools import pairwise

from deskhand.catalog.config import Config
from deskhand.catalog.config.agents import Agent
from deskhand_gateway.calls.call import Via


def refusal(config: Config, agent: Agent, via: Via, tool: str) -> str:
    """Empty if today's configuration leads from the agent, through every flow above the call, to its tool."""
    chain = (*via.flows, tool)
    if via.topic:
        if not ((topic := agent.topics.get(via.topic)) and topic.flow == chain[0]):
            return f"The agent no longer has a topic {via.topic} that runs {chain[0]}."
    elif not agent.may_call(chain[0]):
        return f"The agent no longer has the flow {chain[0]}."
    for name, inner in pairwise(chain):
        if not ((flow := config.flows.get(name)) and inner in flow.tools):
            return f"The flow {name} no longer has a step that calls {inner}."
        if name in config.tools and not config.tools[name].active:
            return f"The flow {name} is inactive."
        if not via.topic and inner in agent.assigned and agent.assigned[inner].only_in_topics:
            return f"Only a topic may call {inner}."
    return ""
