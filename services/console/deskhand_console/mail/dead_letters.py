"""A tenant's dead letters. One that could not be decoded has no tenant, so only the command lists it."""

from datetime import UTC, datetime

from pydantic import BaseModel, Field

from deskhand.db import Database
from deskhand.errors import Invalid
from deskhand_console.api.callers import Caller
from deskhand_console.api.pages import Page, Window

_PAGE = """
SELECT id, consumer, topic, error, failures, failed_at, replay_at IS NOT NULL AS replaying
FROM bus.dead_letters WHERE tenant = $1 AND (failed_at, id) < ($2, $3)
ORDER BY failed_at DESC, id DESC LIMIT $4
"""
_MOMENT = "%Y%m%dT%H%M%S%f"


class DeadLetter(BaseModel):
    id: str
    consumer: str
    topic: str
    error: str
    failures: int = Field(description="How often it has ended here")
    failed_at: datetime
    replaying: bool


async def dead_letters(database: Database, caller: Caller, window: Window) -> Page[DeadLetter]:
    # A replay removes its row, so the cursor cannot be an id alone.
    moment, _, last = window.cursor.partition("_")
    try:
        before = datetime.strptime(moment or "99990101T0000000", _MOMENT).replace(tzinfo=UTC)
    except ValueError:
        raise Invalid("cursor: give the `next` of an earlier page.") from None
    after = (before, Window(last, window.limit).before_id())
    rows, cursor = window.cut(await database.pool.fetch(_PAGE, caller.tenant.name, *after, window.limit + 1))
    items = [DeadLetter(**row) for row in rows]
    return Page(items=items, next=cursor and f"{items[-1].failed_at:{_MOMENT}}_{cursor}")
