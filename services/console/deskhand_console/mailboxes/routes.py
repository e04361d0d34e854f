from fastapi import APIRouter

from deskhand.runtime import Runtime
from deskhand_console.api.callers import Forwarded
from deskhand_console.api.pages import Page, WidePaging
from deskhand_console.mailboxes.health import Mailbox, watched_mailboxes


def router(runtime: Runtime) -> APIRouter:
    routes = APIRouter(tags=["mail"])

    @routes.get("/mailboxes")
    async def list_mailboxes(caller: Forwarded, window: WidePaging) -> Page[Mailbox]:
        """Scope read. Every watched mailbox."""
        return window.of(await watched_mailboxes(runtime, caller))

    return routes
