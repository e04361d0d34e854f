"""Authenticated, audited tool calls, through one gateway replica for each core."""

import itertools
import os
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

import aiohttp
import orjson

from bench import workload
from bench.contender import Run, Servers
from bench.product.install import AGENT, TENANT, installed, serving
from deskhand.catalog.tokens import Token
from deskhand.rpc import open_channel
from deskhand.settings import Settings
from deskhand.v1 import gateway_pb2 as pb
from deskhand.v1.gateway_pb2_grpc import GatewayStub

_PROTOCOL = "2026-07-28"
MCP_META = {
    "io.modelcontextprotocol/protocolVersion": _PROTOCOL,
    "io.modelcontextprotocol/clientCapabilities": {},
}
MCP_HEADERS = {
    "Content-Type": "application/json",
    "Accept": "application/json, text/event-stream",
    "MCP-Protocol-Version": _PROTOCOL,
}


@asynccontextmanager
async def _gateways(servers: Servers) -> AsyncIterator[tuple[list[dict[str, str]], str]]:
    """The replicas, and the value of an Authorization header."""
    async with AsyncExitStack() as stack:
        runtime = await stack.enter_async_context(installed(servers))
        token = Token(tenant=TENANT, name="bench", scopes=("invoke",), agents=(AGENT,))
        logs = [Path(servers.folder, f"gateway-{number}.log") for number in range(os.cpu_count() or 1)]
        replicas = [await stack.enter_async_context(serving("tool-gateway", log)) for log in logs]
        yield replicas, f"Bearer {await runtime.catalog.store.create_token(token)}"


@asynccontextmanager
async def over_grpc(servers: Servers) -> AsyncIterator[Run]:
    request = pb.InvokeRequest(tool="search", arguments_json=orjson.dumps(workload.SEARCH).decode())
    async with (
        _gateways(servers) as (replicas, bearer),
        open_channel(Settings(), _target(replicas)) as channel,
    ):
        gateway = GatewayStub(channel)

        async def run() -> str:
            call = await gateway.Invoke(request, metadata=(("authorization", bearer),))
            return workload.FINAL_ANSWER if "results" in orjson.loads(call.result_json) else str(call.error)

        yield run


@asynccontextmanager
async def over_rest(servers: Servers) -> AsyncIterator[Run]:
    body = orjson.dumps({"tool": "search", "arguments": workload.SEARCH})
    async with _gateways(servers) as (replicas, bearer):
        os.environ["DESKHAND_GATEWAY_ADDRESS"] = _target(replicas)
        # These calls reach neither.
        os.environ |= dict.fromkeys(
            ("DESKHAND_ORCHESTRATOR_ADDRESS", "DESKHAND_KNOWLEDGE_ADDRESS"), "127.0.0.1:1"
        )
        async with (
            serving("console", Path(servers.folder, "console.log")) as console,
            _client({"Authorization": bearer}) as http,
        ):

            async def run() -> str:
                async with http.post(f"{console['url']}/api/v1/tool-calls", data=body) as response:
                    call = orjson.loads(await response.read())
                return workload.FINAL_ANSWER if "results" in call.get("result", ()) else str(call)

            yield run


def _target(replicas: list[dict[str, str]]) -> str:
    return "ipv4:" + ",".join(it["grpc"] for it in replicas)


def _client(headers: dict[str, str]) -> aiohttp.ClientSession:
    return aiohttp.ClientSession(headers=headers, connector=aiohttp.TCPConnector(limit=0))


@asynccontextmanager
async def over_mcp(servers: Servers) -> AsyncIterator[Run]:
    params = {"name": "search", "arguments": workload.SEARCH, "_meta": MCP_META}
    body = orjson.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params})
    async with _gateways(servers) as (replicas, bearer):
        urls = itertools.cycle([f"{it['url']}/mcp" for it in replicas])
        headers = MCP_HEADERS | {"Authorization": bearer, "Mcp-Method": "tools/call", "Mcp-Name": "search"}
        async with _client(headers) as http:

            async def run() -> str:
                async with http.post(next(urls), data=body) as response:
                    return workload.verdict_on(await response.read())

            yield run
