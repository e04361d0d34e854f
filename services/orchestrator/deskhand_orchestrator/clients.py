"""The calls that wait for the client which started a run, and its answers."""

import jsonschema_rs
import orjson

from deskhand.agenda import Start
from deskhand.catalog.requesters import mark_of
from deskhand.catalog.tenant import Tenant
from deskhand.catalog.tokens import Token
from deskhand.client_calls import Answer, Asked, ClientCalls
from deskhand.errors import Conflict, Invalid, NotFound
from deskhand.ids import parse_id
from deskhand.v1 import runs_pb2 as pb
from deskhand.values import deeper_than, to_json

_LONGEST_RESULT, _LONGEST_ERROR = 100_000, 2000
_DEEPEST_RESULT = 32
_ERRORS_NAMED = 5


def is_client(tenant: Tenant, token: Token, start: Start | None) -> bool:
    """All who sign in share a token's name, so the person must be the same too."""
    if not (start and start.client_tools and start.caller == token.name):
        return False
    same_person = not token.subject or token.subject == start.context.requester.address
    return same_person and start.context.token == mark_of(tenant, token)


async def waiting(calls: ClientCalls, run_id: str) -> list[pb.ClientCall]:
    messages = []
    for row in await calls.show(run_id):
        asked = Asked.model_validate(row["asked"])
        message = pb.ClientCall(
            id=row["id"],
            tool=asked.tool,
            arguments_json=to_json(asked.arguments).decode(),
            output_schema_json=to_json(asked.output_schema).decode(),
        )
        message.expires_at.FromDatetime(row["expires_at"])
        messages.append(message)
    return messages


async def submit(calls: ClientCalls, run_id: str, request: pb.AnswerClientCallRequest) -> str:
    """Names the gateway's call, which is to be woken. Giving the same answer again is no error."""
    if not (row := await calls.find(run_id, parse_id(request.call_id, "call"))):
        raise NotFound(f"The run has no client call {request.call_id}.")
    answer = _answer(request, Asked.model_validate(row["asked"]))
    if (standing := await calls.answer(run_id, row["id"], answer)) != answer:
        raise Conflict("The call has another answer already." if standing else "The call no longer waits.")
    return str(row["call_id"])


def _answer(request: pb.AnswerClientCallRequest, asked: Asked) -> Answer:
    text, error = request.result_json.removeprefix("\ufeff").strip(), request.error.strip()
    if bool(text) == bool(error):
        raise Invalid("Give either a result or an error.")
    if len(text) > _LONGEST_RESULT:
        raise Invalid(f"result: it has {_LONGEST_RESULT:,} characters at most")
    if error:
        return Answer(error=error[:_LONGEST_ERROR])
    try:
        result = orjson.loads(text)
    except orjson.JSONDecodeError as fault:
        raise Invalid(f"result: it is not JSON: {fault}") from None
    if deeper_than(_DEEPEST_RESULT, result):
        raise Invalid(f"result: it nests more than {_DEEPEST_RESULT} deep")
    validator = jsonschema_rs.validator_for(asked.output_schema, validate_formats=True, mask="the value")
    if faults := list(validator.iter_errors(result))[:_ERRORS_NAMED]:
        named = (f"{'.'.join(map(str, ('result', *it.instance_path)))}: {it.message}" for it in faults)
        raise Invalid("; ".join(named))
    return Answer(result=result)
