"""Whole runs. Each mail is stored and announced as ingest would."""

import asyncio
import logging
import os
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from datetime import UTC, datetime
from pathlib import Path

from bench import workload
from bench.contender import Run, Servers
from bench.product.install import AGENT, TENANT, installed, serving
from deskhand.bus.base import Subscription
from deskhand.bus.topics import MAIL_RECEIVED, RUN_FINISHED
from deskhand.flow.authority import Context, Requester, Trust
from deskhand.flow.labels import Label
from deskhand.ids import new_id
from deskhand.mail.message import Mail
from deskhand.runtime import Runtime
from deskhand.tasks import background
from deskhand.telemetry import exporting, log_to, span
from deskhand.v1.events_pb2 import MailReceived, RunFinished
from deskhand_cli.host import host
from deskhand_cli.process import tune_collector

_SENDER = "customer@client.example"
_ACCEPT = """
INSERT INTO ingest.mails
    (id, tenant, mailbox, message_id, state, agent, thread, fingerprint, content, context, due_at)
VALUES ($1, $2, 'support@acme.example', $3, 'accepted', $4, $3, $3, $5, $6, now() + $7) RETURNING true
"""
_NOTE = "SELECT (SELECT note FROM orchestrator.runs WHERE id = $1)"


@asynccontextmanager
async def on_kafka(servers: Servers, model_path: str = "/v1") -> AsyncIterator[Run]:
    folder = Path(servers.folder)
    async with installed(servers) as runtime, serving("tool-gateway", folder / "gateway.log") as gateway:
        os.environ["DESKHAND_GATEWAY_ADDRESS"] = gateway["grpc"]
        os.environ["DESKHAND_MODEL_URL"] = servers.stub_url + model_path
        async with serving("orchestrator", folder / "orchestrator.log"), _posting(runtime) as run:
            yield run


def tracing_all(servers: Servers) -> AbstractAsyncContextManager[Run]:
    os.environ["OTEL_TRACES_SAMPLER"] = "parentbased_always_on"
    return on_kafka(servers)


@asynccontextmanager
async def embedded(servers: Servers) -> AsyncIterator[Run]:
    log_to(logging.FileHandler(Path(servers.folder, "deskhand.log")))
    async with (
        installed(servers) as runtime,
        host(runtime.settings, ["tool-gateway", "orchestrator"], runtime.bus),
        _posting(runtime) as run,
    ):
        tune_collector()
        yield run


@asynccontextmanager
async def _posting(runtime: Runtime) -> AsyncIterator[Run]:
    postman = _Postman(runtime)
    async with (
        runtime.bus.subscribe("bench", [RUN_FINISHED.name]) as finished,
        background(postman.listen(finished)),
    ):
        with exporting("bench"):
            yield postman.run


class _Postman:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._waiting: dict[str, asyncio.Future[None]] = {}

    async def run(self) -> str:
        runtime, mail_id, now = self._runtime, new_id(), datetime.now(UTC)
        mail = Mail(
            id=mail_id,
            thread=mail_id,
            internet_message_id=f"<{mail_id}@client.example>",
            sender=_SENDER,
            text=workload.MAIL,
            sent_at=now,
            received_at=now,
        )
        context = Context(
            requester=Requester(address=_SENDER, trust=Trust.OUTSIDER, keys=mail.envelope),
            label=Label.of(mail.source(frozenset({"organization"})), outside=True),
            vouched=mail.envelope,
            thread=mail_id,
            message_ids=(mail_id,),
        )
        await runtime.database.grouped(_ACCEPT, mail_id, TENANT, mail_id, AGENT, mail, context, runtime.lease)
        finished = self._waiting[mail_id] = asyncio.get_running_loop().create_future()
        with span("notice mail"):
            runtime.bus.publish(MAIL_RECEIVED, MailReceived(tenant=TENANT, mail_id=mail_id))
        await finished
        return str((await runtime.database.grouped(_NOTE, mail_id))[0])

    async def listen(self, finished: Subscription) -> None:
        while True:
            for delivery in await finished.receive(10_000):
                if waiting := self._waiting.pop(RunFinished.FromString(delivery.value).run_id, None):
                    waiting.set_result(None)
                finished.settle(delivery)
