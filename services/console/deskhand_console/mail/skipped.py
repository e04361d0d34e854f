"""Mail that got no run."""

from datetime import UTC, datetime

import uuid_utils
from pydantic import BaseModel, Field

from deskhand.db import Database
from deskhand_console.api.callers import Caller
from deskhand_console.api.pages import Page, Window

_SKIPPED = """
SELECT id, mailbox, message_id, state, reason FROM ingest.mails
WHERE tenant = $1 AND id < $2 AND state IN ('skipped', 'misplaced') ORDER BY id DESC LIMIT $3
"""


class SkippedMail(BaseModel):
    id: str
    mailbox: str
    message_id: str = Field(description="Graph's immutable id")
    state: str = Field(description="skipped, or misplaced if a move to a watched folder would bring it back")
    reason: str
    noticed_at: datetime


async def skipped_mail(database: Database, caller: Caller, window: Window) -> Page[SkippedMail]:
    rows, cursor = window.cut(
        await database.pool.fetch(_SKIPPED, caller.tenant.name, window.before_id(), window.limit + 1)
    )
    return Page(items=[SkippedMail(**row, noticed_at=_made_at(row["id"])) for row in rows], next=cursor)


def _made_at(row_id: str) -> datetime:
    return datetime.fromtimestamp(uuid_utils.UUID(row_id).timestamp / 1000, UTC)
