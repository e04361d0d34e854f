"""What a request passes before it is routed: a token first, and only then a bounded, well-formed body."""

from codecs import BOM_UTF8
from contextlib import suppress

from fastapi import Request
from pydantic_core import from_json
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from deskhand.catalog.cache import Catalog
from deskhand_console.api.callers import Caller
from deskhand_console.api.problems import answer_problem

PREFIX = "/api/v1"
# Its body may be YAML.
_IMPORT = "/tools/import-openapi"
_LARGEST_BODY = 2**20
_LARGEST_UPLOAD = 16 * 2**20


class Gate:
    def __init__(self, app: ASGIApp, catalog: Catalog) -> None:
        self._app = app
        self._catalog = catalog

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)

        async def send_private(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(
                    {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}
                )
            await send(message)

        try:
            with suppress(ClientDisconnect):
                if scope["path"] != f"{PREFIX}/openapi.json":
                    receive = await self._admit(request)
                await self._app(scope, receive, send_private)
        except Exception as error:
            await (await answer_problem(request, error))(scope, receive, send_private)

    async def _admit(self, request: Request) -> Receive:
        authorization = request.headers.get("authorization", "")
        token = await self._catalog.authenticate(authorization)
        tenant = await self._catalog.tenant(token.tenant)
        request.state.caller = Caller(token, tenant, self._catalog.forwarding(authorization.split()[-1]))
        path = request.scope["path"]
        if "\0" in path or b"%00" in request.scope["query_string"]:
            raise HTTPException(400, "The URL holds a NUL character.")
        uploads = token.admin and path.endswith(("/documents", "/files", _IMPORT))
        body = await _read(request, _LARGEST_UPLOAD if uploads else _LARGEST_BODY)
        if not path.endswith(_IMPORT):
            body = _json(body)
        # Every body is JSON, whatever `curl -d` calls it. No cookie is accepted, so no form can forge one.
        MutableHeaders(scope=request.scope)["content-type"] = "application/json"
        unread: list[Message] = [{"type": "http.request", "body": body}]

        async def replay() -> Message:
            return unread.pop() if unread else await request.receive()

        return replay


async def _read(request: Request, limit: int) -> bytes:
    too_large = HTTPException(413, f"The body is larger than {limit >> 20} MiB.")
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_large
    received = bytearray()
    async for chunk in request.stream():
        received += chunk
        if len(received) > limit:
            raise too_large
    return bytes(received)


def _json(received: bytes) -> bytes:
    if body := received.removeprefix(BOM_UTF8).strip():
        try:
            # Stricter than FastAPI's parser, which lets in NaN, endless nesting and broken surrogates.
            from_json(body, allow_inf_nan=False)
        except ValueError as error:
            raise HTTPException(400, f"The body is not JSON in UTF-8: {error}") from None
    return body
