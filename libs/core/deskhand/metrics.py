"""Every metric. Until `measuring` begins, recording one does nothing.

A label's values come from the code or the configuration, never from mail, a model or a caller.
"""

import asyncio
import os
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias

from opentelemetry.metrics import CallbackOptions, Meter, Observation

from deskhand.tasks import every

if TYPE_CHECKING:
    from opentelemetry.sdk.resources import Resource

Labels: TypeAlias = Mapping[str, str]
Reading: TypeAlias = "tuple[Gauge, float, Labels]"

_SECONDS = (0.01, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 20, 40, 80, 160, 320)
_UP_TO_DAYS = (1, 2, 5, 10, 20, 30, 60, 120, 300, 900, 3600, 4 * 3600, 24 * 3600, 72 * 3600)
_TOKENS = tuple(4**power for power in range(2, 11))

_recorders: "dict[Metric, Callable[[float, Labels], None]]" = {}
_counts: "defaultdict[tuple[Metric, tuple[tuple[str, str], ...]], int]" = defaultdict(int)
# The last readings of each survey. The exporter's thread reads them.
_readings: dict[object, list[Reading]] = {}


@dataclass(frozen=True, eq=False)
class Metric:
    name: str
    unit: str
    description: str


class Counter(Metric):
    """It is counted here and read at each export, which is cheaper than the SDK's own."""

    def count(self, labels: Labels) -> None:
        if _recorders:
            _counts[self, tuple(labels.items())] += 1

    def observe(self, options: CallbackOptions) -> list[Observation]:
        return [Observation(n, dict(labels)) for (it, labels), n in _counts.copy().items() if it is self]


@dataclass(frozen=True, eq=False)
class Histogram(Metric):
    buckets: Sequence[float] = _SECONDS

    def record(self, value: float, labels: Labels) -> None:
        if _recorders:
            _recorders[self](value, labels)


class Gauge(Metric):
    def observe(self, options: CallbackOptions) -> list[Observation]:
        taken = [reading for survey in _readings.copy().values() for reading in survey]
        return [Observation(value, labels) for gauge, value, labels in taken if gauge is self]


REPLY_DELAY = Histogram("deskhand.reply.delay", "s", "From a mail's arrival to its reply.", _UP_TO_DAYS)
RUNS = Counter("deskhand.runs", "{run}", "Runs that ended.")
DECISIONS = Counter("deskhand.decisions", "{decision}", "The gateway's verdicts, by the check that decided.")
CALLS = Counter("deskhand.calls", "{call}", "Tool calls that ended.")
THROTTLED = Counter("deskhand.throttled", "{response}", "Requests that were answered 429.")
TOKENS = Histogram("gen_ai.client.token.usage", "{token}", "Tokens of a model call.", _TOKENS)
MODEL_DURATION = Histogram("gen_ai.client.operation.duration", "s", "How long a model call took.")
PROCESS_DURATION = Histogram("messaging.process.duration", "s", "How long an event's handler took.")

LAG = Gauge("deskhand.consumer.lag", "{event}", "Events that this replica has yet to finish.")
DEAD_LETTERS = Gauge("deskhand.dead_letters", "{event}", "Events whose handler kept failing.")
HOLDS = Gauge("deskhand.holds", "{request}", "Requests that wait for a person.")
HOLD_AGE = Gauge("deskhand.hold.age", "s", "How long the oldest request has waited for a person.")
UNKNOWN_OUTCOMES = Gauge("deskhand.unknown_outcomes", "{call}", "Calls that may have had their effect.")
DELAYED = Gauge("deskhand.delayed", "{item}", "Mails and runs that wait to be tried again.")
TIMER_LATENESS = Gauge("deskhand.timer.lateness", "s", "How long the oldest unfired timer has been due.")
MAILBOXES = Gauge("deskhand.mailboxes", "{mailbox}", "Watched mailboxes, by their health.")
SYNC_AGE = Gauge("deskhand.sync.age", "s", "The longest that a mailbox has gone without a full sync.")
AUTHORIZED = Gauge("deskhand.application.authorized", "{application}", "1 while it has its consent.")
CREDENTIAL_LEFT = Gauge("deskhand.credential.remaining", "s", "Until an application's credential expires.")

ALL = [metric for metric in list(globals().values()) if isinstance(metric, Metric)]


@contextmanager
def measuring(resource: "Resource") -> Iterator[None]:
    from opentelemetry.exporter.otlp.proto.http.metric_exporter import OTLPMetricExporter
    from opentelemetry.sdk.metrics import MeterProvider
    from opentelemetry.sdk.metrics.export import PeriodicExportingMetricReader

    provider = MeterProvider([PeriodicExportingMetricReader(OTLPMetricExporter())], resource)
    _register(provider.get_meter("deskhand"))
    try:
        yield
    finally:
        _recorders.clear()
        provider.shutdown()
        _counts.clear()


def _register(meter: Meter) -> None:
    for metric in ALL:
        about: dict[str, Any] = {"unit": metric.unit, "description": metric.description}
        if isinstance(metric, Gauge):
            meter.create_observable_gauge(metric.name, [metric.observe], **about)
        elif isinstance(metric, Histogram):
            about["explicit_bucket_boundaries_advisory"] = metric.buckets
            _recorders[metric] = meter.create_histogram(metric.name, **about).record
        elif isinstance(metric, Counter):
            meter.create_observable_counter(metric.name, [metric.observe], **about)


def is_on() -> bool:
    return bool(_recorders)


async def survey(read: Callable[[], Awaitable[Iterable[Reading]]]) -> None:
    """Keeps gauges current. A reading that fails or hangs leaves a gap, never an old value."""
    if not is_on():
        return
    # Twice for each export.
    seconds = _export_seconds() / 2

    async def take_readings() -> None:
        try:
            async with asyncio.timeout(max(seconds, 10)):
                _readings[read] = list(await read())
        except Exception:
            _readings.pop(read, None)
            raise

    try:
        await every(seconds, take_readings)
    finally:
        _readings.pop(read, None)


def _export_seconds() -> float:
    milliseconds = os.getenv("OTEL_METRIC_EXPORT_INTERVAL", "").strip()
    return int(milliseconds) / 1000 if milliseconds.isdecimal() else 60
