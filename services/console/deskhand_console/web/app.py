"""The application under /console. A feature adds a router, and keeps its templates in its own folder."""

from pathlib import Path
from typing import cast

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.staticfiles import StaticFiles
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.routing import Mount
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from yarl import URL

from deskhand.console import ROOT
from deskhand.errors import Forbidden, retry_header
from deskhand_console.api.problems import explain
from deskhand_console.sign_in.sessions import Sessions
from deskhand_console.web.rendering import go_to, page
from deskhand_console.web.visitors import SignedOut

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; style-src 'self'; img-src 'self'; script-src 'self'; connect-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "X-DNS-Prefetch-Control": "off",
}


def build_pages(sessions: Sessions, *routers: APIRouter) -> FastAPI:
    pages = FastAPI(
        openapi_url=None, exception_handlers={HTTPException: _sorry, RequestValidationError: _sorry}
    )
    pages.state.sessions = sessions
    pages.state.served = set()
    pages.add_middleware(_Guard)
    pages.mount("/static", StaticFiles(directory=Path(__file__).with_name("static")))
    for router in routers:
        add_pages(pages, router)
    return pages


def add_pages(pages: FastAPI, router: APIRouter) -> None:
    pages.include_router(router)
    pages.state.served |= {getattr(route, "path", "") for route in router.routes}


def mounted_pages(http: FastAPI) -> FastAPI:
    """For whoever hosts the console, and has a page to add."""
    return next(cast(FastAPI, it.app) for it in http.routes if isinstance(it, Mount) and it.path == ROOT)


class _Guard:
    """Every answer gets the content policy, and every error a page. Other sites may only link here."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)

        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(HEADERS)
            await send(message)

        try:
            if request.method != "GET" and request.headers.get("sec-fetch-site", "none") not in (
                "same-origin",
                "none",
            ):
                raise Forbidden("This form was sent from another site, so nothing was done.")
            if "\0" in scope["path"] or b"%00" in scope["query_string"]:
                raise HTTPException(400, "The address holds a NUL character.")
            await self._app(scope, receive, send_guarded)
        except Exception as error:
            await (await _sorry(request, error))(scope, receive, send_guarded)


async def _sorry(request: Request, error: Exception) -> Response:
    if isinstance(error, SignedOut):
        # A form's address is no page to come back to.
        wanted = request.url.path if request.method == "GET" else ""
        query = {"next": wanted, "tenant": request.query_params.get("tenant", "")}
        return go_to(str(URL("/sign-in").with_query({name: it for name, it in query.items() if it})))
    status, detail = explain(error)
    response = page(request, "web/templates/sorry.html", status, detail=detail)
    response.headers.update(retry_header(error))
    return response
