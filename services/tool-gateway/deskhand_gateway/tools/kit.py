"""What tools are built with, once for the process."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from functools import cached_property
from typing import TYPE_CHECKING

import aiohttp
import grpc

from deskhand.rpc import open_channel
from deskhand.runtime import Runtime
from deskhand.settings import required
from deskhand_gateway.connections.guard import public_only_session
from deskhand_gateway.connections.hub import Hub

if TYPE_CHECKING:
    from deskhand_gateway.tools.toolbox import Toolbox


class Kit:
    # For a tool that looks at the others. The toolbox sets it.
    toolbox: "Toolbox"

    def __init__(self, runtime: Runtime, public_only: aiohttp.ClientSession, closing: AsyncExitStack) -> None:
        self.runtime = runtime
        # Refuses private addresses.
        self.public_only = public_only
        # For whatever a family opens and keeps.
        self.closing = closing
        self.hub = Hub(runtime, public_only)
        closing.push_async_callback(self.hub.close)

    @cached_property
    def knowledge(self) -> grpc.aio.Channel:
        """Opened at first use: a gateway whose agents use no knowledge needs no such service."""
        channel = self.runtime.knowledge_channel()
        self.closing.push_async_callback(channel.close, None)
        return channel

    @cached_property
    def orchestrator(self) -> grpc.aio.Channel:
        """Opened at first use: only prompt tools need it."""
        settings = self.runtime.settings
        channel = open_channel(settings, required(settings.orchestrator_address, "orchestrator_address"))
        self.closing.push_async_callback(channel.close, None)
        return channel


@asynccontextmanager
async def open_kit(runtime: Runtime) -> AsyncIterator[Kit]:
    async with public_only_session() as http, AsyncExitStack() as closing:
        yield Kit(runtime, http, closing)
