"""A flow's rows: what it began with, and a call for each step that it has started."""

from dataclasses import dataclass
from typing import Any

from deskhand.bus.topics import TOOL_REQUESTED
from deskhand.calls import Outcome
from deskhand.catalog.config.flows import Flow, Step
from deskhand.catalog.tenant import Tenant
from deskhand.db import Row
from deskhand.expressions import links_written, texts_in
from deskhand.flow.audience import addresses_in
from deskhand.flow.authority import Context
from deskhand.flow.labels import Label
from deskhand.ids import derived_id
from deskhand.runtime import Runtime
from deskhand.telemetry import traceparent
from deskhand.v1.events_pb2 import ToolRequested
from deskhand.values import to_json
from deskhand_gateway.calls.call import Call, Request, Via
from deskhand_gateway.calls.states import State
from deskhand_gateway.calls.store import CallStore, Overtaken
from deskhand_gateway.policy.thread import REPEATED
from deskhand_gateway.tools.flows.machine import Begin, Started

_ADD = "INSERT INTO gateway.flows VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING"
_FIND = "SELECT definition, variables, context FROM gateway.flows WHERE call_id = $1"
_STEPS = "SELECT id, outcome, record FROM gateway.calls WHERE id = ANY ($1)"
_EFFECTS = """
SELECT id, outcome, record FROM gateway.calls WHERE run_id = $1 AND once IS NOT NULL AND outcome IS NOT NULL
"""
_REACH = "UPDATE gateway.flows SET step_id = $2, step_number = $3 WHERE call_id = $1 AND step_number < $3"

# For the sweeper: an ended step wakes its flow until the flow has moved on.
FLOW_HAS_NOTICED = """
    NOT EXISTS (
        SELECT FROM gateway.flows AS flow JOIN gateway.calls AS call ON call.id = flow.call_id
        WHERE flow.step_id = swept.id AND call.outcome IS NULL)
"""


@dataclass(frozen=True)
class Begun:
    """A flow keeps the definition that it began with, while each step is judged by today's policy."""

    flow: Flow
    variables: dict[str, Any]
    context: Context


def step_id(call: Call, step: Step) -> str:
    """There is one id for a step, so it cannot be started twice."""
    return derived_id(call.id, "step", step.name)


class Steps:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._pool = runtime.database.pool
        self.calls = CallStore(runtime.database, runtime.lease)

    async def add(self, call: Call, begun: Begun) -> Begun:
        """An earlier attempt's row stands."""
        await self._pool.execute(_ADD, call.id, call.tenant, begun.flow, begun.variables, begun.context)
        return await self.begun(call) or begun

    async def begun(self, call: Call) -> Begun | None:
        if not (row := await self._pool.fetchrow(_FIND, call.id)):
            return None
        return Begun(Flow.model_validate(row[0]), row[1], Context.model_validate(row[2]))

    async def started(self, call: Call, flow: Flow) -> Started:
        names = {step_id(call, step): step.name for step in flow.steps}
        started = {}
        for row in await self._pool.fetch(_STEPS, list(names)):
            repeated = row["outcome"] and row["outcome"]["error"] == REPEATED
            started[names[row["id"]]] = _outcome(await self._earlier(call, row) if repeated else row)
        return started

    async def _earlier(self, call: Call, step: Row) -> Row:
        """A step that its run has made before has that outcome, so a flow that stopped can be run again."""
        effects = await self._pool.fetch(_EFFECTS, call.run_id)
        return next((it for it in effects if it["record"]["plan_hash"] == step["record"]["plan_hash"]), step)

    async def begin(self, tenant: Tenant, call: Call, name: str, begun: Begun, move: Begin) -> None:
        step, above = move.step, call.request.via or Via()
        request = Request(
            tool=step.tool,
            arguments=to_json(move.arguments).decode(),
            agent=call.request.agent,
            context=_configured(
                begun.context.having_read(move.label).under(move.mode), step, begun.variables
            ),
            caller=call.request.caller,
            via=Via(topic=above.topic, flows=(*above.flows, name), parent=call.id, step=step.name),
        )
        # Having waited, it stays due once it has ended.
        new = Call(step_id(call, step), call.tenant, call.run_id, request, traceparent(), waited=True)
        await self._pool.execute(_REACH, call.id, new.id, begun.flow.steps.index(step))
        try:
            await self.calls.move(tenant, new, State.CREATED)
        except Overtaken:
            return
        self.prompt(call, step)

    def prompt(self, call: Call, step: Step) -> None:
        event = ToolRequested(tenant=call.tenant, call_id=step_id(call, step), run_id=call.run_id)
        self._runtime.bus.publish(TOOL_REQUESTED, event)


def _outcome(step: Row) -> Outcome | None:
    if not (stored := step["outcome"]):
        return None
    unknown = stored.get("error_kind") == "unknown_outcome" and not stored.get("doubt")
    return Outcome.model_validate(stored | {"doubt": step["id"]} if unknown else stored)


def _configured(context: Context, step: Step, variables: dict[str, Any]) -> Context:
    """The addresses and links that an operator wrote into a step come from the configuration."""
    addresses = addresses_in(" ".join(text for text in texts_in(step.arguments) if "{" not in text))
    label = Label.of(links=links_written(step.arguments, variables["vars"]))
    return context.having_read(label).model_copy(update={"vouched": context.vouched | addresses})
