from fastapi import APIRouter, Request, Response

from deskhand_console.api.pages import Paging
from deskhand_console.connections.gateway import CALLBACK, Connections
from deskhand_console.sign_in.sessions import Sessions
from deskhand_console.web.rendering import done, page
from deskhand_console.web.visitors import Form, Visitor


def router(connections: Connections, sessions: Sessions) -> APIRouter:
    routes = APIRouter()

    @routes.get("/connections")
    async def show(request: Request, visitor: Visitor, window: Paging) -> Response:
        listed = window.of(await connections.listed(visitor.caller))
        return page(request, "connections/templates/connections.html", connections=listed)

    @routes.post("/connections")
    async def act(request: Request, visitor: Visitor, form: Form) -> Response:
        caller, name, mine = visitor.caller, form.get("name", ""), form.get("whose") == "mine"
        if form.get("action") == "disconnect":
            user = (caller.token.subject or "") if mine else form.get("user", "")
            await connections.disconnect(caller, name, user)
            return done(request, "/connections", f"The sign-in to {name} is forgotten.")
        # A page with a link, since the content policy lets no form lead to another site.
        begun = await connections.begin(caller, name, mine=mine)
        return page(request, "connections/templates/leaving.html", name=name, mine=mine, begun=begun)

    @routes.get(CALLBACK)
    async def come_back(request: Request) -> Response:
        visitor = await sessions.caller(request.cookies.get(sessions.cookie, ""))
        name = await connections.finish(visitor, request.query_params)
        return page(request, "connections/templates/connected.html", name=name, signed_in=bool(visitor))

    return routes
