"""Passes Graph's notifications on to ingest, and times its answers: `python -m bench.product.relay PORT TO`.

The sandbox cannot time them. It is as busy as the services, and would count its own delays.
For the same reason this passes bytes on without parsing them.
"""

import asyncio
import sys
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing, suppress
from dataclasses import dataclass
from pathlib import Path

import aiohttp
import orjson
import uvloop

from bench.processes import listening
from deskhand.tasks import background

_CHUNK = 2**16


@dataclass(frozen=True)
class Relay:
    url: str
    pid: int

    async def waits(self) -> list[float]:
        """The seconds that each answer since the last look took, sorted."""
        async with aiohttp.request("GET", self.url) as response:
            return sorted(await response.json(content_type=None))


@asynccontextmanager
async def running_relay(folder: Path, ingest_port: int) -> AsyncIterator[Relay]:
    async with listening(__name__, folder, str(ingest_port)) as (url, pid):
        yield Relay(url, pid)


async def _serve(port: int, ingest_port: int) -> None:
    waits: list[float] = []

    async def relay(from_graph: asyncio.StreamReader, to_graph: asyncio.StreamWriter) -> None:
        data, began = await from_graph.read(_CHUNK), [time.perf_counter()]
        if data.startswith(b"GET "):
            to_graph.write(b"HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n" + orjson.dumps(waits))
            waits.clear()
            return to_graph.close()
        from_ingest, to_ingest = await asyncio.open_connection("127.0.0.1", ingest_port)

        async def pass_answers() -> None:
            with closing(to_graph), suppress(ConnectionError):
                while answer := await from_ingest.read(_CHUNK):
                    if began:
                        waits.append(time.perf_counter() - began.pop())
                    to_graph.write(answer)

        async with background(pass_answers()):
            with closing(to_ingest), suppress(ConnectionError):
                while data:
                    to_ingest.write(data)
                    data = await from_graph.read(_CHUNK)
                    if not began:
                        began.append(time.perf_counter())
        if began and time.perf_counter() - began[0] > 1:  # Graph gave up, which must not go uncounted.
            waits.append(time.perf_counter() - began[0])

    server = await asyncio.start_server(relay, "127.0.0.1", port, backlog=4096)
    print("listening", flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    uvloop.run(_serve(*map(int, sys.argv[1:])))
