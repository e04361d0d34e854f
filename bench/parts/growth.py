"""What a unit of work costs in CPU time, before and after one thing has grown tenfold."""

import asyncio
import time

from bench import workload
from bench.measure import Rig
from bench.parts import Figures
from bench.product.company import SERVICES, Company, open_company
from bench.product.install import TENANT
from bench.product.stored import multiply_runs
from deskhand_cli.process import tune_collector

_MAILBOXES, _TOOLS, _MAIL_BYTES = 1000, 8, 20_000
_MAILS, _IN_FLIGHT, _TURNS, _RELOADS = 300, 100, 300, 3
_IDLE_SECONDS = 3
# The broker is left out: its cost falls for minutes, as its compiler warms up.
_COUNTED = (*SERVICES, "postgres")
_FIRE = """
UPDATE scheduler.timers SET fire_at = now()
WHERE id = ANY (ARRAY(SELECT id FROM scheduler.timers WHERE kind = 'mailbox' ORDER BY id LIMIT $1))
"""
# So that only the turns that are asked for fall into a measurement.
_POSTPONE = "UPDATE scheduler.timers SET fire_at = now() + interval '1 hour' WHERE kind = 'mailbox'"
_SYNCED = "SELECT count(*) >= $1 FROM ingest.mailboxes WHERE synced_at > $2"
_HEARD = "SELECT NOT EXISTS (SELECT FROM scheduler.timers WHERE due_at IS NOT NULL AND kind = 'mailbox')"


async def measure(rig: Rig) -> Figures:
    pairs: dict[str, tuple[float, float]] = {}
    async with open_company(rig, "growth") as company:
        company.grow(_MAILBOXES)
        await company.apply()
        async with company.running():
            starts = [_started(company)]
            await company.watched()
            await company.pool.execute(_POSTPONE)
            await _mail(company, 1000)  # Warms up.
            few = await _of_mailboxes(company)

            before, runs = (
                few["a mail"],
                await company.pool.fetchval("SELECT count(*) FROM orchestrator.runs"),
            )
            await multiply_runs(company.pool, 10)
            pairs[f"a mail, with {runs:,} stored runs"] = before, await _mail(company, _MAILS)
            small, large = [await _mail(company, _MAILS // 3, _html(it * _MAIL_BYTES)) for it in (1, 10)]
            pairs[f"a mail of {_MAIL_BYTES:,} bytes"] = small, large
            small, large = [await _with_tools(company, it * _TOOLS) for it in (1, 10)]
            pairs[f"a mail, with {_TOOLS} tools"] = small, large

            company.grow(10 * _MAILBOXES)
            await company.apply()
            await company.watched()
            await company.pool.execute(_POSTPONE)
            many = await _of_mailboxes(company)
        async with company.running():
            starts.append(_started(company))
    pairs |= {f"{name}, with {_MAILBOXES:,} mailboxes": (few[name], many[name]) for name in few}
    pairs[f"start-up, with {_MAILBOXES:,} mailboxes"] = starts[0], starts[1]
    return {
        name: {"cpu_ms": small, "tenfold_cpu_ms": large, "times": large / small}
        for name, (small, large) in pairs.items()
    }


async def _of_mailboxes(company: Company) -> dict[str, float]:
    await company.until(_HEARD)
    with company.metered(_IDLE_SECONDS) as idle:
        await asyncio.sleep(_IDLE_SECONDS)
    with company.metered(_TURNS) as turn:
        now = await company.pool.fetchval("SELECT now()")
        await company.pool.execute(_FIRE, _TURNS)
        await company.until(_SYNCED, _TURNS, now)
    await company.pool.execute(_POSTPONE)
    applying = await company.apply(changed=time.time())
    return {
        "an idle second": _total(idle),
        "a mailbox's upkeep": _total(turn),
        "apply": applying * 1000,
        "a catalog reload": await _reload(company),
        "a mail": await _mail(company, _MAILS),
    }


async def _reload(company: Company) -> float:
    """In one process, whichever service it runs."""
    tune_collector()  # As a service does. Otherwise this would time collections of the sandbox's objects.
    began = time.process_time()
    for _ in range(_RELOADS):
        await company.runtime.catalog.store.load(TENANT)
    return (time.process_time() - began) * 1000 / _RELOADS


async def _with_tools(company: Company, tools: int) -> float:
    await company.apply(tools)
    return await _mail(company, _MAILS)


async def _mail(company: Company, mails: int, body: str = workload.MAIL) -> float:
    await company.send(10, 10, body)  # Each service loads the latest configuration.
    await company.settled()
    with company.metered(mails) as cpu:
        await company.send(mails, _IN_FLIGHT, body)
        await company.settled()
    return _total(cpu)


def _html(size: int) -> str:
    paragraph = f'<p class="MsoNormal"><span style="font-size:11pt">{workload.filler(200)}</span></p>\n'
    return f"<p>{workload.MAIL}</p>" + paragraph * ((size - len(workload.MAIL)) // len(paragraph))


def _started(company: Company) -> float:
    return 1000 * sum(company.start_up.values())


def _total(cpu: dict[str, float]) -> float:
    return sum(cpu[name] for name in _COUNTED)
