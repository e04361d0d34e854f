"""Sets Deskhand up on the benchmark's servers."""

import asyncio
import json
import os
import secrets
import sys
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from unittest.mock import patch

from bench import workload
from bench.contender import BenchError, Servers
from deskhand.bus.base import Bus
from deskhand.bus.kafka import open_kafka
from deskhand.bus.memory import MemoryBus
from deskhand.catalog.config import Config
from deskhand.db import open_database
from deskhand.db.migrate import migrate
from deskhand.runtime import Runtime, open_runtime
from deskhand.settings import Settings
from deskhand_cli.local.tether import Tethered
from deskhand_gateway import setup

TENANT, AGENT = "bench", "support"


def configuration(stub_url: str) -> Config:
    tools = {}
    for tool in (each["function"] for each in workload.TOOLS):
        name, reads = tool["name"], tool["name"] in ("search", "read_thread")
        http = {
            "description": tool["description"],
            "parameters": tool["parameters"],
            "url": f"{stub_url}/tools/{name}",
            "effect": "read" if reads else "outward",
            "allow_private_address": True,
        }
        # Otherwise a write that follows outside mail waits for a person.
        tools[name] = {"http": http, "approval": "auto"}
    agent = {"instructions": workload.INSTRUCTIONS, "tools": list(tools)}
    return Config.model_validate({"tenant": TENANT, "tools": tools, "agents": {AGENT: agent}})


@asynccontextmanager
async def installed(servers: Servers) -> AsyncIterator[Runtime]:
    """Its settings are in the environment meanwhile, for the services."""
    variables = {
        "DESKHAND_DATABASE_URL": servers.database_url,
        "DESKHAND_KAFKA_BOOTSTRAP": servers.kafka_bootstrap or "",
        "DESKHAND_SECRET_KEYS": secrets.token_urlsafe(32),
        "DESKHAND_MODEL": f"openai:{workload.MODEL}",
        "DESKHAND_MODEL_URL": f"{servers.stub_url}/v1",
        "DESKHAND_HTTP_PORT": "0",
        "DESKHAND_GRPC_PORT": "0",
        "OTEL_EXPORTER_OTLP_ENDPOINT": servers.stub_url,
    }
    async with open_database(servers.database_url) as database:
        await migrate(database)
    async with AsyncExitStack() as stack:
        stack.enter_context(patch.dict(os.environ, variables))
        settings = Settings()
        bus: Bus = (
            await stack.enter_async_context(open_kafka(settings)) if servers.kafka_bootstrap else MemoryBus()
        )
        runtime = await stack.enter_async_context(open_runtime(settings, bus))
        await setup.apply(runtime, configuration(servers.stub_url))
        yield runtime


@asynccontextmanager
async def serving(service: str, log_file: Path) -> AsyncIterator[dict[str, str]]:
    """Yields its `url`, its `grpc` address and its `pid`."""
    with log_file.open("ab") as log:
        process = Tethered([Path(sys.executable).with_name("deskhand"), "serve", service], log)
    try:
        while not (ready := [line for line in process.output().splitlines() if '"Ready"' in line]):
            if process.exit_code is not None:
                raise BenchError(f"{service} did not start:\n{process.output()}")
            await asyncio.sleep(0.05)
        yield json.loads(ready[0]) | {"pid": str(process.pid)}
    finally:
        await asyncio.to_thread(process.stop)  # While it drains, it may need what this process serves.
