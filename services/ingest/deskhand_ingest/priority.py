"""Keeps the webhook quick under load. Graph delays, and then drops, the notifications of a slow one."""

import asyncio
from collections.abc import Awaitable, Callable

from deskhand.bus.topics import Event

_STARTS_AT_ONCE = 8


def behind_requests(handler: Callable[[Event], Awaitable[None]]) -> Callable[[Event], Awaitable[None]]:
    """Only a few events begin in one round of the event loop, however many are under way.

    A request takes several rounds, and a round in which a thousand mails are read lasts a second.
    """
    gate = asyncio.Semaphore(_STARTS_AT_ONCE)

    async def handle(event: Event) -> None:
        async with gate:
            await asyncio.sleep(0)
        await handler(event)

    return handle
