"""What a contender declares, and what it is given.

`Contender.start` names an async context manager, which each worker process enters once:

    @asynccontextmanager
    async def start(servers: Servers) -> AsyncIterator[Run]:
        ...        # Migrate, connect, start service processes.
        yield run  # Does one whole run, and returns the model's last answer once that is committed.

A worker's CPU time includes that of all its descendants, so start services as children, not as daemons.
Workers start one after another.
"""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import NamedTuple

Run = Callable[[], Awaitable[str]]


class BenchError(Exception):
    """The benchmark could not produce a figure that can be trusted."""


class Cell(NamedTuple):
    processes: int
    in_flight: int  # Runs at once, in each process.

    def __str__(self) -> str:
        return f"{self.processes}x{self.in_flight}"


ONE_AT_A_TIME = Cell(1, 1)


@dataclass(frozen=True)
class Servers:
    database_url: str  # An empty database, shared by this contender's workers.
    stub_url: str
    kafka_bootstrap: str | None  # A broker with no topics, if the contender asked for one.
    folder: str  # For logs and other files. Kept until the next benchmark.


@dataclass(frozen=True)
class Contender:
    name: str
    start: str  # "module:function"
    cells: tuple[Cell, ...]
    warm_up_seconds: float = 1.5  # Spent each time that workers are added.
    # Spent before that, with four runs in flight. Batches are too few to warm a broker's JIT compiler.
    light_warm_up_seconds: float = 0
    needs_kafka: bool = False
    # A peer has an environment of its own, pinned in bench/peers/ENVIRONMENT.txt.
    environment: str = ""
    # Its "run" is one authenticated tool call through a gateway.
    is_gateway: bool = False
    # It must be seen to export spans.
    traced: bool = False

    @property
    def is_peer(self) -> bool:
        return bool(self.environment)
