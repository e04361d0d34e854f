"""Plays the people whom a scenario's calls wait for."""

import secrets
from collections.abc import Sequence

import grpc
import orjson

from deskhand.catalog.tenant import Tenant
from deskhand.catalog.tokens import Token
from deskhand.db import Row
from deskhand.runtime import Runtime
from deskhand.v1 import gateway_pb2 as pb
from deskhand.v1.gateway_pb2_grpc import GatewayStub
from deskhand.v1.people_pb2 import AnswerRequest
from deskhand.v1.people_pb2_grpc import PeopleStub
from deskhand_cli.rehearsal.judge import is_tool
from deskhand_cli.rehearsal.matching import all_hold
from deskhand_cli.rehearsal.record import Called
from deskhand_cli.rehearsal.scenario import Decision

_OPEN = """
SELECT subject, kind, asked FROM gateway.requests WHERE tenant = $1 AND state = 'open' ORDER BY created_at
"""


async def credentials(runtime: Runtime, token: Token) -> list[tuple[str, str]]:
    secret = await runtime.catalog.store.create_token(token)
    await runtime.catalog.refresh()
    return [("authorization", f"Bearer {secret}")]


class People:
    def __init__(self, runtime: Runtime, channel: grpc.aio.Channel, tenant: Tenant) -> None:
        self._runtime, self._tenant = runtime, tenant
        self._gateway, self._people = GatewayStub(channel), PeopleStub(channel)

    async def decide_one(self, decisions: Sequence[Decision], calls: Sequence[Called]) -> Decision | None:
        """Takes the first decision that a waiting call needs. Raises AioRpcError if that is refused."""
        by_id = {call.id: call for call in calls}
        for request in await self._runtime.database.pool.fetch(_OPEN, self._tenant.name):
            for decision in decisions if (call := by_id.get(request["subject"])) else ():
                assert call
                if _suits(decision, request["kind"], call):
                    await self._decide(decision, request, call)
                    return decision
        return None

    async def _decide(self, decision: Decision, request: Row, call: Called) -> None:
        approvers = self._tenant.config.agents[call.agent].approvers
        person = (*(request["asked"] if decision.answer else approvers), "approver@scenario.invalid")[0]
        token = Token(
            tenant=self._tenant.name, name=secrets.token_hex(8), scopes=("approve",), subject=person
        )
        metadata = await credentials(self._runtime, token)
        values = orjson.dumps(decision.values).decode()
        if decision.answer:
            answer = AnswerRequest(id=call.id, text=decision.answer, share=decision.share)
            await self._people.Answer(answer, metadata=metadata)
        elif decision.approve:
            edits = values if decision.values else ""
            await self._gateway.Confirm(pb.ConfirmRequest(id=call.id, edits_json=edits), metadata=metadata)
        elif decision.submit:
            await self._gateway.Submit(pb.SubmitRequest(id=call.id, values_json=values), metadata=metadata)
        else:
            await self._gateway.Reject(
                pb.RejectRequest(id=call.id, comment=decision.comment), metadata=metadata
            )


def _suits(decision: Decision, kind: str, call: Called) -> bool:
    by_kind = {
        "approval": decision.approve or decision.reject,
        "form": decision.submit or decision.reject,
        "question": decision.answer and call.tool,
    }
    return is_tool(by_kind.get(kind) or "", call) and all_hold(decision.arguments, call.arguments)
