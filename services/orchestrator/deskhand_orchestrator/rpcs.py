"""The Runs service."""

import asyncio
import time

from deskhand import agenda
from deskhand.agenda import Start
from deskhand.catalog.requesters import requester_of
from deskhand.catalog.tokens import Token
from deskhand.client_calls import ClientCalls
from deskhand.errors import Conflict, Invalid, NotFound
from deskhand.flow.labels import Label
from deskhand.ids import derived_id, new_id, parse_id
from deskhand.progress import Progress, progress_of
from deskhand.rpc import Rpc, header, unary
from deskhand.runtime import Runtime
from deskhand.v1 import runs_pb2 as pb
from deskhand.v1.runs_pb2_grpc import RunsServicer
from deskhand_orchestrator import clients, questions
from deskhand_orchestrator.control import Control
from deskhand_orchestrator.requests import start_for
from deskhand_orchestrator.threads import Threads

_LONGEST_WAIT = 300


class Runs(RunsServicer):
    def __init__(self, runtime: Runtime, threads: Threads, control: Control) -> None:
        self._runtime = runtime
        self._threads = threads
        self._control = control
        self._client_calls = ClientCalls(runtime.database)

    @unary
    async def StartRun(self, request: pb.StartRunRequest, rpc: Rpc) -> pb.RunStatus:
        token, runtime = await self._token(rpc), self._runtime
        deadline = _deadline(request.wait_seconds)
        start = await start_for(runtime.directory, await runtime.catalog.tenant(token.tenant), token, request)
        key = request.idempotency_key
        start_id = derived_id(token.tenant, token.name, "run", key) if key else new_id()
        async with runtime.database.transaction() as connection:
            row = await agenda.add(connection, token.tenant, start_id, start, runtime.lease)
        if _essence(Start.model_validate(row["content"])) != _essence(start):
            raise Conflict("This idempotency_key was used for a different run.")
        await self._threads.admit_start(token.tenant, row["run_id"])
        agenda.announce(runtime.bus, row)
        return await self._status(token, row["run_id"], deadline)

    @unary
    async def GetRun(self, request: pb.GetRunRequest, rpc: Rpc) -> pb.RunStatus:
        token = await self._token(rpc)
        return await self._status(token, await self._own(token, request.id), _deadline(request.wait_seconds))

    @unary
    async def CancelRun(self, request: pb.CancelRunRequest, rpc: Rpc) -> pb.RunStatus:
        token = await self._token(rpc)
        run_id = await self._own(token, request.id)
        await self._control.cancel(token.tenant, run_id, f"Cancelled by {token.subject or token.name}.")
        return await self._status(token, run_id)

    @unary
    async def RetryRun(self, request: pb.RetryRunRequest, rpc: Rpc) -> pb.RunStatus:
        token = await self._token(rpc)
        run_id = await self._own(token, request.id)
        await self._control.retry(token.tenant, run_id)
        return await self._status(token, run_id)

    @unary
    async def AnswerClientCall(self, request: pb.AnswerClientCallRequest, rpc: Rpc) -> pb.RunStatus:
        token, deadline = await self._token(rpc), _deadline(request.wait_seconds)
        run_id = await self._own(token, request.run_id)
        if not await self._is_client(token, run_id):
            raise NotFound("The run has no call for this token. Only the client that started it may answer.")
        call_id = await clients.submit(self._client_calls, run_id, request)
        self._threads.request(token.tenant, run_id, [call_id])
        return await self._status(token, run_id, deadline)

    async def _is_client(self, token: Token, run_id: str) -> bool:
        tenant = await self._runtime.catalog.tenant(token.tenant)
        return clients.is_client(tenant, token, await agenda.start_of(self._runtime.database, run_id))

    async def _token(self, rpc: Rpc) -> Token:
        return await self._runtime.catalog.authenticate(header(rpc, "authorization"))

    async def _own(self, token: Token, text: str) -> str:
        token.require("invoke", "admin")
        await self._progress(token, run_id := parse_id(text, "run"))
        if not token.admin:
            start = await agenda.start_of(self._runtime.database, run_id)
            if not (start and start.caller == token.name and start.agent in token.agents):
                raise NotFound(f"There is no run {run_id}.")
        return run_id

    async def _progress(self, token: Token, run_id: str) -> Progress:
        if progress := await progress_of(self._runtime.database, token.tenant, run_id):
            return progress
        raise NotFound(f"There is no run {run_id}.")

    async def _status(self, token: Token, run_id: str, deadline: float = 0) -> pb.RunStatus:
        pause, is_client = 0.02, await self._is_client(token, run_id)
        while True:
            run = await self._progress(token, run_id)
            calls = await clients.waiting(self._client_calls, run_id) if is_client and not run.ended else []
            asked, quoted = (
                ([], Label()) if run.ended else await questions.waiting(self._runtime.database, run_id)
            )
            if run.ended or calls or asked or time.monotonic() >= deadline:
                break
            pause = min(pause * 1.5, 0.5)
            await asyncio.sleep(pause)
        status = pb.RunStatus(id=run_id, agent=run.agent, state=run.state, client_calls=calls)
        status.shadow = bool(run.context and run.context.mode == "shadow")
        if run.context and not token.admin:
            tenant = await self._runtime.catalog.tenant(token.tenant)
            reader = await requester_of(self._runtime.directory, tenant, token)
            status.withheld = bool((run.context.label & quoted).barring(reader.keys))
        if not status.withheld:
            status.answer, status.note = (run.note, "") if run.state == "completed" else ("", run.note)
            status.questions.extend(asked)
            if run.state == "completed":
                status.card_json = await questions.last_card(self._runtime.database, run_id, run.note)
        return status


def _deadline(seconds: float) -> float:
    if not 0 <= seconds <= _LONGEST_WAIT:
        raise Invalid(f"wait_seconds: give 0 to {_LONGEST_WAIT}")
    return time.monotonic() + seconds


def _essence(start: Start) -> tuple[object, ...]:
    context = start.context
    return (
        start.agent,
        start.text,
        start.thread,
        context.mailbox,
        context.requester.address,
        context.mode,
        start.client_tools,
    )
