from fastapi import APIRouter, Request, Response

from deskhand.runtime import Runtime
from deskhand_console.api.pages import Paging
from deskhand_console.reminders.pending import cancel, pending_reminders
from deskhand_console.web.rendering import done, page
from deskhand_console.web.visitors import Visitor


def router(runtime: Runtime) -> APIRouter:
    routes = APIRouter()

    @routes.get("/reminders")
    async def show(request: Request, visitor: Visitor, window: Paging) -> Response:
        reminders = await pending_reminders(runtime, visitor.caller, window)
        return page(request, "reminders/templates/reminders.html", reminders=reminders)

    @routes.post("/reminders/{id}/cancel")
    async def call_off(request: Request, visitor: Visitor, id: str) -> Response:
        await cancel(runtime, visitor.caller, id)
        return done(request, "/reminders", "The reminder is cancelled.")

    return routes
