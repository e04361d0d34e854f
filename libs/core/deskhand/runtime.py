"""What a process builds once and hands to each service that it hosts."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from datetime import timedelta

import aiohttp
import grpc
from fastapi import FastAPI

from deskhand.bus.base import Bus
from deskhand.bus.consumer import Consumer
from deskhand.catalog.cache import Catalog
from deskhand.catalog.store import CatalogStore
from deskhand.db import Database, open_database
from deskhand.db.migrate import require_migrated
from deskhand.graph.directory import Directory
from deskhand.graph.transport import Graph
from deskhand.keyring import Keyring
from deskhand.rpc import ServiceCredential, open_channel
from deskhand.settings import Settings, required


@dataclass(frozen=True)
class Edge:
    """The process's two listeners. A service adds its routes and RPCs before they start."""

    http: FastAPI
    grpc: grpc.aio.Server
    # The full names of the gRPC services added, for health and reflection.
    grpc_services: list[str] = field(default_factory=list)


class Runtime:
    def __init__(self, settings: Settings, database: Database, bus: Bus, http: aiohttp.ClientSession) -> None:
        self.settings = settings
        self.database = database
        self.bus = bus
        self.http = http
        self.keyring = Keyring(required(settings.secret_keys, "secret_keys"))
        self.credential = ServiceCredential(self.keyring)
        self.catalog = Catalog(CatalogStore(database, self.keyring), settings.requests_per_second)
        self.graph = Graph(settings, http, database)
        self.directory = Directory(self.graph)
        self.lease = timedelta(seconds=settings.lease_seconds)

    def consumer(self, group: str) -> Consumer:
        return Consumer(group, self.bus, self.database, self.settings)

    def gateway_channel(self) -> grpc.aio.Channel:
        return open_channel(self.settings, required(self.settings.gateway_address, "gateway_address"))

    def knowledge_channel(self) -> grpc.aio.Channel:
        return open_channel(self.settings, required(self.settings.knowledge_address, "knowledge_address"))


@asynccontextmanager
async def open_runtime(settings: Settings, bus: Bus) -> AsyncIterator[Runtime]:
    async with AsyncExitStack() as stack:
        url = required(settings.database_url, "database_url")
        database = await stack.enter_async_context(open_database(url, settings.database_connections))
        await require_migrated(database)
        session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0), cookie_jar=aiohttp.DummyCookieJar()
        )
        runtime = Runtime(settings, database, bus, await stack.enter_async_context(session))
        stack.push_async_callback(runtime.graph.close)
        yield runtime
