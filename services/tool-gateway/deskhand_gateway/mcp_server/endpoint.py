"""/mcp: authenticates each request, then hands it to the SDK's streamable HTTP transport."""

import asyncio
from contextlib import suppress
from importlib import import_module

from fastapi import Request
from fastapi.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send
from yarl import URL

from deskhand.catalog.requesters import agent_of
from deskhand.catalog.tokens import Token
from deskhand.db import OUTAGES
from deskhand.errors import Forbidden, Invalid, Throttled, Unauthenticated, retry_header
from deskhand.runtime import Runtime
from deskhand_gateway.rpc.gateway import Gateway

PATH = "/mcp"
_LOOPBACK = ("localhost", "127.0.0.1", "::1")


class Endpoint:
    def __init__(self, runtime: Runtime, gateway: Gateway) -> None:
        self._runtime = runtime
        self._gateway = gateway
        self._wanted = asyncio.Event()
        self._transport: asyncio.Future[ASGIApp] = asyncio.get_running_loop().create_future()

    async def serve(self) -> None:
        """The SDK takes a second to import, so it waits for the first client."""
        await self._wanted.wait()
        server = await asyncio.to_thread(import_module, f"{__package__}.server")
        manager = server.session_manager(self._runtime, self._gateway)
        async with manager.run():
            self._transport.set_result(manager.handle_request)
            await asyncio.Event().wait()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope)
        try:
            request.state.token = await self._admit(request)
        except Unauthenticated as error:
            answer: ASGIApp = PlainTextResponse(str(error), 401, {"WWW-Authenticate": "Bearer"})
        except (Forbidden, Invalid) as error:
            answer = PlainTextResponse(str(error), 403)
        except Throttled as error:
            answer = PlainTextResponse(str(error), 429, retry_header(error))
        except OUTAGES:
            answer = PlainTextResponse("The database is not reachable.", 503)
        else:
            self._wanted.set()
            answer = await asyncio.shield(self._transport)
        await answer(scope, receive, send)

    async def _admit(self, request: Request) -> Token:
        if (origin := request.headers.get("origin")) and not self._is_own(origin):
            raise Forbidden("Pages of other sites may not call this.")
        token = await self._runtime.catalog.authenticate(request.headers.get("authorization"))
        token.require("invoke")
        agent_of(await self._runtime.catalog.tenant(token.tenant), token, "")
        return token

    def _is_own(self, origin: str) -> bool:
        with suppress(ValueError):
            return URL(origin).host in (*_LOOPBACK, URL(self._runtime.settings.public_url or "").host or "")
        return False
