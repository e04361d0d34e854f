from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial

from deskhand import agenda
from deskhand.bus.sweeper import Backlog, sweep
from deskhand.bus.topics import MAIL_RECEIVED, RUN_READY, RUN_REQUESTED, TOOL_FINISHED
from deskhand.errors import Invalid
from deskhand.models import open_model
from deskhand.runtime import Edge, Runtime
from deskhand.tasks import background, every
from deskhand.v1 import prompts_pb2, prompts_pb2_grpc, runs_pb2, runs_pb2_grpc
from deskhand.v1.events_pb2 import MailReceived, RunReady, ToolFinished
from deskhand_orchestrator.briefs import Briefs
from deskhand_orchestrator.control import Control
from deskhand_orchestrator.loop import Loop
from deskhand_orchestrator.prompts import Prompts
from deskhand_orchestrator.rpcs import Runs
from deskhand_orchestrator.store import RunStore
from deskhand_orchestrator.threads import Threads

_RESUME_SECONDS = 0.5


@asynccontextmanager
async def start(runtime: Runtime, edge: Edge) -> AsyncIterator[None]:
    tenants = (await runtime.catalog.tenants()).values()
    needed = any(not agent.classic for tenant in tenants for agent in tenant.config.agents.values())
    try:
        model = open_model(runtime.settings, runtime.http) if runtime.settings.model or needed else None
    except ValueError as error:
        raise Invalid(str(error)) from None
    async with runtime.gateway_channel() as gateway:
        threads = Threads(runtime.database, runtime.bus, runtime.lease)
        loop = Loop(runtime, model, Briefs(runtime, gateway), threads)
        control = Control(runtime, threads)
        runs_pb2_grpc.add_RunsServicer_to_server(Runs(runtime, threads, control), edge.grpc)
        edge.grpc_services.append(runs_pb2.DESCRIPTOR.services_by_name["Runs"].full_name)
        prompts_pb2_grpc.add_PromptsServicer_to_server(Prompts(runtime, model), edge.grpc)
        edge.grpc_services.append(prompts_pb2.DESCRIPTOR.services_by_name["Prompts"].full_name)

        async def take_start(event: RunReady) -> None:
            await threads.admit_start(event.tenant, event.run_id)
            await loop.advance(event.tenant, event.run_id)

        async def take_outcome(event: ToolFinished) -> None:
            await loop.advance(event.tenant, event.run_id)

        async def look_again(event: RunReady) -> None:
            if not await loop.advance(event.tenant, event.run_id, overdue=True):
                await control.end_calls(event.tenant, event.run_id)

        async def take_mail(event: MailReceived) -> None:
            await threads.admit(event.tenant, event.mail_id)
            await loop.advance(event.tenant, event.mail_id)

        consumer = runtime.consumer("orchestrator")
        consumer.on(MAIL_RECEIVED, take_mail)
        consumer.on(TOOL_FINISHED, take_outcome)
        consumer.on(RUN_REQUESTED, take_start)
        consumer.on(RUN_READY, look_again)
        backlog = Backlog(
            "orchestrator.runs",
            "tenant, id, trace",
            lambda row: threads.wake(row["tenant"], row["id"], row["trace"]),
            loop.claims,
        )
        unstarted = Backlog(
            "agenda.starts",
            "tenant, run_id, trace",
            partial(agenda.announce, runtime.bus),
            handed_over="(SELECT true FROM orchestrator.runs WHERE id = swept.run_id)",
        )
        jobs = (
            sweep(runtime.database, backlog, runtime.lease),
            sweep(runtime.database, unstarted, runtime.lease),
            every(_RESUME_SECONDS, RunStore(runtime.database, runtime.lease).release_resumed),
        )
        async with background(*jobs), consumer.running():
            yield
