"""Every module here lists what it enters in `CONTENDERS`."""

import importlib
import pkgutil

from bench.contender import Contender

# A shared machine's speed drifts from minute to minute, so those whose ratio counts run next to each other.
_RIVALS = ("dbos-queue", "deskhand", "dbos-direct", "langgraph", "deskhand-grpc", "contextforge")


def discover() -> list[Contender]:
    modules = [
        importlib.import_module(f"{__name__}.{found.name}") for found in pkgutil.iter_modules(__path__)
    ]
    contenders: list[Contender] = [contender for module in modules for contender in module.CONTENDERS]
    return sorted(contenders, key=lambda it: _RIVALS.index(it.name) if it.name in _RIVALS else len(_RIVALS))
