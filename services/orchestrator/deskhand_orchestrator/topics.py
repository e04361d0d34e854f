"""The turns that no model takes: a topic's call to its flow, and the run's end after it."""

import logging
from dataclasses import replace

from deskhand.calls import Requested, model_name
from deskhand.catalog.config.agents import Agent
from deskhand.catalog.tenant import Tenant
from deskhand.db import Database
from deskhand.errors import Invalid
from deskhand.expressions import fill
from deskhand.ids import new_id
from deskhand.models import AssistantMessage, Message, Reply, ToolCall
from deskhand.values import to_json
from deskhand_orchestrator import prompt
from deskhand_orchestrator.memory import recall
from deskhand_orchestrator.run import Run, Turn
from deskhand_orchestrator.triggers import Heard, topic_for

log = logging.getLogger(__name__)

_NO_TOPIC = "No topic of this agent matches, and it has no fallback. A person must look at this."


class Unhandled(Exception):
    """A classic agent has no model to turn to, so the run fails and a person is told."""


async def take_turn(database: Database, tenant: Tenant, run: Run, opening: list[Message]) -> Turn | None:
    """None if the turn is the model's."""
    agent = tenant.config.agents[run.agent]
    if run.requests and (agent.classic or run.requests[0].get("final")):
        if not any(outcome.error for outcome in run.outcomes.values()):
            return _closing(run)
        if agent.classic:
            return _after_failure(run)
    for position, (heard, seen) in enumerate(_news(agent, run)):
        if request := _request(tenant, agent, heard):
            # Whatever came before this, and is not finished, is still the model's to see to.
            alone = not position and (run.ending is not None if run.turns else not seen.queued)
            request["final"] = alone and agent.topics[request["topic"]].then == "end"
            turn = _calling(seen, request, opening)
            if not (run.turns or request["final"]):
                told, context = await recall(database, tenant, turn.told, turn.context)
                turn = replace(turn, told=told, context=context)
            return turn
    if agent.classic:
        raise Unhandled(_NO_TOPIC)
    return None


def _news(agent: Agent, run: Run) -> list[tuple[Heard, Run]]:
    """Each with the run as if no later mail were waiting, since a flow acts on its run's newest mail."""
    news = []
    if run.opening:
        mail = run.opening.mail
        news.append((Heard(mail.text, run.context.requester, mail), replace(run, queued=[])))
    elif not run.turns and run.start and (agent.classic or run.start.origin in ("chat", "task")):
        news.append((Heard(run.start.text, run.context.requester), replace(run, queued=[])))
    joined = run.joining()[0]
    for count, arrival in enumerate(joined, 1):
        heard = Heard(arrival.mail.text, arrival.context.requester, arrival.mail)
        news.append((heard, replace(run, queued=joined[:count])))
    return news


def _request(tenant: Tenant, agent: Agent, heard: Heard) -> Requested | None:
    configured = tenant.config.variables | agent.variables
    if not (name := topic_for(agent.topics, heard, configured)):
        return None
    topic = agent.topics[name]
    try:
        inputs = fill(topic.inputs, heard.variables(topic, configured))
    except Invalid as error:
        if agent.classic:
            raise Unhandled(f"The inputs of topic {name}: {error}") from None
        log.warning("Topic %s is left to the model: %s", name, error)
        return None
    arguments = to_json({key: value for key, value in inputs.items() if value is not None}).decode()
    return Requested(id=new_id(), tool=model_name(topic.flow), arguments=arguments, topic=name)


def _calling(run: Run, request: Requested, opening: list[Message]) -> Turn:
    joined, context = run.joining()
    call = ToolCall(id=f"call_topic_{run.turns}", name=request["tool"], arguments=request["arguments"])
    told = prompt.news(run, joined, opening)
    return Turn(
        run.brief, told, _reply("", [call]), [request], context, [it.id for it in joined], acted=False
    )


def _closing(run: Run) -> Turn:
    """A turn of its own, so that the run's label covers its last words."""
    request = run.requests[0]
    result = run.outcomes[request["id"]].result
    words = f"Handled by topic {request['topic']}." if "topic" in request else "Done."
    if run.answers and "topic" in request and result is not None:
        words = result if isinstance(result, str) else to_json(result).decode()
    return Turn(run.brief, prompt.news(run, []), _reply(words, []), [], run.context, [], acted=True)


def _after_failure(run: Run) -> Turn:
    request = next(it for it in run.requests if run.outcomes[it["id"]].error)
    if run.turns > run.turns_before:
        # The error may quote data, and a run's note has no label of its own.
        raise Unhandled(f"{request['tool']} did not succeed. Call {request['id']} says why.")
    return _calling(run, request | {"id": new_id()}, [])  # A person has retried the run.


def _reply(text: str, calls: list[ToolCall]) -> Reply:
    return Reply(AssistantMessage(role="assistant", text=text, calls=calls), 0, 0, truncated=False)
