"""Calls that a service makes with its token."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress

import orjson

from deskhand.catalog.config.fields import Effect
from deskhand.catalog.requesters import agent_of, mailbox_of, mark_of, requester_of
from deskhand.catalog.tokens import Token
from deskhand.errors import Conflict, Invalid
from deskhand.ids import derived_id, new_id
from deskhand.runtime import Runtime
from deskhand.telemetry import traceparent
from deskhand.v1.gateway_pb2 import CheckRequest, InvokeRequest
from deskhand_gateway.calls import sessions
from deskhand_gateway.calls.call import Call, Request
from deskhand_gateway.calls.states import ENDED
from deskhand_gateway.calls.store import CallStore, Overtaken
from deskhand_gateway.calls.worker import Worker
from deskhand_gateway.policy import pipeline
from deskhand_gateway.policy.case import Case

_LONGEST_NAME = 200
_SLOWEST_POLL_SECONDS = 1


class DirectCalls:
    def __init__(self, runtime: Runtime, store: CallStore, worker: Worker) -> None:
        self._runtime = runtime
        self._store = store
        self._worker = worker

    async def check(self, token: Token, asked: CheckRequest) -> Case:
        case = await self._worker.case(await self._new_call(token, asked, new_id(), dry_run=False))
        await pipeline.judge(case, for_real=False)
        return case

    async def start(self, token: Token, asked: InvokeRequest) -> Call:
        """Takes the call as far as it goes now. If its key has been used, that call is the answer."""
        key = asked.idempotency_key
        call_id = call_id_of(token, key) if key else new_id()
        call = await self._new_call(token, asked, call_id, dry_run=asked.dry_run)
        if not (key or asked.dry_run):
            tool = (await self._worker.case(call)).found
            if tool and tool.effect is not Effect.READ:
                raise Invalid(f"{tool.name} changes something, so it needs an idempotency_key.")
        async with self._worker.claims.hold(call_id):
            if not (key and await self._store.exists(call_id)):
                with suppress(Overtaken):
                    return await self._worker.drive(call)
            earlier = await self._store.get(token.tenant, call_id)
        if _essence(earlier) != _essence(call):
            raise Conflict("This idempotency_key was used for a different call.")
        return earlier

    async def changes(self, call: Call) -> AsyncIterator[Call]:
        """The call, and again at each change until it has ended."""
        yield call
        pause = 0.02
        while call.state not in ENDED:
            await asyncio.sleep(pause := min(pause * 1.5, _SLOWEST_POLL_SECONDS))
            if (latest := await self._store.get(call.tenant, call.id)).version != call.version:
                yield (call := latest)
                pause = 0.02

    async def settled(self, call: Call) -> Call:
        """Once it has ended, or waits for a person."""
        if call.state not in ENDED:
            async for call in self.changes(call):  # noqa: B020
                if call.needs_person:
                    break
        return call

    async def _new_call(
        self, token: Token, asked: CheckRequest | InvokeRequest, call_id: str, *, dry_run: bool
    ) -> Call:
        token.require("invoke")
        if len(asked.tool) > _LONGEST_NAME:
            raise Invalid(f"A tool's name has {_LONGEST_NAME} characters at most.")
        tenant = await self._runtime.catalog.tenant(token.tenant)
        agent = agent_of(tenant, token, asked.agent)
        session_id = derived_id(token.tenant, token.name, "session", asked.session)
        requester = await requester_of(self._runtime.directory, tenant, token)
        mailbox = mailbox_of(tenant, token, agent, asked.mailbox)
        request = Request(
            tool=asked.tool,
            arguments=asked.arguments_json,
            agent=agent,
            context=await sessions.context_of(
                self._runtime.database, session_id, requester, mailbox, mark_of(tenant, token)
            ),
            caller=token.name,
            dry_run=dry_run,
        )
        return Call(call_id, tenant.name, session_id, request, traceparent())


def call_id_of(token: Token, idempotency_key: str) -> str:
    return derived_id(token.tenant, token.name, "call", idempotency_key)


def _essence(call: Call) -> tuple[object, ...]:
    request = call.request
    try:
        arguments = orjson.loads(request.arguments or "{}")
    except orjson.JSONDecodeError:
        arguments = request.arguments
    context = request.context
    return request.tool, arguments, request.agent, context.mailbox, context.requester.address, request.dry_run
