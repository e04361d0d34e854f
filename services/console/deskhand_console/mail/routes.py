from fastapi import APIRouter
from pydantic import BaseModel, Field

from deskhand.db import Database
from deskhand_console.api.callers import Reader
from deskhand_console.api.pages import Page, Paging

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


def router(database: Database) -> APIRouter:
    routes = APIRouter(tags=["mail"])

    @routes.get("/skipped-mail")
    async def list_skipped_mail(caller: Reader, window: Paging) -> Page[SkippedMail]:
        """Scope read. Newest first."""
        rows, cursor = window.cut(
            await database.pool.fetch(_SKIPPED, caller.tenant.name, window.before_id(), window.limit + 1)
        )
        return Page(items=[SkippedMail(**row) for row in rows], next=cursor)

    return routes
