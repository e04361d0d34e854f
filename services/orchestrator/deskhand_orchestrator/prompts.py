"""The Prompts service: the model call of a prompt tool."""

from functools import partial

import orjson

from deskhand.errors import Invalid, Unavailable
from deskhand.models import Brief, Model, ModelRefused, ModelUnavailable, ToolSpec, UserMessage
from deskhand.models.observed import observed_reply
from deskhand.rpc import Rpc, unary
from deskhand.runtime import Runtime
from deskhand.v1 import prompts_pb2 as pb
from deskhand.v1.prompts_pb2_grpc import PromptsServicer
from deskhand_orchestrator import spend

_GIVE_RESULT = "give_result"
_USED = "SELECT tokens - tokens_before FROM orchestrator.runs WHERE id = $1"
_COUNT = "UPDATE orchestrator.runs SET tokens = tokens + $2 WHERE id = $1"


class Prompts(PromptsServicer):
    def __init__(self, runtime: Runtime, model: Model | None) -> None:
        self._runtime = runtime
        self._model = model

    @unary
    async def Ask(self, request: pb.AskPromptRequest, rpc: Rpc) -> pb.AskPromptResponse:
        self._runtime.credential.verify(rpc)
        if not self._model:
            raise Invalid("A prompt tool needs a model. Set DESKHAND_MODEL for the orchestrator.")
        database, tenant = self._runtime.database, await self._runtime.catalog.tenant(request.tenant)
        name, run_id = request.agent, request.run_id
        # An administrator's test of a tool has no agent.
        agent = tenant.config.agents.get(name)
        if agent and run_id and (await database.pool.fetchval(_USED, run_id) or 0) >= agent.budgets.tokens:
            raise Invalid(f"The run used its budget of {agent.budgets.tokens} tokens.")
        asked = _brief(request), [UserMessage(role="user", text=request.text)]
        ask = partial(observed_reply, self._model, *asked, agent=name, run_id=run_id)
        try:
            reply = await (spend.within_cap(database, tenant, name, asked, ask) if agent else ask())
        except ModelUnavailable as outage:
            raise Unavailable(str(outage), outage.retry_after) from None
        except ModelRefused as refusal:
            raise Invalid(str(refusal)) from None
        if run_id:
            await database.pool.execute(_COUNT, run_id, reply.input_tokens + reply.output_tokens)
        given = (it["arguments"] for it in reply.message["calls"] if it["name"] == _GIVE_RESULT)
        return pb.AskPromptResponse(answer=next(given, reply.message["text"]), truncated=reply.truncated)


def _brief(request: pb.AskPromptRequest) -> Brief:
    if not request.schema_json:
        return Brief(request.instructions, [])
    schema = orjson.loads(request.schema_json)
    tool = ToolSpec(name=_GIVE_RESULT, description="Give your answer.", parameters=schema)
    return Brief(f"{request.instructions}\n\nAnswer by calling {_GIVE_RESULT}, once.", [tool])
