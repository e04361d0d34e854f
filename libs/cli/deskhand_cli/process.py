"""A process's settings and its life."""

import asyncio
import gc
import os
import signal
from contextlib import AbstractAsyncContextManager
from typing import Any

import uvloop
from pydantic import ValidationError

from deskhand.errors import Invalid
from deskhand.settings import Settings
from deskhand.values import describe_errors
from deskhand_cli import YOUNG_OBJECTS


def load_settings(**overrides: Any) -> Settings:
    try:
        return Settings(**overrides)
    except ValidationError as error:
        named = (
            {**it, "loc": [f"DESKHAND_{part}".upper() for part in it["loc"][:1]]} for it in error.errors()
        )
        raise Invalid(describe_errors(named)) from None


def run_until_stopped(services: AbstractAsyncContextManager[object]) -> None:
    """A signal drains what has started, or abandons the start. A second Ctrl-C exits at once."""
    uvloop.run(_run(services))


def tune_collector() -> None:
    gc.freeze()  # The collector need never walk the imported modules again.
    gc.set_threshold(YOUNG_OBJECTS)


async def _run(services: AbstractAsyncContextManager[object]) -> None:
    started, stopping = asyncio.Event(), asyncio.Event()

    async def serve() -> None:
        async with services:
            tune_collector()
            started.set()
            await stopping.wait()

    def stop(number: signal.Signals) -> None:
        if stopping.is_set():
            if number == signal.SIGINT:
                os._exit(130)
        elif not started.is_set():
            serving.cancel()
        stopping.set()

    serving = asyncio.create_task(serve())
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stop, number)
    await asyncio.wait([serving])
    if not serving.cancelled():
        serving.result()
