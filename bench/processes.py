"""Starts the stub and the workers, and counts CPU time."""

import asyncio
import socket
import subprocess
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import aiohttp
import orjson
import psutil

from bench.contender import BenchError, Contender, Servers
from deskhand_cli.local.tether import Tethered, free_port

ROOT = Path(__file__).resolve().parents[1]
_PATIENCE_SECONDS = 120


def cpu_seconds(pid: int) -> float:
    """User and system time of a process and its descendants, those that have ended included."""
    top = psutil.Process(pid)
    total = 0.0
    for process in [top, *top.children(recursive=True)]:
        with suppress(psutil.NoSuchProcess):
            times = process.cpu_times()
            total += times.user + times.system + times.children_user + times.children_system
    return total


def install(environment: str) -> None:
    uv, folder = ROOT / "tools" / "uv", _folder_of(environment)
    subprocess.run([uv, "venv", "-q", "--allow-existing", "-p", sys.executable, folder], check=True)
    requirements = ROOT / "bench" / "peers" / f"{environment}.txt"
    subprocess.run([uv, "pip", "sync", "-q", "-p", folder, requirements], check=True)


def _folder_of(environment: str) -> Path:
    return ROOT / "build" / f"bench-{environment}"


@dataclass(frozen=True)
class StubProcess:
    url: str
    pid: int

    async def counts(self, of: str) -> dict[str, int]:
        async with aiohttp.request("GET", f"{self.url}/{of}") as response:
            return dict(await response.json())


@asynccontextmanager
async def running_stub(folder: Path) -> AsyncIterator[StubProcess]:
    async with listening("bench.stub", folder) as (url, pid):
        yield StubProcess(url, pid)


@asynccontextmanager
async def listening(module: str, folder: Path, *arguments: str) -> AsyncIterator[tuple[str, int]]:
    """Runs a module that serves HTTP on the port that it is given. Yields its URL and its process id."""
    port, name = free_port(), module.rpartition(".")[2]
    with (folder / f"{name}.log").open("ab") as log:
        process = Tethered([sys.executable, "-m", module, str(port), *arguments], log, cwd=ROOT)
    try:
        while not process.output().endswith("listening"):
            if process.exit_code is not None:
                raise BenchError(f"The {name} did not start:\n{process.output()}")
            await asyncio.sleep(0.02)
        yield f"http://127.0.0.1:{port}", process.pid
    finally:
        process.stop()


@dataclass(frozen=True)
class Worker:
    name: str
    pid: int
    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter

    async def burst(self, in_flight: int, seconds: float) -> list[float]:
        return list(await self.ask({"in_flight": in_flight, "seconds": seconds}, seconds))

    async def ask(self, order: object, expected_seconds: float = 0) -> Any:
        self.writer.write(orjson.dumps(order) + b"\n")
        try:
            async with asyncio.timeout(expected_seconds + _PATIENCE_SECONDS):
                return orjson.loads(await self.reader.readuntil())
        except TimeoutError:
            raise BenchError(f"{self.name} is stuck: no answer for {_PATIENCE_SECONDS} s") from None
        except (asyncio.IncompleteReadError, ConnectionError):
            raise BenchError(f"{self.name} failed; its own error is above") from None


@asynccontextmanager
async def running_worker(contender: Contender, servers: Servers) -> AsyncIterator[Worker]:
    python = _folder_of(contender.environment) / "bin" / "python" if contender.is_peer else sys.executable
    ours, theirs = socket.socketpair()
    with theirs:
        process = await asyncio.create_subprocess_exec(
            *(python, "-m", "bench.worker", str(theirs.fileno())),
            pass_fds=[theirs.fileno()],
            stdin=subprocess.DEVNULL,
            stdout=2,  # The table alone goes to standard output.
            cwd=ROOT,
            start_new_session=True,
        )
    reader, writer = await asyncio.open_unix_connection(sock=ours, limit=2**30)
    try:
        worker = Worker(contender.name, process.pid, reader, writer)
        await worker.ask({"start": contender.start, "servers": servers})
        yield worker
    finally:
        writer.close()
        try:
            async with asyncio.timeout(30):
                await process.wait()
        except TimeoutError:
            process.kill()
            await process.wait()
