"""Runs any set of services in one process, behind one HTTP and one gRPC listener."""

import asyncio
import math
import socket
from collections.abc import AsyncIterator, Collection, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from dataclasses import dataclass
from importlib import import_module

import grpc
import uvicorn
from fastapi import FastAPI, Response
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection
from yarl import URL

from deskhand.bus.base import Bus
from deskhand.db import OUTAGES
from deskhand.errors import Conflict
from deskhand.rpc import open_server
from deskhand.runtime import Edge, Runtime, open_runtime
from deskhand.settings import Settings
from deskhand_cli.http_protocol import BoundedHttp

# Each comes after those that it calls, and so stops before them.
SERVICES = {
    "knowledge": "deskhand_knowledge",
    "tool-gateway": "deskhand_gateway",
    "orchestrator": "deskhand_orchestrator",
    "ingest": "deskhand_ingest",
    "scheduler": "deskhand_scheduler",
    "console": "deskhand_console",
}
_GRACE_SECONDS = 2
_READY_SECONDS = 2


@dataclass(frozen=True)
class Hosted:
    runtime: Runtime
    url: str
    grpc_address: str
    http: FastAPI


@asynccontextmanager
async def host(
    settings: Settings, services: Collection[str], bus: Bus, *, own_url_is_public: bool = False
) -> AsyncIterator[Hosted]:
    async with AsyncExitStack() as stack:
        listener = stack.enter_context(_listen(settings))
        server, grpc_port = open_server(settings)
        stack.push_async_callback(server.stop, None)
        url = URL.build(scheme="http", host=settings.reachable_host, port=listener.getsockname()[1])
        grpc_address = f"{url.host_subcomponent}:{grpc_port}"
        own = {
            "gateway_address": "tool-gateway" in services and grpc_address,
            "knowledge_address": "knowledge" in services and grpc_address,
            "orchestrator_address": "orchestrator" in services and grpc_address,
            "public_url": own_url_is_public and str(url),
        }
        unset = {key: value for key, value in own.items() if value and not getattr(settings, key)}
        settings = settings.model_copy(update={**unset, "http_port": url.port, "grpc_port": grpc_port})
        runtime = await stack.enter_async_context(open_runtime(settings, bus))
        stack.push_async_callback(server.stop, _GRACE_SECONDS)

        edge = Edge(FastAPI(openapi_url=None), server)
        for service, package in SERVICES.items():
            if service in services:
                await stack.enter_async_context(import_module(f"{package}.service").start(runtime, edge))
        probes = _Probes(runtime)
        await probes.add_to(edge)
        await server.start()
        # Services that share a process call each other over gRPC while they drain, so it must stay open.
        alone = len(services) == 1
        grace = settings.drain_seconds if alone else _GRACE_SECONDS
        await stack.enter_async_context(_serving(edge.http, listener, grace, server if alone else None))
        stack.push_async_callback(probes.withdraw)
        yield Hosted(runtime, str(url), grpc_address, edge.http)


def _listen(settings: Settings) -> socket.socket:
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        listener = socket.create_server((settings.host, settings.http_port), family=family, backlog=2048)
    except OSError as error:
        raise Conflict(f"Cannot serve HTTP on port {settings.http_port}: {error.strerror}") from None
    # Connections inherit it. Without it, asyncio's loop delays each response's body by 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


class _Probes:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._status = health.aio.HealthServicer()
        self._leaving = False

    async def add_to(self, edge: Edge) -> None:
        edge.http.add_api_route("/healthz", self._alive, include_in_schema=False)
        edge.http.add_api_route("/readyz", self._ready, include_in_schema=False)
        health_pb2_grpc.add_HealthServicer_to_server(self._status, edge.grpc)
        for name in edge.grpc_services:
            await self._status.set(name, health_pb2.HealthCheckResponse.SERVING)
        names = [*edge.grpc_services, health.SERVICE_NAME, reflection.SERVICE_NAME]
        reflection.enable_server_reflection(names, edge.grpc)

    async def withdraw(self) -> None:
        """Goes on serving until load balancers have had time to notice."""
        self._leaving = True
        await self._status.enter_graceful_shutdown()
        await asyncio.sleep(self._runtime.settings.linger_seconds)

    async def _alive(self) -> Response:
        return Response("ok")

    async def _ready(self) -> Response:
        if self._leaving:
            return Response("Draining.", 503)
        try:
            async with asyncio.timeout(_READY_SECONDS):  # The wait for a connection counts too.
                await self._runtime.database.pool.execute("SELECT")
        except (TimeoutError, *OUTAGES):
            return Response("The database is not reachable.", 503)
        return Response("ok")


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # The command decides when to stop.


@asynccontextmanager
async def _serving(
    app: FastAPI, listener: socket.socket, grace: float, rpcs: grpc.aio.Server | None
) -> AsyncIterator[None]:
    """At the end, requests under way get `grace` seconds, on both listeners at once."""
    config = uvicorn.Config(
        app,
        http=BoundedHttp,
        lifespan="off",
        ws="none",
        log_config=None,
        access_log=False,
        server_header=False,
    )
    config.timeout_graceful_shutdown = math.ceil(grace)
    server = _Server(config)
    serving = asyncio.create_task(server.serve([listener]))
    try:
        yield
    finally:
        server.should_exit = True
        if rpcs:
            await rpcs.stop(grace)
        await serving
