"""Measures one contender, cell by cell."""

import asyncio
import statistics
import time
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path

import asyncpg
import psutil

from bench import workload
from bench.contender import BenchError, Cell, Contender, Servers
from bench.processes import StubProcess, Worker, cpu_seconds, running_stub, running_worker
from deskhand_cli.local.postgres import local_postgres, server_pid
from tests.support.kafka import local_kafka

# Durable, and roomy enough that no checkpoint lands on one contender and not on another.
POSTGRES_SETTINGS = {
    "fsync": "on",
    "synchronous_commit": "on",
    "shared_buffers": "512MB",
    "max_wal_size": "8GB",
    "checkpoint_timeout": "1h",
    "max_connections": "800",
}


@dataclass(frozen=True)
class Rig:
    """What all contenders share."""

    folder: Path
    postgres_url: str
    postgres_pid: int
    stub: StubProcess


@dataclass(frozen=True)
class Figures:
    runs: float
    runs_per_second: float
    p50_ms: float
    p99_ms: float
    cpu_ms_per_run: dict[str, float]
    other_cores: float  # What the rest of the machine used meanwhile.


@dataclass(frozen=True)
class CellResult:
    cell: Cell
    repeats: list[Figures]

    @property
    def median(self) -> Figures:
        def middle(name: str) -> float:
            return float(statistics.median(getattr(repeat, name) for repeat in self.repeats))

        cpu = [repeat.cpu_ms_per_run for repeat in self.repeats]
        return Figures(
            runs=middle("runs"),
            runs_per_second=middle("runs_per_second"),
            p50_ms=middle("p50_ms"),
            p99_ms=middle("p99_ms"),
            cpu_ms_per_run={group: statistics.median(each[group] for each in cpu) for group in cpu[0]},
            other_cores=middle("other_cores"),
        )


@asynccontextmanager
async def running_rig(folder: Path) -> AsyncIterator[Rig]:
    async with local_postgres(folder / "postgres", POSTGRES_SETTINGS) as url, running_stub(folder) as stub:
        yield Rig(folder, url, server_pid(folder / "postgres"), stub)


@asynccontextmanager
async def running_servers(
    rig: Rig, name: str, *, kafka: bool = True
) -> AsyncIterator[tuple[Servers, list[int]]]:
    """An empty database and a new broker, with the broker's process id. An unused one would cost CPU."""
    folder = rig.folder / name
    folder.mkdir()
    with local_kafka(folder / "kafka") if kafka else nullcontext() as broker:
        servers = Servers(
            database_url=await _empty_database(rig.postgres_url),
            stub_url=rig.stub.url,
            kafka_bootstrap=broker.bootstrap if broker else None,
            folder=str(folder),
        )
        yield servers, [broker.pid] if broker else []


async def measure(contender: Contender, rig: Rig, seconds: float, repeats: int) -> list[CellResult]:
    exports = await rig.stub.counts("exports")
    async with (
        running_servers(rig, contender.name, kafka=contender.needs_kafka) as (servers, broker),
        AsyncExitStack() as stack,
    ):
        workers: list[Worker] = []
        results = []
        each_run = workload.GATEWAY_CALLS if contender.is_gateway else workload.RUN_CALLS
        for cell in sorted(set(contender.cells)):  # Fewest processes first: none ever stands idle.
            if len(workers) < cell.processes:
                while len(workers) < cell.processes:
                    workers.append(await stack.enter_async_context(running_worker(contender, servers)))
                busiest = max(each.in_flight for each in contender.cells if each.processes == cell.processes)
                await _burst(workers, min(busiest, 4), contender.light_warm_up_seconds)
                await _burst(workers, busiest, contender.warm_up_seconds)
            groups = {
                "contender": [worker.pid for worker in workers],
                "postgres": [rig.postgres_pid],
                "broker": broker,
                "stub": [rig.stub.pid],
            }
            figures = [
                await _repeat(workers, cell, seconds, groups, rig.stub, each_run) for _ in range(repeats)
            ]
            results.append(CellResult(cell, figures))
    if contender.traced and await rig.stub.counts("exports") == exports:
        raise BenchError(f"{contender.name} exported no spans, so it was not measured with tracing on")
    return results


async def _empty_database(postgres_url: str) -> str:
    connection = await asyncpg.connect(postgres_url)
    try:
        await connection.execute("drop database if exists bench with (force)")
        await connection.execute("create database bench")
        await connection.execute("checkpoint")
    finally:
        await connection.close()
    return postgres_url.rpartition("/")[0] + "/bench"


async def _burst(workers: Sequence[Worker], in_flight: int, seconds: float) -> list[float]:
    answers = await asyncio.gather(*(worker.burst(in_flight, seconds) for worker in workers))
    return [duration for durations in answers for duration in durations]


async def _repeat(
    workers: Sequence[Worker],
    cell: Cell,
    seconds: float,
    groups: Mapping[str, list[int]],
    stub: StubProcess,
    each_run: Mapping[str, int],
) -> Figures:
    calls_before = await stub.counts("calls")
    cpu_before = _cpu_by_group(groups)
    machine_before, began = _machine_cpu_seconds(), time.perf_counter()
    durations = await _burst(workers, cell.in_flight, seconds)
    machine, elapsed = _machine_cpu_seconds() - machine_before, time.perf_counter() - began
    cpu = {group: used - cpu_before[group] for group, used in _cpu_by_group(groups).items()}
    calls = {kind: count - calls_before[kind] for kind, count in (await stub.counts("calls")).items()}

    runs = len(durations)
    expected = {kind: runs * count for kind, count in each_run.items()}
    if calls != expected:
        raise BenchError(f"{workers[0].name} {cell}: {runs} runs should make {expected} calls, not {calls}")
    durations.sort()
    return Figures(
        runs=runs,
        runs_per_second=runs / elapsed,
        p50_ms=statistics.median(durations) * 1000,
        p99_ms=durations[int(runs * 0.99)] * 1000,
        cpu_ms_per_run={group: used * 1000 / runs for group, used in cpu.items()},
        other_cores=max(0, machine - sum(cpu.values())) / elapsed,
    )


def _cpu_by_group(groups: Mapping[str, list[int]]) -> dict[str, float]:
    return {group: sum(map(cpu_seconds, pids)) for group, pids in groups.items()}


def _machine_cpu_seconds() -> float:
    times = psutil.cpu_times()
    return float(times.user + times.nice + times.system)
