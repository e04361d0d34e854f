"""A company on the sandbox's Microsoft 365, which this process serves, with a process for each service."""

import asyncio
import gc
import os
import sys
import time
from collections import Counter, deque
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from email.utils import formatdate
from pathlib import Path
from typing import Any

import asyncpg
import yaml

from bench import workload
from bench.contender import BenchError, Servers
from bench.measure import Rig, running_servers
from bench.processes import cpu_seconds
from bench.product.install import AGENT, TENANT, installed, serving
from deskhand.db import Row
from deskhand.runtime import Runtime
from deskhand_cli.local.tether import free_port
from deskhand_sandbox.microsoft import Microsoft365

SERVICES = ("tool-gateway", "orchestrator", "ingest", "scheduler")
_DOMAIN = "acme.example"
_ROLES = {"mail": ["Mail.ReadWrite", "Mail.Send"], "directory": ["User.Read.All", "GroupMember.Read.All"]}
_REPLY = "mailbox_messages.reply:me"
_PATIENCE_SECONDS, _REPLY_SECONDS = 600, 180
_WATCHING = """
SELECT count(*) >= $1 FROM ingest.mailboxes WHERE subscription_id IS NOT NULL AND synced_at IS NOT NULL
"""
_SETTLED = """
SELECT NOT EXISTS (SELECT FROM orchestrator.runs WHERE state = 'live')
    AND NOT EXISTS (SELECT FROM ingest.mails WHERE due_at IS NOT NULL AND state = 'noticed')
"""


class _Outbox(list[dict[str, Any]]):
    """What leaves the sandbox. Each reply wakes whoever wrote the mail."""

    def __init__(self) -> None:
        self.awaited: dict[str, asyncio.Future[None]] = {}

    def append(self, sent: dict[str, Any]) -> None:
        super().append(sent)
        if (reply := self.awaited.get(sent["in_reply_to"])) and not reply.done():
            reply.set_result(None)


