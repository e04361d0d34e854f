"""A mailbox's turn: keep its subscription, then sync its folders, so that no gap lies between the two."""

import logging
from contextlib import suppress

from deskhand.catalog.tenant import Tenant
from deskhand.db import Row
from deskhand.errors import DeskhandError, Unavailable
from deskhand.runtime import Runtime
from deskhand.v1.events_pb2 import TimerFired
from deskhand_ingest.failures import require_authorized, setback
from deskhand_ingest.folders import Folders
from deskhand_ingest.mailboxes import Mailboxes, Report
from deskhand_ingest.mails import Mails
from deskhand_ingest.subscription import Subscription
from deskhand_ingest.sync import Sync, may_hold_news

log = logging.getLogger(__name__)


class Upkeep:
    def __init__(self, runtime: Runtime, mailboxes: Mailboxes, folders: Folders, mails: Mails) -> None:
        self._runtime = runtime
        self._mailboxes = mailboxes
        self._folders = folders
        self._mails = mails
        self._sync = Sync(runtime, mails)

    async def on_timer(self, event: TimerFired) -> None:
        if (turn := await self._mailboxes.begin_turn(event)) is None:
            return
        async with self._mailboxes.claims.hold(turn["id"]):
            # The timer may tell of a change that this replica's cache has not seen.
            await self._runtime.catalog.refresh()
            tenant = (await self._runtime.catalog.tenants()).get(event.tenant)
            if event.tenant in self._runtime.catalog.unloadable:
                return  # It is not gone, so its mailbox keeps its place.
            if tenant is None or event.subject not in tenant.watches:
                await self._retire(tenant, turn)
                return
            report = await self._look_after(tenant, turn)
        await self._mailboxes.end_turn(turn, report)
        if turn["sync_problem"] and not report.sync_problem:
            await self._mails.hurry(tenant.name, event.subject)

    async def _retire(self, tenant: Tenant | None, turn: Row) -> None:
        if tenant and tenant.is_authorized("mail"):
            with suppress(DeskhandError):  # It then expires by itself.
                await Subscription(self._runtime, self._mailboxes, tenant, turn).end()
        await self._mailboxes.forget(turn)

    async def _look_after(self, tenant: Tenant, turn: Row) -> Report:
        report = Report()
        if tenant.is_authorized("mail"):
            try:
                await Subscription(self._runtime, self._mailboxes, tenant, turn).keep()
            except Exception as error:
                report.subscription_problem = self._retry(error, turn, report)
        try:
            require_authorized(tenant)
            await self._sync_folders(tenant, turn, report)
        except Exception as error:
            report.sync_problem = self._retry(error, turn, report)
        return report

    async def _sync_folders(self, tenant: Tenant, turn: Row, report: Report) -> None:
        incoming, unmatched = await self._folders.survey(tenant, turn["address"])
        if unmatched:
            report.sync_problem = f"The mailbox has no folder named {' or '.join(map(repr, unmatched))}."
        synced = True
        for folder, row in incoming:
            try:
                if may_hold_news(folder, row) and not await self._sync.read(
                    tenant, turn["address"], folder, row
                ):
                    synced, report.again_in = False, 0
            except DeskhandError as error:
                # One folder's trouble must not hide the mail in the next.
                synced = False
                report.sync_problem = f"{'/'.join(folder.path)}: {self._retry(error, turn, report)}"
                if isinstance(error, Unavailable) and error.retry_after:
                    break
        report.synced = synced

    def _retry(self, error: Exception, turn: Row, report: Report) -> str:
        """The wait grows only to the polling period, so a mailbox without a subscription is polled."""
        reason, seconds = setback(error, turn["attempts"], self._runtime.settings.poll_seconds)
        report.again_in = max(seconds, report.again_in or 0)
        if not turn["attempts"]:
            log.warning("Mailbox %s of tenant %s has a problem: %s", turn["id"], turn["tenant"], reason)
        return reason
