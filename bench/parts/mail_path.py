"""The whole path of a mail, from Graph's notification to the reply."""

import statistics
import time

from bench.contender import BenchError
from bench.measure import Rig
from bench.parts import Figures
from bench.product.company import open_company
from bench.product.relay import running_relay

_MAILBOXES = 1000
_IN_FLIGHT = 1000
_WARM_UP, _SATURATING, _ALONE = 2000, 5000, 200


async def measure(rig: Rig) -> Figures:
    exports = await rig.stub.counts("exports")
    async with open_company(rig, "mail-path") as company:
        company.grow(_MAILBOXES)
        await company.apply()
        async with running_relay(rig.folder, company.ingest_port) as relay, company.running(relay.url):
            company.pids["relay"] = relay.pid
            await company.watched()
            await company.send(_WARM_UP, _IN_FLIGHT)
            await company.settled()

            await relay.waits()
            with company.metered(_SATURATING) as cpu:
                began = time.perf_counter()
                crowded = await company.send(_SATURATING, _IN_FLIGHT)
                seconds = time.perf_counter() - began
                await company.settled()
            requests, answers = list(company.m365.requests), await relay.waits()

            alone = []
            for _ in range(_ALONE):
                alone += await company.send(1, 1)
                await company.settled()
    if await rig.stub.counts("exports") == exports:
        raise BenchError("No spans were exported, so the mail path was not measured with tracing on")
    return {
        f"{_IN_FLIGHT} mails in flight": {"mails_per_second": _SATURATING / seconds, **_spread(crowded)},
        "the webhook meanwhile": _spread(answers) | {"longest_ms": answers[-1] * 1000},
        "CPU a mail": {f"{name}_ms": used for name, used in cpu.items()},
        "Graph a mail": {
            "requests": len(requests) / _SATURATING,
            "throttled_requests": sum(it.status == 429 for it in requests) / _SATURATING,
        },
        "one mail at a time": _spread(sorted(alone)),
    }


def _spread(seconds: list[float]) -> dict[str, float]:
    return {"p50_ms": statistics.median(seconds) * 1000, "p99_ms": seconds[int(len(seconds) * 0.99)] * 1000}