class Company:
    def __init__(self, m365: Microsoft365, servers: Servers, runtime: Runtime, pids: dict[str, int]) -> None:
        self.m365, self.runtime, self.pids = m365, runtime, pids
        self.pool: asyncpg.Pool[Row] = runtime.database.pool
        self.mailboxes: list[str] = []
        self.ingest_port = free_port()
        # Each service's CPU seconds until it was ready.
        self.start_up: dict[str, float] = {}
        self._servers, self._folder = servers, Path(servers.folder)
        self._outbox = m365.transport.sent = _Outbox()
        self._org = m365.add_organization(_DOMAIN)
        for name, roles in _ROLES.items():
            self._org.add_application(name, f"secret-{name}", roles)
        m365.requests = deque()

    def grow(self, mailboxes: int) -> None:
        for number in range(len(self.mailboxes), mailboxes):
            self.mailboxes.append(self._org.add_user(f"desk{number}@{_DOMAIN}").address)
        gc.freeze()  # Or each collection would stall the sandbox.

    async def apply(self, tools: int = len(workload.TOOLS), **variables: object) -> float:
        """Runs `deskhand apply`, and returns its CPU seconds."""
        names = ["search", *(f"lookup_{number}" for number in range(tools - 2))]
        http = {
            "description": workload.TOOLS[0]["function"]["description"],
            "parameters": workload.TOOL_PARAMETERS,
            "url": f"{self._servers.stub_url}/tools/search",
            "effect": "read",
            "release_to_requester": True,
            "allow_private_address": True,
        }
        applications = {name: {"client_id": name, "client_secret": f"secret-{name}"} for name in _ROLES}
        config = {
            "tenant": TENANT,
            "microsoft": {"tenant_id": self._org.id, "applications": applications},
            "mailboxes": {it: {"agent": AGENT, "audience": "organization"} for it in self.mailboxes},
            "tools": {name: {"http": http} for name in names},
            "agents": {AGENT: {"instructions": workload.INSTRUCTIONS, "tools": [*names, _REPLY]}},
            "variables": variables,
        }
        (file := self._folder / "tenant.yaml").write_text(yaml.dump(config, Dumper=yaml.CSafeDumper))
        before = os.times()
        process = await asyncio.create_subprocess_exec(
            *(Path(sys.executable).with_name("deskhand"), "apply", file),
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.STDOUT,
        )
        output, _ = await process.communicate()
        if process.returncode:
            raise BenchError(f"deskhand apply failed:\n{output.decode()}")
        after = os.times()
        return after.children_user + after.children_system - before.children_user - before.children_system

    @asynccontextmanager
    async def running(self, public_url: str = "") -> AsyncIterator[None]:
        async with AsyncExitStack() as stack:
            os.environ["DESKHAND_PUBLIC_URL"] = public_url or f"http://127.0.0.1:{self.ingest_port}"
            for name in SERVICES:
                os.environ["DESKHAND_HTTP_PORT"] = str(self.ingest_port) if name == "ingest" else "0"
                service = await stack.enter_async_context(serving(name, self._folder / f"{name}.log"))
                self.pids[name] = int(service["pid"])
                self.start_up[name] = cpu_seconds(self.pids[name])
                if name == "tool-gateway":
                    os.environ["DESKHAND_GATEWAY_ADDRESS"] = service["grpc"]
            yield

    async def watched(self) -> None:
        await self.until(_WATCHING, len(self.mailboxes))

    async def until(self, query: str, *arguments: object) -> None:
        deadline, pause = time.monotonic() + _PATIENCE_SECONDS, 0.01
        while not await self.pool.fetchval(query, *arguments):
            if time.monotonic() > deadline:
                raise BenchError(f"Stuck. The logs are in {self._folder}. This never came true: {query}")
            await asyncio.sleep(pause := min(pause * 2, 0.5))

    async def send(self, mails: int, in_flight: int, body: str = workload.MAIL) -> list[float]:
        """To each mailbox in turn, each from a new customer. Returns the seconds until each reply, sorted."""
        waits: list[float] = []
        left = iter(range(mails))

        async def lane() -> None:
            for _ in left:
                waits.append(await self._write(body))

        async with asyncio.TaskGroup() as lanes:
            for _ in range(in_flight):
                lanes.create_task(lane())
                await asyncio.sleep(0)  # The sandbox goes on serving while the flood comes in.
        return sorted(waits)

    async def _write(self, body: str) -> float:
        number = len(self._outbox.awaited)
        mailbox, mail = self.mailboxes[number * 7 % len(self.mailboxes)], f"<{number}@client.example>"
        head = (
            f"From: customer{number}@client.example\nTo: {mailbox}\nSubject: Question {number}\n"
            f"Date: {formatdate()}\nMessage-ID: {mail}\nContent-Type: text/html; charset=utf-8\n\n"
        )
        reply = self._outbox.awaited[mail] = asyncio.get_running_loop().create_future()
        self.m365.deliver((head + body).encode(), mailbox, "pass")
        began = time.perf_counter()
        try:
            await asyncio.wait_for(reply, _REPLY_SECONDS)
        except TimeoutError:
            raise BenchError(f"Mail {number} got no reply. The logs are in {self._folder}.") from None
        return time.perf_counter() - began

    async def settled(self) -> None:
        """A run has a turn to go after its reply, and Graph announces the reply too."""
        await self.until(_SETTLED)

    @contextmanager
    def metered(self, units: int) -> Iterator[dict[str, float]]:
        """Once it ends, the dictionary has each process's CPU milliseconds for one unit of work."""

        def read() -> dict[str, float]:
            return {name: cpu_seconds(pid) for name, pid in self.pids.items()} | {
                "sandbox": time.process_time()
            }

        used: dict[str, float] = {}
        before = read()
        self.m365.requests.clear()
        yield used
        used |= {name: (seconds - before[name]) * 1000 / units for name, seconds in read().items()}

    def check_replies(self) -> None:
        replies = Counter(sent["in_reply_to"] for sent in self._outbox)
        if replies != Counter(self._outbox.awaited.keys()):
            raise BenchError(
                f"{len(self._outbox.awaited)} mails should have one reply each: {len(self._outbox)} left"
            )


@asynccontextmanager
async def open_company(rig: Rig, name: str) -> AsyncIterator[Company]:
    """At the end, each mail must have had exactly one reply."""
    m365 = Microsoft365()
    async with (
        running_servers(rig, name) as (servers, [broker]),
        m365.serve() as url,
        installed(servers) as runtime,
    ):
        os.environ |= {"DESKHAND_GRAPH_URL": url, "DESKHAND_LOGIN_URL": url}
        company = Company(
            m365, servers, runtime, {"postgres": rig.postgres_pid, "broker": broker, "stub": rig.stub.pid}
        )
        try:
            yield company
        finally:
            gc.unfreeze()
        company.check_replies()
