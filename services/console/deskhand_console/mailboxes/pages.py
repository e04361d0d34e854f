from fastapi import APIRouter, Request, Response

from deskhand.runtime import Runtime
from deskhand_console.api.pages import Paging
from deskhand_console.mailboxes.health import watched_mailboxes
from deskhand_console.web.rendering import page
from deskhand_console.web.visitors import Visitor


def router(runtime: Runtime) -> APIRouter:
    routes = APIRouter()

    @routes.get("/mailboxes")
    async def show(request: Request, visitor: Visitor, window: Paging) -> Response:
        watched = await watched_mailboxes(runtime, visitor.caller)
        shown = window.of(sorted(watched, key=lambda it: it.health == "healthy"))
        return page(request, "mailboxes/templates/mailboxes.html", watched=watched, mailboxes=shown)

    return routes
