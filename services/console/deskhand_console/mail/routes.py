from fastapi import APIRouter

from deskhand.bus.dead_letters import request_replay
from deskhand.db import Database
from deskhand_console.api.callers import Admin, Reader
from deskhand_console.api.pages import Page, Paging
from deskhand_console.mail.dead_letters import DeadLetter, dead_letters
from deskhand_console.mail.skipped import SkippedMail, skipped_mail


def router(database: Database) -> APIRouter:
    routes = APIRouter(tags=["mail"])

    @routes.get("/skipped-mail")
    async def list_skipped_mail(caller: Reader, window: Paging) -> Page[SkippedMail]:
        """Scope read. Newest first."""
        return await skipped_mail(database, caller, window)

    @routes.get("/dead-letters")
    async def list_dead_letters(caller: Admin, window: Paging) -> Page[DeadLetter]:
        """Scope admin. Events whose handler kept failing, newest first."""
        return await dead_letters(database, caller, window)

    @routes.post("/dead-letters/{id}/replay", status_code=204)
    async def replay_dead_letter(caller: Admin, id: str) -> None:
        """Scope admin. It leaves the list once its handler succeeds."""
        await request_replay(database, id, caller.tenant.name)

    return routes
