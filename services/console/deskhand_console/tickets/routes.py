from typing import Annotated

from fastapi import APIRouter, Path, Query

from deskhand_console.api.callers import Forwarded
from deskhand_console.api.pages import Page, Paging, WidePaging
from deskhand_console.tickets.queue import Queue
from deskhand_console.tickets.schemas import Status, TagCount, Ticket

Number = Annotated[int, Path(gt=0, lt=2**31)]


def router(queue: Queue) -> APIRouter:
    routes = APIRouter(tags=["tickets"])

    @routes.get("/tickets")
    async def list_tickets(caller: Forwarded, window: Paging, status: Status | None = None) -> Page[Ticket]:
        """Scope read or approve. Newest first."""
        return await queue.page(caller, window, status)

    @routes.get("/tickets/{number}")
    async def get_ticket(caller: Forwarded, number: Number) -> Ticket:
        """Scope read or approve. Content needs scope admin, or a subject whom its label admits."""
        return await queue.get(caller, number)

    @routes.post("/tickets/{number}/close")
    async def close_ticket(caller: Forwarded, number: Number) -> Ticket:
        """Scope approve or admin."""
        return await queue.set_status(caller, number, "closed")

    @routes.post("/tickets/{number}/reopen")
    async def reopen_ticket(caller: Forwarded, number: Number) -> Ticket:
        """Scope approve or admin."""
        return await queue.set_status(caller, number, "open")

    @routes.get("/conversation-tags")
    async def count_tags(
        caller: Forwarded, window: WidePaging, days: Annotated[int, Query(ge=1, le=3660)] = 30
    ) -> Page[TagCount]:
        """Scope read. How many conversations were given each tag in the last days."""
        return window.of(await queue.tag_counts(caller, days))

    return routes
