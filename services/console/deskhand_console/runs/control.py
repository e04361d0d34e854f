"""Starting, cancelling and retrying runs. The orchestrator decides, and is given the caller's own token."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from functools import cache
from typing import TYPE_CHECKING, Annotated

from fastapi import APIRouter, Query
from google.protobuf.message import Message
from pydantic_core import to_json

from deskhand.rpc import open_channel
from deskhand.settings import Settings, required
from deskhand.v1 import runs_pb2 as pb
from deskhand.v1.runs_pb2_grpc import RunsStub
from deskhand_console.api.callers import Caller, Forwarded
from deskhand_console.api.remote import Remote, view
from deskhand_console.runs.schemas import LONGEST_WAIT, ClientAnswer, NewRun, RunStatus

if TYPE_CHECKING:
    from deskhand.v1.runs_pb2_grpc import RunsAsyncStub

_remote = Remote("orchestrator")


class Control:
    def __init__(self, rpcs: Callable[[], "RunsAsyncStub"]) -> None:
        self.rpcs = rpcs

    async def start(self, caller: Caller, run: NewRun) -> RunStatus:
        return await _ask(self.rpcs().StartRun, pb.StartRunRequest(**run.model_dump()), caller)

    async def status(self, caller: Caller, run_id: str, wait_seconds: float = 0) -> RunStatus:
        return await _ask(self.rpcs().GetRun, pb.GetRunRequest(id=run_id, wait_seconds=wait_seconds), caller)

    async def cancel(self, caller: Caller, run_id: str) -> RunStatus:
        return await _ask(self.rpcs().CancelRun, pb.CancelRunRequest(id=run_id), caller)

    async def retry(self, caller: Caller, run_id: str) -> RunStatus:
        return await _ask(self.rpcs().RetryRun, pb.RetryRunRequest(id=run_id), caller)


@asynccontextmanager
async def open_control(settings: Settings) -> AsyncIterator[Control]:
    async with AsyncExitStack() as closing:

        @cache
        def rpcs() -> "RunsAsyncStub":
            """Opened at first use: a console that only shows runs needs no orchestrator."""
            channel = open_channel(settings, required(settings.orchestrator_address, "orchestrator_address"))
            closing.push_async_callback(channel.close, None)
            return RunsStub(channel)

        yield Control(rpcs)


def router(control: Control) -> APIRouter:
    routes, rpcs = APIRouter(tags=["runs"]), control.rpcs

    @routes.post("/runs")
    async def start_run(caller: Forwarded, body: NewRun) -> RunStatus:
        """Scope invoke or admin. A task, or with `conversation` a chat turn."""
        return await control.start(caller, body)

    @routes.get("/runs/{id}/status")
    async def get_run_status(
        caller: Forwarded, id: str, wait_seconds: Annotated[float, Query(ge=0, le=LONGEST_WAIT)] = 0
    ) -> RunStatus:
        """Scope admin, or the token that started the run."""
        return await control.status(caller, id, wait_seconds)

    @routes.post("/runs/{id}/cancel")
    async def cancel_run(caller: Forwarded, id: str) -> RunStatus:
        """Scope admin, or the token that started the run. Its waiting calls and its reminders end too."""
        return await control.cancel(caller, id)

    @routes.post("/runs/{id}/retry")
    async def retry_run(caller: Forwarded, id: str) -> RunStatus:
        """Scope admin, or the token that started the run. It goes on from where it stopped."""
        return await control.retry(caller, id)

    @routes.post("/runs/{id}/client-calls/{call_id}")
    async def answer_client_call(caller: Forwarded, id: str, call_id: str, body: ClientAnswer) -> RunStatus:
        """Only for the token that started the run. The same answer may be given again."""
        request = pb.AnswerClientCallRequest(
            run_id=id,
            call_id=call_id,
            result_json="" if body.result is None else to_json(body.result).decode(),
            error=body.error,
            wait_seconds=body.wait_seconds,
        )
        return await _ask(rpcs().AnswerClientCall, request, caller)

    return routes


async def _ask(method: Callable[..., Awaitable[Message]], request: Message, caller: Caller) -> RunStatus:
    return view(RunStatus, await _remote(method, request, caller.metadata(), LONGEST_WAIT + 30))
