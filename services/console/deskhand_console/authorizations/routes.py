from fastapi import APIRouter

from deskhand.catalog.applications import ApplicationName
from deskhand.runtime import Runtime
from deskhand_console.api.callers import Forwarded
from deskhand_console.api.pages import Page, WidePaging
from deskhand_console.authorizations.applications import Applications, Authorization


def router(runtime: Runtime) -> APIRouter:
    routes, applications = APIRouter(prefix="/authorizations", tags=["authorizations"]), Applications(runtime)

    @routes.get("")
    async def list_authorizations(caller: Forwarded, window: WidePaging) -> Page[Authorization]:
        """Scope read."""
        return window.of(applications.listed(caller))

    @routes.post("/{application}/revoke")
    async def revoke_authorization(caller: Forwarded, application: ApplicationName) -> Authorization:
        """Scope admin. Its tools fail closed within a second. The grant in Entra is left as it is."""
        return await applications.revoke(caller, application)

    return routes
