"""A flow as a tool. It does nothing itself: it starts one step's call at a time, and sleeps meanwhile."""

from collections.abc import Mapping
from datetime import datetime, timedelta
from functools import reduce
from typing import Any

from pydantic import Field

from deskhand.calls import Outcome
from deskhand.catalog.config.fields import Effect
from deskhand.catalog.config.flows import Step, tools_under
from deskhand.catalog.tenant import Tenant
from deskhand.expressions import Variables, fill
from deskhand.modes import stricter
from deskhand.values import digest
from deskhand_gateway.calls.call import Call
from deskhand_gateway.tools.flows.machine import Begin, Started, next_move
from deskhand_gateway.tools.flows.steps import Begun, Steps, step_id
from deskhand_gateway.tools.http.portable import for_models
from deskhand_gateway.tools.http.schema import Schema
from deskhand_gateway.tools.tool import (
    AnyTool,
    Concluded,
    Json,
    Plan,
    Result,
    Tool,
    UnderWay,
    Use,
    model_name,
)

# Its step wakes it. This look is only a safety net.
_LOOK_AGAIN = timedelta(days=1)


class FlowPlan(Plan):
    inputs: Json
    steps: tuple[str, ...]
    # So that an approval is for the flow as it stood.
    revision: str
    # A run may use a flow with the same inputs once for each of its mails.
    mails: tuple[str, ...] = Field(exclude=True)


class FlowTool(Tool[Json, FlowPlan]):
    contained = True

    def __init__(self, steps: Steps, tenant: Tenant, name: str) -> None:
        self.name = name
        self.flow = tenant.config.flows[name]
        self.description = self.flow.description
        self.strict = bool((settings := tenant.config.tools.get(name)) and settings.strict)
        self.schema = Schema.in_either_format(self.flow.input_schema, where := f"flows.{name}.input_schema")
        self._parameters = for_models(self.schema.document, where)
        self._steps = steps
        self._under = {*tools_under(tenant.config.flows, name)} - tenant.config.flows.keys()
        self._tools: Mapping[str, AnyTool] = {}

    def meet(self, tools: Mapping[str, AnyTool]) -> None:
        """At most outward: a step that is destructive or persistent is held itself, and once is enough."""
        self._tools = tools
        effects = {
            it.effect if (it := tools.get(model_name(name))) else Effect.OUTWARD for name in self._under
        }
        effects.discard(Effect.READ)
        self.effect = Effect.OUTWARD if effects - {Effect.REVERSIBLE} else max(effects, default=Effect.READ)

    @property
    def parameters(self) -> Json:
        return self._parameters

    def parse(self, arguments: Json, inputs: Json) -> Json:
        return self.schema.read(arguments, strict=self.strict)

    async def plan(self, use: Use, arguments: Json) -> FlowPlan:
        return FlowPlan(
            summary=f"Run the flow {self.name}",
            inputs=arguments,
            steps=tuple(map(_described, self.flow.steps)),
            revision=digest(self.flow.model_dump(mode="json"))[:12],
            mails=use.context.message_ids,
        )

    async def run(self, use: Use, arguments: Json, plan: FlowPlan) -> Result:
        config = use.tenant.config
        variables = {
            "inputs": dict.fromkeys(self.schema.document["properties"]) | arguments,
            "requester": use.context.requester.model_dump(mode="json", include={"address", "trust"}),
            "now": datetime.now(use.tenant.zone(use.context.mailbox)).isoformat(timespec="seconds"),
            "vars": config.variables | (agent.variables if (agent := config.agents.get(use.agent)) else {}),
        }
        call = await self._call(use)
        return await self._advance(
            use, call, await self._steps.add(call, Begun(self.flow, variables, use.context))
        )

    async def recover(self, use: Use) -> Result | None:
        call = await self._call(use)
        begun = await self._steps.begun(call)
        return await self._advance(use, call, begun) if begun else None

    async def _call(self, use: Use) -> Call:
        return await self._steps.calls.get(use.tenant.name, use.call_id)

    async def _advance(self, use: Use, call: Call, begun: Begun) -> Result:
        started = await self._steps.started(call, begun.flow)
        move = next_move(begun.flow, begun.variables, started, self._filled, stale=call.stale)
        if isinstance(move, Outcome):
            return self._end(begun, started, move)
        about = f"step {move.step.name}, call {step_id(call, move.step)}"
        if not isinstance(move, Begin):
            # A run prompts only its own calls, as when newer mail has arrived.
            self._steps.prompt(call, move.step)
            if (await self._steps.calls.get(call.tenant, step_id(call, move.step))).needs_person:
                raise UnderWay(f"It waits for a person to decide on {about}.", _LOOK_AGAIN, for_person=True)
        elif not call.cancelled:
            await self._steps.begin(use.tenant, call, self.name, begun, move)
        raise UnderWay(f"It waits for {about}.", _LOOK_AGAIN)

    def _end(self, begun: Begun, started: Started, end: Outcome) -> Result:
        outcomes = [outcome for step in begun.flow.steps if (outcome := started.get(step.name))]
        carried: Json = {
            "label": begun.context.label & end.label,
            "mode": reduce(stricter, (it.mode for it in outcomes), begun.context.mode),
        }
        if end.error:
            raise Concluded(end.model_copy(update=carried | {"acts": self.effect is not Effect.READ}))
        # The last thing that a step has for the requester, such as a card, is the flow's to hand on.
        response = next((it.response for it in reversed(outcomes) if it.response), None)
        return Result(end.result, response=response, **carried)

    def _filled(self, tool: str, name: str, shape: Any, variables: Variables) -> Any:
        found = self._tools.get(model_name(tool))
        return found.filled(name, shape, variables) if found else fill(shape, variables)


def _described(step: Step) -> str:
    return f"{step.name}: {step.tool}" + (f", if {step.when}" if step.when else "")
