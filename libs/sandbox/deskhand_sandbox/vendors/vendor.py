"""What every HTTP stand-in has: a loopback server, a record of requests, and faults on demand."""

from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any, Literal, Self

from aiohttp import web

from deskhand_sandbox.loopback import on_loopback

Json = dict[str, Any]
# `throttle` and `outage` come before the request is acted on, and `lose_answer` after.
Fault = Literal["throttle", "outage", "lose_answer"]


@dataclass(frozen=True)
class Seen:
    method: str
    target: str
    body: str


class Refusal(Exception):
    def __init__(self, status: int, body: Json, headers: dict[str, str] | None = None) -> None:
        self.status, self.body, self.headers = status, body, headers


class Vendor(ABC):
    url = ""

    def __init__(self) -> None:
        self.requests: list[Seen] = []
        self._faults: list[tuple[Fault, str]] = []

    @abstractmethod
    def routes(self) -> list[web.RouteDef]: ...

    @abstractmethod
    async def admit(self, request: web.Request) -> None:
        """Raises Refusal for wrong credentials or protocol."""

    @abstractmethod
    def throttled(self) -> Refusal: ...

    def inject(self, fault: Fault, method: str = "") -> None:
        """For the next request, or the next with that method."""
        self._faults.append((fault, method))

    @asynccontextmanager
    async def serve(self) -> AsyncIterator[Self]:
        app = web.Application(middlewares=[self._around], client_max_size=2**25)
        app.add_routes(self.routes())
        async with on_loopback(app) as self.url:
            yield self

    @web.middleware
    async def _around(
        self, request: web.Request, handler: Callable[[web.Request], Awaitable[web.StreamResponse]]
    ) -> web.StreamResponse:
        self.requests.append(
            Seen(request.method, request.raw_path, (await request.read()).decode(errors="replace"))
        )
        try:
            await self.admit(request)
            fault = self._take_fault(request.method)
            if fault == "throttle":
                raise self.throttled()
            if fault == "outage":
                return web.Response(status=503, text="Service Unavailable")
            response = await handler(request)
        except Refusal as refusal:
            return web.json_response(refusal.body, status=refusal.status, headers=refusal.headers)
        if fault == "lose_answer" and request.transport:
            request.transport.abort()
        return response

    def _take_fault(self, method: str) -> Fault | None:
        for entry in self._faults:
            if entry[1] in ("", method):
                self._faults.remove(entry)
                return entry[0]
        return None
