"""Thousands of runs on one orchestrator, each waiting for a model that takes 2 s a turn."""

import asyncio

import psutil

from bench import workload
from bench.contender import BenchError, Run
from bench.measure import Rig, running_servers
from bench.parts import Figures
from bench.product.runs import on_kafka
from deskhand.tasks import background
from deskhand_cli.process import tune_collector

_IN_FLIGHT = 2000
_RUN_SECONDS = workload.SLOW_TURN_SECONDS * workload.RUN_CALLS["model"]


class _Load:
    def __init__(self, run: Run) -> None:
        self._run = run
        self.finished = self.wrong = 0

    async def lane(self, delay: float) -> None:
        await asyncio.sleep(delay)
        while True:
            answer = await self._run()
            self.finished += 1
            self.wrong += answer != workload.FINAL_ANSWER


async def measure(rig: Rig) -> Figures:
    async with running_servers(rig, "slow-model") as (servers, _), on_kafka(servers, "/slow/v1") as run:
        await run()
        tune_collector()
        orchestrator = next(
            it for it in psutil.Process().children(True)[::-1] if it.cmdline()[-1:] == ["orchestrator"]
        )
        idle, load = orchestrator.memory_info().rss, _Load(run)
        async with background(*(load.lane(it * _RUN_SECONDS / _IN_FLIGHT) for it in range(_IN_FLIGHT))):
            await asyncio.sleep(3 * _RUN_SECONDS)
            before = load.finished
            await asyncio.sleep(window := 4 * _RUN_SECONDS)
            rate, busy = (load.finished - before) / window, orchestrator.memory_info().rss
    if load.wrong:
        raise BenchError(f"{load.wrong} runs did not end with the model's last answer")
    figures = {
        "runs_per_second": rate,
        "percent_of_ideal": 100 * rate / (_IN_FLIGHT / _RUN_SECONDS),
        "memory_per_run_kib": (busy - idle) / _IN_FLIGHT / 1024,
    }
    return {f"{_IN_FLIGHT} runs in flight": figures}
