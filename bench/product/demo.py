"""`deskhand up --demo` as a process, and a client for each of its interfaces."""

import asyncio
import json
import os
import sys
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from typing import Any

import aiohttp
import grpc
import orjson

from bench.contender import BenchError
from bench.product.gateway import MCP_HEADERS, MCP_META
from deskhand.rpc import open_channel
from deskhand.settings import Settings
from deskhand.v1.gateway_pb2_grpc import GatewayStub
from deskhand_cli.local.tether import Tethered

_DESKHAND = Path(sys.executable).with_name("deskhand")


@asynccontextmanager
async def started(arguments: Sequence[str | Path], ready: str, log_file: Path) -> AsyncIterator[int]:
    """Yields the process's id once it has printed `ready`."""
    with log_file.open("ab") as log:
        process = Tethered([_DESKHAND, *arguments], log, env=_environment())
    try:
        while ready not in process.output():
            if process.exit_code is not None:
                raise BenchError(f"deskhand {arguments[0]} did not start:\n{process.output()}")
            await asyncio.sleep(0.02)
        yield process.pid
    finally:
        await asyncio.to_thread(process.stop)


async def command(*arguments: str | Path) -> bytes:
    process = await asyncio.create_subprocess_exec(
        _DESKHAND,
        *arguments,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.STDOUT,
        env=_environment(),
    )
    printed, _ = await process.communicate()
    if process.returncode:
        raise BenchError(f"deskhand {arguments[0]} failed: {printed.decode()}")
    return printed


def _environment() -> dict[str, str]:
    """Without settings that would point it at a real model or installation."""
    return {
        name: value
        for name, value in os.environ.items()
        if name == "DESKHAND_CACHE_DIR" or not name.startswith(("DESKHAND_", "OTEL_"))
    }


class Demo:
    """Each method raises unless the request did its job, so that no refusal is timed."""

    def __init__(
        self,
        pid: int,
        data: Path,
        facts: dict[str, str],
        http: aiohttp.ClientSession,
        channel: grpc.aio.Channel,
    ) -> None:
        self.pid, self.data, self.facts = pid, data, facts
        self._http, self._gateway = http, GatewayStub(channel)

    async def fetch(self, method: str, path: str, token: str = "token", **options: Any) -> bytes:
        headers = {"Authorization": f"Bearer {self.facts[token]}", **options.pop("headers", {})}
        url = self.facts["api_url"] + path
        async with self._http.request(
            method, url, headers=headers, allow_redirects=False, **options
        ) as answer:
            content = await answer.read()
        if answer.status >= 400 or (method == "GET" and answer.status != 200):
            raise BenchError(f"{method} {path} answered {answer.status}: {content[:500]!r}")
        return content

    async def rest(self, method: str, path: str, body: object = None, token: str = "token") -> Any:
        data = None if body is None else orjson.dumps(body)
        return orjson.loads(await self.fetch(method, f"/api/v1/{path}", token, data=data))

    async def rpc(self, name: str, request: object, token: str = "token") -> Any:
        metadata = (("authorization", f"Bearer {self.facts[token]}"),)
        return await getattr(self._gateway, name)(request, metadata=metadata)

    async def mcp(self, method: str, session: str = "", **params: Any) -> Any:
        headers = MCP_HEADERS | {"Mcp-Method": method, "Deskhand-Session": session}
        headers |= {"Mcp-Name": params["name"]} if params else {}
        request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params | {"_meta": MCP_META}}
        content = await self.fetch(
            "POST", "/mcp", "invoke_token", headers=headers, data=orjson.dumps(request)
        )
        if (result := orjson.loads(content).get("result")) is None or result.get("isError"):
            raise BenchError(f"{method} failed over MCP: {content[:500]!r}")
        return result

    async def command(self, *arguments: str | Path) -> bytes:
        return await command(*arguments, "--data", self.data)


@asynccontextmanager
async def open_demo(folder: Path) -> AsyncIterator[Demo]:
    data = folder / "demo"
    async with AsyncExitStack() as stack:
        enter = stack.enter_async_context
        pid = await enter(
            started(["up", "--demo", "--port", "0", "--data", data], "Ctrl-C", folder / "demo.log")
        )
        facts = json.loads((data / "demo.json").read_text())
        http = await enter(aiohttp.ClientSession(cookie_jar=aiohttp.CookieJar(unsafe=True)))
        demo = Demo(pid, data, facts, http, await enter(open_channel(Settings(), facts["grpc"])))
        link = (await demo.rest("POST", "sign-in-links"))["url"]
        await demo.fetch("POST", "/console/sign-in/link", data={"code": link.partition("code=")[2]})
        yield demo
