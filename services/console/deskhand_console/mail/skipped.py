"""Mail that got no run."""

from datetime import UTC, datetime

import uuid_utils
from pydantic import BaseModel, Field

from deskhand.db import Database
from deskhand.errors import NotFound
from deskhand.flow.audience import admits
from deskhand.graph.mailbox import MailboxClient
from deskhand.ids import parse_id
from deskhand.mail.audience import audience_in
from deskhand.mail.message import parse_message
from deskhand.runtime import Runtime
from deskhand_console.api.callers import Caller
from deskhand_console.api.pages import Page, Window

_SKIPPED = """
SELECT id, mailbox, message_id, state, reason FROM ingest.mails
WHERE tenant = $1 AND state IN ('skipped', 'misplaced')
"""
_PAGE = f"{_SKIPPED} AND id < $2 ORDER BY id DESC LIMIT $3"
_ONE = f"{_SKIPPED} AND id = $2"
_NOT_YOURS = "You may not read this mail, so its sender and subject are withheld."


class SkippedMail(BaseModel):
    id: str
    mailbox: str
    message_id: str = Field(description="Graph's immutable id")
    state: str = Field(description="skipped, or misplaced if a move to a watched folder would bring it back")
    reason: str
    noticed_at: datetime


class IdentifiedMail(SkippedMail):
    sender: str | None = None
    subject: str | None = None
    received_at: datetime | None = None
    unseen: str = Field("", description="Why those three are null")


async def skipped_mail(database: Database, caller: Caller, window: Window) -> Page[SkippedMail]:
    rows, cursor = window.cut(
        await database.pool.fetch(_PAGE, caller.tenant.name, window.before_id(), window.limit + 1)
    )
    return Page(items=[SkippedMail(**row, noticed_at=_made_at(row["id"])) for row in rows], next=cursor)


async def identified(runtime: Runtime, caller: Caller, mail_id: str) -> IdentifiedMail:
    """Asks the mailbox, since nothing of a skipped mail's content is stored."""
    tenant, mail_id = caller.tenant, parse_id(mail_id, "skipped mail")
    if not (row := await runtime.database.pool.fetchrow(_ONE, tenant.name, mail_id)):
        raise NotFound(f"There is no skipped mail {mail_id}.")
    known, mailbox = {**row, "noticed_at": _made_at(mail_id)}, row["mailbox"]
    keys = await caller.limits(runtime.directory)
    if keys is not None and not admits(tenant.mailbox_audience(mailbox), keys):
        return IdentifiedMail(**known, unseen=_NOT_YOURS)
    if mailbox not in tenant.watches or not tenant.is_authorized("mail"):
        return IdentifiedMail(**known, unseen="Deskhand may no longer read its mailbox.")
    if not (found := await MailboxClient(runtime.graph, tenant, mailbox).item(row["message_id"])):
        return IdentifiedMail(**known, unseen="It is no longer in its mailbox.")
    mail = await parse_message(found)
    if keys is not None and not admits(mail.source(audience_in(tenant, mailbox, mail)).readers, keys):
        return IdentifiedMail(**known, unseen=_NOT_YOURS)
    return IdentifiedMail(**known, sender=mail.sender, subject=mail.subject, received_at=mail.received_at)


def _made_at(row_id: str) -> datetime:
    return datetime.fromtimestamp(uuid_utils.UUID(row_id).timestamp / 1000, UTC)
