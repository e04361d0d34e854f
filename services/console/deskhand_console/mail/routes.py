from fastapi import APIRouter

from deskhand.bus.dead_letters import request_replay
from deskhand.runtime import Runtime
from deskhand_console.api.callers import Admin, Reader
from deskhand_console.api.pages import Page, Paging
from deskhand_console.mail.dead_letters import DeadLetter, dead_letters
from deskhand_console.mail.skipped import IdentifiedMail, SkippedMail, identified, skipped_mail


def router(runtime: Runtime) -> APIRouter:
    routes, database = APIRouter(tags=["mail"]), runtime.database

    @routes.get("/skipped-mail")
    async def list_skipped_mail(caller: Reader, window: Paging) -> Page[SkippedMail]:
        """Scope read. Newest first."""
        return await skipped_mail(database, caller, window)

    @routes.get("/skipped-mail/{id}")
    async def get_skipped_mail(caller: Reader, id: str) -> IdentifiedMail:
        """Scope read. Its sender and subject are read from the mailbox, for those who may read that."""
        return await identified(runtime, caller, id)

    @routes.get("/dead-letters")
    async def list_dead_letters(caller: Admin, window: Paging) -> Page[DeadLetter]:
        """Scope admin. Events whose handler kept failing, newest first."""
        return await dead_letters(database, caller, window)

    @routes.post("/dead-letters/{id}/replay", status_code=204)
    async def replay_dead_letter(caller: Admin, id: str) -> None:
        """Scope admin. It leaves the list once its handler succeeds."""
        await request_replay(database, id, caller.tenant.name)

    return routes
