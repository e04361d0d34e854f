from typing import Literal

from fastapi import APIRouter, Request, Response

from deskhand_console.api.pages import Paging
from deskhand_console.tickets.queue import Queue
from deskhand_console.tickets.routes import Number
from deskhand_console.tickets.schemas import Status
from deskhand_console.web.rendering import done, page
from deskhand_console.web.visitors import Visitor

_TAG_DAYS = 30


def router(queue: Queue) -> APIRouter:
    routes = APIRouter()

    @routes.get("/tickets")
    async def show_all(
        request: Request, visitor: Visitor, window: Paging, status: Status | Literal["all"] = "open"
    ) -> Response:
        tickets = await queue.page(visitor.caller, window, None if status == "all" else status)
        return page(request, "tickets/templates/tickets.html", tickets=tickets, tab=status)

    @routes.get("/tickets/tags")
    async def show_tags(request: Request, visitor: Visitor, window: Paging) -> Response:
        tags = window.of(await queue.tag_counts(visitor.caller, _TAG_DAYS))
        return page(request, "tickets/templates/tags.html", tags=tags, days=_TAG_DAYS)

    @routes.get("/tickets/{number}")
    async def show(request: Request, visitor: Visitor, number: Number) -> Response:
        return page(request, "tickets/templates/ticket.html", ticket=await queue.get(visitor.caller, number))

    @routes.post("/tickets/{number}/close")
    async def close(request: Request, visitor: Visitor, number: Number) -> Response:
        await queue.set_status(visitor.caller, number, "closed")
        return done(request, "/tickets", f"Ticket {number} is closed.")

    @routes.post("/tickets/{number}/reopen")
    async def reopen(request: Request, visitor: Visitor, number: Number) -> Response:
        await queue.set_status(visitor.caller, number, "open")
        return done(request, f"/tickets/{number}", f"Ticket {number} is open again.")

    return routes
