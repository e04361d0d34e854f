from fastapi import APIRouter

from deskhand_console.api.callers import Forwarded, Reader
from deskhand_console.api.pages import Page, WidePaging
from deskhand_console.connections.gateway import Connection, Connections, VendorSignIn


def router(connections: Connections) -> APIRouter:
    routes = APIRouter(prefix="/connections", tags=["connections"])

    @routes.get("")
    async def list_connections(caller: Reader, window: WidePaging) -> Page[Connection]:
        """Scope read."""
        return window.of(await connections.listed(caller))

    @routes.post("/{name}/connect")
    async def connect(caller: Forwarded, name: str) -> VendorSignIn:
        """Scope admin. Whoever signs in at the link gives the connection its own credentials."""
        return await connections.begin(caller, name, mine=False)

    @routes.post("/{name}/disconnect", status_code=204)
    async def disconnect(caller: Forwarded, name: str, user: str = "") -> None:
        """Scope admin, or that user. Forgets the tokens. The grant at the vendor is left as it is."""
        await connections.disconnect(caller, name, user)

    return routes
