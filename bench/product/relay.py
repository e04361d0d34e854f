"""Passes Graph's notifications on to ingest, and times its answers: `python -m bench.product.relay PORT TO`.

The sandbox cannot time them. It is as busy as the services, and would count its own delays.
"""

import asyncio
import sys
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

import aiohttp
import uvloop
from aiohttp import web
from yarl import URL

from bench.processes import listening


@dataclass(frozen=True)
class Relay:
    url: str
    pid: int

    async def waits(self) -> list[float]:
        """The seconds that each answer since the last look took, sorted."""
        async with aiohttp.request("GET", self.url) as response:
            return sorted(await response.json())


@asynccontextmanager
async def running_relay(folder: Path, ingest_port: int) -> AsyncIterator[Relay]:
    async with listening(__name__, folder, str(ingest_port)) as (url, pid):
        yield Relay(url, pid)


async def _serve(port: int, ingest_port: int) -> None:
    waits: list[float] = []

    async def answer(request: web.BaseRequest) -> web.Response:
        if request.method == "GET":
            taken, waits[:] = list(waits), []
            return web.json_response(taken)
        url = URL(f"http://127.0.0.1:{ingest_port}{request.raw_path}", encoded=True)
        body, began = await request.read(), time.perf_counter()
        async with http.post(url, data=body) as it:
            content = await it.read()
        waits.append(time.perf_counter() - began)
        return web.Response(status=it.status, body=content, content_type=it.content_type)

    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as http:
        server = web.Server(answer, access_log=None)
        listener = await asyncio.get_running_loop().create_server(server, "127.0.0.1", port, backlog=4096)
        print("listening", flush=True)
        await listener.serve_forever()


if __name__ == "__main__":
    uvloop.run(_serve(*map(int, sys.argv[1:])))
