"""Starts ingest."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from deskhand.bus.consumer import Consumer
from deskhand.bus.sweeper import sweep
from deskhand.bus.topics import MAIL_NOTICED, MAILBOX_TIMER
from deskhand.runtime import Edge, Runtime
from deskhand.tasks import background
from deskhand_ingest.folders import Folders
from deskhand_ingest.intake import Intake
from deskhand_ingest.mailboxes import Mailboxes
from deskhand_ingest.mails import Mails
from deskhand_ingest.priority import Priority
from deskhand_ingest.subscription import WEBHOOK_PATH
from deskhand_ingest.upkeep import Upkeep
from deskhand_ingest.webhook import Webhook

_TURNS_AT_ONCE = 256


@asynccontextmanager
async def start(runtime: Runtime, edge: Edge) -> AsyncIterator[None]:
    mailboxes, folders, mails = Mailboxes(runtime), Folders(runtime), Mails(runtime)
    priority = Priority()
    webhook = Webhook(mailboxes, mails, priority)
    edge.http.add_route(WEBHOOK_PATH + "/{mailbox}", webhook.receive, ["POST"], include_in_schema=False)
    intake, consumer = Intake(runtime, folders, mails), runtime.consumer("ingest")
    consumer.on(MAIL_NOTICED, priority.after_requests(intake.on_noticed))
    # Apart, so that mail never waits behind the turns of thousands of mailboxes.
    narrow = runtime.settings.model_copy(update={"events_in_flight": _TURNS_AT_ONCE})
    upkeep = Consumer("ingest-upkeep", runtime.bus, runtime.database, narrow)
    upkeep.on(MAILBOX_TIMER, priority.after_requests(Upkeep(runtime, mailboxes, folders, mails).on_timer))

    # Mail may have come while nothing listened, and the public URL may have changed.
    tenants = (await runtime.catalog.tenants()).values()
    await asyncio.gather(
        *(mailboxes.ask_for_turn(it.name, address) for it in tenants for address in it.watches)
    )

    sweepers = [
        sweep(runtime.database, it.backlog, runtime.lease) for it in (mailboxes, mails, intake.answers)
    ]
    async with background(*sweepers), consumer.running(), upkeep.running():
        yield
