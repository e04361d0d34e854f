"""Reads a noticed mail from Graph, and decides whether it gets a run."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from deskhand.catalog.tenant import Tenant
from deskhand.db import Row
from deskhand.errors import Unavailable
from deskhand.graph.mailbox import MailboxClient
from deskhand.mail.message import Mail
from deskhand.runtime import Runtime
from deskhand.v1.events_pb2 import MailNoticed
from deskhand_ingest.answers import Answers
from deskhand_ingest.authority import context_of
from deskhand_ingest.bounces import note_bounce
from deskhand_ingest.failures import require_authorized, setback
from deskhand_ingest.folders import Folders, misplacement
from deskhand_ingest.mails import Accepted, Mails, PassedOver

_MOST_HOPS = 3
_LONGEST_WAIT_SECONDS = 60
# A notification can be quicker than the copy of the mailbox that answers reads.
_LOOKS_FOR_MISSING_MAIL = 3


class Intake:
    def __init__(self, runtime: Runtime, folders: Folders, mails: Mails) -> None:
        self._runtime = runtime
        self._folders = folders
        self._mails = mails
        self.answers = Answers(runtime)
        self._reading: Counter[tuple[str, str]] = Counter()
        self._share = max(1, runtime.settings.events_in_flight // 4)

    async def on_noticed(self, event: MailNoticed) -> None:
        async with self._mails.claims.hold(event.mail_id):
            if (row := await self._mails.waiting(event.mail_id)) is None:
                return
            try:
                with self._within_share(row):
                    await self._mails.settle(row, await self._judge(row))
                return
            except Exception as error:
                reason, seconds = setback(error, row["attempts"], _LONGEST_WAIT_SECONDS)
        # Outside the claim, whose renewal would lengthen a short wait.
        await self._mails.delay(row, reason, seconds)

    @contextmanager
    def _within_share(self, row: Row) -> Iterator[None]:
        """A flooded or stalled mailbox must not fill the room that the consumer has for events."""
        key = (row["tenant"], row["mailbox"])
        if self._reading[key] >= self._share:
            raise Unavailable("It waits behind other mail of its mailbox.")
        self._reading[key] += 1
        try:
            yield
        finally:
            self._reading[key] -= 1

    async def _judge(self, row: Row) -> Accepted | PassedOver:
        mailbox = row["mailbox"]
        tenant = await self._tenant(row)
        if not (settings := tenant.config.mailboxes.get(mailbox)) or not settings.agent:
            return PassedOver("skipped", "Its mailbox is no longer watched.")
        if row["sent_by_agent"]:  # Graph announces each reply too, and it need not be read.
            return PassedOver("skipped", "An agent sent it from this mailbox.")
        require_authorized(tenant)
        box = MailboxClient(self._runtime.graph, tenant, mailbox)
        mail = await box.message(row["message_id"], with_notices=True)
        if mail is None:
            if row["attempts"] + 1 < _LOOKS_FOR_MISSING_MAIL:
                raise Unavailable("Microsoft Graph does not show it yet.")
            return PassedOver("misplaced", "It left the mailbox before it could be read.")
        if mail.notice:
            return PassedOver("skipped", await self.answers.take(tenant, row, mail))
        if mail.reports_on:
            await note_bounce(self._runtime, box, row["id"], mail)
        if reason := await self._never_for_agent(tenant, mailbox, mail):
            return PassedOver("skipped", reason)
        folder = await self._folders.find(tenant, mailbox, mail.folder_id)
        if reason := misplacement(folder, mail.received_at) if folder else "It is in a hidden folder.":
            return PassedOver("misplaced", reason)
        context = await context_of(self._runtime, tenant, mailbox, mail)
        if context.hops >= _MOST_HOPS:
            return PassedOver(
                "skipped", f"Agents have passed it on {context.hops} times, which looks like a loop."
            )
        return Accepted(settings.agent, mail, context.under(tenant.config.agents[settings.agent].mode))

    async def _tenant(self, row: Row) -> Tenant:
        catalog = self._runtime.catalog
        if row["mailbox"] not in (tenant := await catalog.tenant(row["tenant"])).watches:
            await catalog.refresh()  # Another replica may have heard of the mailbox first.
            return await catalog.tenant(row["tenant"])
        return tenant

    async def _never_for_agent(self, tenant: Tenant, mailbox: str, mail: Mail) -> str:
        if mail.is_draft:
            return "It is a draft."
        if mail.received_at < tenant.watches[mailbox].connected_at:
            return "It arrived before the mailbox was connected."
        # Either's entry tells if the two are one, and a proven sender's is needed anyway.
        either = mailbox if mail.proof == "none" else mail.sender
        own = (await self._runtime.directory.lookup(tenant, either)).addresses
        # A web form borrows the mailbox's address, from outside, and names the real writer in Reply-To.
        from_form = mail.proof != "internal" and not own.issuperset(mail.reply_to)
        from_itself = own.issuperset((mailbox, mail.sender)) and not from_form
        return "It is from the mailbox's own address." if from_itself else ""
