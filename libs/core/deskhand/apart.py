"""Runs a parser on a stranger's file in a process of its own, which can be held to limits and killed."""

import asyncio
import os
import resource
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pkgutil import resolve_name

from deskhand.errors import Invalid, Unavailable

_SECONDS = 60
_MEMORY_BYTES = 2**30
_AT_ONCE = 2
_REFUSED = 3


@cache
def _room(loop: asyncio.AbstractEventLoop) -> asyncio.Semaphore:
    return asyncio.Semaphore(_AT_ONCE)


async def apart(function: str, content: bytes, *arguments: str) -> bytes:
    """`function` is `module:name`. It takes the content and the arguments, and may raise Invalid."""
    async with _room(asyncio.get_running_loop()):
        try:
            process = await asyncio.create_subprocess_exec(
                *(sys.executable, "-P", "-m", __name__, function, *arguments),
                stdin=asyncio.subprocess.PIPE,
                stdout=asyncio.subprocess.PIPE,
                stderr=asyncio.subprocess.DEVNULL,
                # None of the service's secrets, and no thread for each core, whose stacks count as memory.
                env={
                    "PYTHONPATH": os.pathsep.join(filter(None, sys.path)),
                    "RAYON_NUM_THREADS": "1",
                    "OPENBLAS_NUM_THREADS": "1",
                },
            )
        except OSError:
            raise Unavailable("No process could be started to read the file.") from None
        try:
            answer, _ = await asyncio.wait_for(process.communicate(content), _SECONDS)
        except TimeoutError:
            raise Invalid(f"The file takes more than {_SECONDS} s to work through.") from None
        finally:
            with suppress(ProcessLookupError):
                process.kill()
            await process.wait()
    if process.returncode == _REFUSED:
        raise Invalid(answer.decode())
    if process.returncode:
        raise Invalid("The file is damaged, or needs more than 1 GB of memory.")
    return answer


def _main(function: str, *arguments: str) -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_CPU, (_SECONDS, _SECONDS))  # In case the service dies first.
    if sys.platform == "linux":
        resource.setrlimit(resource.RLIMIT_DATA, (_MEMORY_BYTES, _MEMORY_BYTES))
    work: Callable[..., bytes] = resolve_name(function)
    try:
        sys.stdout.buffer.write(work(sys.stdin.buffer.read(), *arguments))
    except Invalid as refusal:
        sys.stdout.buffer.write(str(refusal)[:500].encode(errors="replace"))
        sys.exit(_REFUSED)


if __name__ == "__main__":
    _main(*sys.argv[1:])
