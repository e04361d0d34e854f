from fastapi import APIRouter

from deskhand.runtime import Runtime
from deskhand_console.api.callers import Forwarded
from deskhand_console.api.pages import Page, Paging
from deskhand_console.reminders.pending import Reminder, cancel, pending_reminders


def router(runtime: Runtime) -> APIRouter:
    routes = APIRouter(tags=["runs"])

    @routes.get("/reminders")
    async def list_reminders(caller: Forwarded, window: Paging) -> Page[Reminder]:
        """Scope read. The pending ones."""
        return await pending_reminders(runtime, caller, window)

    @routes.delete("/reminders/{id}", status_code=204)
    async def cancel_reminder(caller: Forwarded, id: str) -> None:
        """Scope admin."""
        await cancel(runtime, caller, id)

    return routes
