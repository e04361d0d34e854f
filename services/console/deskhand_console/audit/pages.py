from fastapi import APIRouter, Request, Response

from deskhand_console.api.pages import Paging
from deskhand_console.audit.log import AuditLog
from deskhand_console.audit.routes import Filters, Version
from deskhand_console.web.rendering import page
from deskhand_console.web.visitors import Visitor


def router(log: AuditLog) -> APIRouter:
    routes = APIRouter()

    @routes.get("/audit")
    async def show_all(request: Request, visitor: Visitor, window: Paging, filters: Filters) -> Response:
        entries = await log.page(visitor.caller, window, filters)
        return page(request, "audit/templates/entries.html", entries=entries, filtered=any(filters.values()))

    @routes.get("/audit/{id}/{version}")
    async def show(request: Request, visitor: Visitor, id: str, version: Version) -> Response:
        return page(request, "audit/templates/entry.html", entry=await log.entry(visitor.caller, id, version))

    @routes.post("/audit/verify")
    async def verify(request: Request, visitor: Visitor) -> Response:
        return page(request, "audit/templates/verified.html", report=await log.verify(visitor.caller))

    return routes
