from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from starlette.routing import Route

from deskhand.bus.sweeper import Backlog, sweep
from deskhand.bus.topics import AUTHORIZATION_TIMER, TOOL_REQUESTED
from deskhand.db import Row
from deskhand.privacy import retention
from deskhand.runtime import Edge, Runtime
from deskhand.tasks import background, every
from deskhand.v1 import gateway_pb2, gateway_pb2_grpc
from deskhand.v1.events_pb2 import TimerFired, ToolRequested
from deskhand_gateway import authorizations
from deskhand_gateway.audit import service as audit
from deskhand_gateway.audit.sealer import seal
from deskhand_gateway.calls import sessions
from deskhand_gateway.calls.store import RENEW_LEASE, RUN_WILL_NOTICE, CallStore
from deskhand_gateway.calls.worker import Worker
from deskhand_gateway.mcp_server import endpoint
from deskhand_gateway.people import service as people
from deskhand_gateway.policy import halts, limits
from deskhand_gateway.rpc.gateway import Gateway
from deskhand_gateway.rpc.listing import Offers
from deskhand_gateway.tools.flows.steps import FLOW_HAS_NOTICED
from deskhand_gateway.tools.toolbox import open_toolbox
from deskhand_gateway.workshop import service as workshop
from deskhand_gateway.zones import Zones

_SEAL_SECONDS = 2
_TIDY_SECONDS = 3600
_LIFTED_SECONDS = 0.5


@asynccontextmanager
async def start(runtime: Runtime, edge: Edge) -> AsyncIterator[None]:
    def announce(row: Row) -> None:
        event = ToolRequested(tenant=row["tenant"], call_id=row["id"], run_id=row["run_id"])
        runtime.bus.publish(TOOL_REQUESTED, event, row["trace"])

    async def seal_audit() -> bool:
        return await seal(runtime)

    zones = Zones(runtime)

    async def check_microsoft(event: TimerFired) -> None:
        await authorizations.recheck(runtime, event)
        if tenant := (await runtime.catalog.tenants()).get(event.tenant):
            await zones.follow(tenant)

    async def wake_stopped() -> None:
        await halts.wake_lifted(runtime.database)

    async def tidy() -> None:
        await limits.forget_expired(runtime.database)
        await sessions.forget_idle(runtime.database)
        await retention.enforce(runtime)

    async with open_toolbox(runtime) as toolbox:
        store = CallStore(runtime.database, runtime.lease)
        worker = Worker(runtime, store, toolbox)
        gateway = Gateway(runtime, toolbox, store, worker)
        gateway_pb2_grpc.add_GatewayServicer_to_server(gateway, edge.grpc)
        gateway_pb2_grpc.add_ToolboxServicer_to_server(Offers(runtime, toolbox), edge.grpc)
        edge.grpc_services.extend(it.full_name for it in gateway_pb2.DESCRIPTOR.services_by_name.values())
        audit.attach(runtime, edge, toolbox)

        mcp = endpoint.Endpoint(runtime, gateway)
        edge.http.router.routes.append(Route(endpoint.PATH, mcp))

        consumer = runtime.consumer("tool-gateway")
        consumer.on(TOOL_REQUESTED, worker.on_requested)
        consumer.on(AUTHORIZATION_TIMER, check_microsoft)
        backlog = Backlog(
            "gateway.calls",
            "tenant, id, run_id, trace",
            announce,
            worker.claims,
            RENEW_LEASE,
            f"{RUN_WILL_NOTICE} AND {FLOW_HAS_NOTICED}",
        )
        jobs = (
            mcp.serve(),
            sweep(runtime.database, backlog, runtime.lease),
            every(_SEAL_SECONDS, seal_audit),
            every(_TIDY_SECONDS, tidy),
            workshop.attach(edge, toolbox, store, worker),
            every(_LIFTED_SECONDS, wake_stopped),
            *people.attach(runtime, edge, consumer, store, worker),
        )
        async with background(*jobs), consumer.running():
            try:
                yield
            finally:
                await gateway.drain()
