"""Keeps the webhook quick under load. Graph delays, and then drops, the notifications of a slow one."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress

from deskhand.bus.topics import Event

_CROWD = 16
_LONGEST_DEFERRAL_SECONDS = 0.2
_YOUNG_AT_ONCE, _YOUNG_SECONDS = 16, 0.05


class Priority:
    """A request takes several rounds of the event loop, and a round that reads a thousand mails is long."""

    def __init__(self) -> None:
        self._requests = 0
        self._calm = asyncio.Event()
        self._calm.set()

    @contextmanager
    def request(self) -> Iterator[None]:
        self._requests += 1
        if self._requests >= _CROWD:
            self._calm.clear()
        try:
            yield
        finally:
            self._requests -= 1
            if self._requests < _CROWD:
                self._calm.set()

    def after_requests(
        self, handler: Callable[[Event], Awaitable[None]]
    ) -> Callable[[Event], Awaitable[None]]:
        """Events begin a few at a time. One that is slow stops counting, so it holds up no other."""
        young = asyncio.Semaphore(_YOUNG_AT_ONCE)

        async def handle(event: Event) -> None:
            await young.acquire()
            with ExitStack() as place:
                place.callback(young.release)
                with suppress(TimeoutError):
                    async with asyncio.timeout(_LONGEST_DEFERRAL_SECONDS):
                        await self._calm.wait()
                place.callback(asyncio.get_running_loop().call_later(_YOUNG_SECONDS, place.close).cancel)
                await handler(event)

        return handle
