from fastapi import APIRouter, Request, Response

from deskhand.catalog.applications import ApplicationName
from deskhand.runtime import Runtime
from deskhand_console.authorizations.applications import Applications
from deskhand_console.web.rendering import done, page
from deskhand_console.web.visitors import Visitor


def router(runtime: Runtime) -> APIRouter:
    routes, applications = APIRouter(), Applications(runtime)

    @routes.get("/microsoft")
    async def show(request: Request, visitor: Visitor) -> Response:
        listed = applications.listed(visitor.caller)
        return page(request, "authorizations/templates/microsoft.html", applications=listed)

    @routes.post("/microsoft/{application}/revoke")
    async def revoke(request: Request, visitor: Visitor, application: ApplicationName) -> Response:
        revoked = await applications.revoke(visitor.caller, application)
        return done(request, "/microsoft", f"{revoked.title} is revoked. Its tools have stopped.")

    return routes
