"""The console's lists and overview at 1,000,000 runs against 1,000.

Usage: python -m bench.console [--runs N]. Writes build/bench-console.json.

The ledger enters a thousand runs itself. The large database holds copies of those, each two hours older.
"""

import argparse
import asyncio
import json
import statistics
import tempfile
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from typing import Any

import httpx

from bench import history
from bench.processes import ROOT
from deskhand.bus.memory import MemoryBus
from deskhand.catalog.config import Config
from deskhand.catalog.store import revised
from deskhand.catalog.tokens import Scope, Token
from deskhand.db import open_database
from deskhand.db.migrate import migrate
from deskhand.settings import Settings
from deskhand_cli.folder import new_key
from deskhand_cli.host import host
from deskhand_cli.local.postgres import local_postgres

ROUNDS, SECONDS_A_PAGE = 40, 2
# Each shows a full page, or else the same runs, at both sizes.
PAGES = {
    "newest": ("admin", "/runs"),
    "the middle of the list": ("admin", "/runs?cursor={middle}"),
    "agent": ("admin", "/runs?agent=billing"),
    "state": ("admin", "/runs?state=failed"),
    "agent and state that never meet": ("admin", "/runs?agent=billing&state=failed"),
    "kind": ("admin", "/runs?kind=asked_person"),
    "a common word": ("admin", "/runs?q=order"),
    "two words and a filter": ("admin", "/runs?q=order+late&agent=support"),
    "a word of only the oldest run": ("admin", f"/runs?q={history.NEEDLE}"),
    "that word and a common one": ("admin", f"/runs?q=order+{history.NEEDLE}"),
    "an unknown word": ("admin", "/runs?q=zeppelin"),
    "common words that never meet": ("admin", "/runs?q=invoice+late"),
    "newest, for a viewer": ("read", "/runs"),
    "a viewer's word": ("read", "/runs?q=invoice"),
    "a viewer's word, all withheld": ("read", "/runs?q=late"),
    "a viewer's word that no run has": ("read", "/runs?q=zeppelin"),
    "a viewer's two words, one withheld": ("read", "/runs?q=invoice+late"),
    "skipped mail": ("admin", "/skipped-mail"),
    "overview": ("admin", "/"),
}


class Console:
    def __init__(self, browsers: dict[str, httpx.AsyncClient], middle: str) -> None:
        self._browsers, self._middle = browsers, middle

    async def load(self, scope: str, path: str) -> tuple[float, int]:
        """Seconds, and the rows shown."""
        began = time.perf_counter()
        page = (
            await self._browsers[scope].get("/console" + path.format(middle=self._middle))
        ).raise_for_status()
        return time.perf_counter() - began, max(0, page.text.count("<tr>") - 1)


async def fill(url: str, runs: int) -> tuple[str, float]:
    """The id of the middle run, and the ledger's seconds for a run at this size."""
    async with open_database(url) as database:
        await migrate(database)
        seconds = await history.fill(database, runs)
        middle = "SELECT id FROM orchestrator.runs ORDER BY id OFFSET $1 LIMIT 1"
        return await database.pool.fetchval(middle, runs // 2), seconds


@asynccontextmanager
async def open_console(url: str, folder: Path, middle: str) -> AsyncIterator[Console]:
    unused = dict.fromkeys(("gateway_address", "knowledge_address"), "127.0.0.1:0")
    settings = Settings(database_url=url, secret_keys=new_key(), data=folder, http_port=0, grpc_port=0)
    async with AsyncExitStack() as stack:
        hosted = await stack.enter_async_context(
            host(settings.model_copy(update=unused), ["console"], MemoryBus())
        )
        catalog, browsers = hosted.runtime.catalog, dict[str, httpx.AsyncClient]()
        agents = {name: {"instructions": "Help."} for name in history.AGENTS}
        await catalog.store.save(
            revised(None, Config.model_validate({"tenant": history.TENANT, "agents": agents}))
        )
        scopes: tuple[Scope, ...] = ("admin", "read")
        for scope in scopes:
            token = Token(tenant=history.TENANT, name=scope, scopes=(scope,), subject=history.VIEWER)
            headers = {"authorization": f"Bearer {await catalog.store.create_token(token)}"}
            await catalog.refresh()
            browser = httpx.AsyncClient(base_url=hosted.url, trust_env=False, timeout=60)
            browsers[scope] = await stack.enter_async_context(browser)
            link = (await browser.post("/api/v1/sign-in-links", headers=headers)).raise_for_status().json()
            await browser.post("/console/sign-in/link", data={"code": link["url"].partition("code=")[2]})
        yield Console(browsers, middle)


async def compare(small: Console, large: Console, scope: str, path: str) -> dict[str, Any]:
    # In turns, so that a change in the machine's load falls on both.
    rounds: list[tuple[tuple[float, int], ...]] = []
    end = time.monotonic() + SECONDS_A_PAGE
    while len(rounds) < 3 or (len(rounds) < ROUNDS and time.monotonic() < end):
        rounds.append((await small.load(scope, path), await large.load(scope, path)))
    few, many = (statistics.median(seconds for seconds, _ in loads) for loads in zip(*rounds, strict=True))
    return {
        "ms": [round(few * 1000, 1), round(many * 1000, 1)],
        "ratio": round(many / few, 2),
        "rows": [rows for _, rows in rounds[-1]],
    }


async def measure(folder: Path, runs: int) -> dict[str, Any]:
    async with AsyncExitStack() as stack:
        consoles, entering = [], []
        for name, size in (("small", history.ORIGINALS), ("large", runs)):
            url = await stack.enter_async_context(local_postgres(folder / name))
            middle, seconds = await fill(url, size)
            consoles.append(await stack.enter_async_context(open_console(url, folder, middle)))
            entering.append(round(seconds * 1000, 2))
        small, large = consoles
        pages = {name: await compare(small, large, *page) for name, page in PAGES.items()}
    return {"runs": [history.ORIGINALS, runs], "ledger_ms_a_run": entering, "pages": pages}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1_000_000)
    with tempfile.TemporaryDirectory() as folder:
        found = asyncio.run(measure(Path(folder), parser.parse_args().runs))
    (ROOT / "build").mkdir(exist_ok=True)
    (ROOT / "build/bench-console.json").write_text(json.dumps(found, indent=2))
    print(f"runs {found['runs']}, the ledger's ms a run {found['ledger_ms_a_run']}")
    for name, it in found["pages"].items():
        print(f"{name:34} {it['ratio']:5.2f}x  ms {it['ms']}  rows {it['rows']}")


if __name__ == "__main__":
    main()
