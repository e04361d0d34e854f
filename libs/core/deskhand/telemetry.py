"""Traces and logs. Neither holds secrets, and only traces can be asked to hold mail content."""

import logging
import os
import re
import threading
import traceback
import uuid
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from datetime import UTC, datetime
from importlib.metadata import version
from typing import TYPE_CHECKING

import orjson
from cachetools import TTLCache
from opentelemetry import context, trace
from opentelemetry.trace import SpanKind, StatusCode
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from deskhand import metrics
from deskhand.errors import DeskhandError

if TYPE_CHECKING:
    from opentelemetry.sdk.resources import Resource

_CONTENT = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"
# Without it, the replicas of a service would write to one series.
_INSTANCE = str(uuid.uuid4())
_REPEAT_SECONDS = 5
_propagator = TraceContextTextMapPropagator()
_UNTRACED = nullcontext(trace.INVALID_SPAN)
_UNSAMPLED = re.compile(r"00-[0-9a-f]{32}-[0-9a-f]{16}-0[02]")
_tracer: trace.Tracer | None = None
_follows_callers = True
# The traceparent of the current trace, if it is not being kept. Its spans then never reach the SDK.
_dropped = ContextVar("dropped", default="")


@contextmanager
def exporting(service: str) -> Iterator[None]:
    """Export spans and metrics over OTLP, as far as the standard variables name an endpoint."""
    measuring = metrics.measuring(_resource(service)) if _is_wanted("METRICS") else nullcontext()
    with tracing(service), measuring:
        yield


@contextmanager
def tracing(service: str) -> Iterator[None]:
    global _tracer, _follows_callers
    if not _is_wanted("TRACES"):
        yield
        return
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor
    from opentelemetry.sdk.trace.sampling import ParentBased

    from deskhand.sampling import Budget

    if shows_content():
        logging.getLogger(__name__).warning("Traces hold mail content, because %s is true", _CONTENT)
    sampler = None if _variable("OTEL_TRACES_SAMPLER") else ParentBased(Budget())
    provider = TracerProvider(sampler, _resource(service))
    _follows_callers = isinstance(provider.sampler, ParentBased)
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    _tracer = provider.get_tracer("deskhand")
    try:
        yield
    finally:
        _tracer = None
        provider.shutdown()


def _variable(name: str) -> str:
    return os.getenv(name, "").strip().lower()


def _is_wanted(signal: str) -> bool:
    endpoint = _variable("OTEL_EXPORTER_OTLP_ENDPOINT") or _variable(f"OTEL_EXPORTER_OTLP_{signal}_ENDPOINT")
    return bool(endpoint) and _variable(f"OTEL_{signal}_EXPORTER") != "none"


def shows_content() -> bool:
    return _variable(_CONTENT) == "true"


def is_tracing() -> bool:
    return _tracer is not None


def _resource(service: str) -> "Resource":
    from opentelemetry.sdk.resources import OTELResourceDetector, Resource

    own = {"service.name": service, "service.version": version("deskhand"), "service.instance.id": _INSTANCE}
    return Resource.create(own).merge(OTELResourceDetector().detect())


def span(
    name: str,
    attributes: Mapping[str, str | int] | None = None,
    kind: SpanKind = SpanKind.INTERNAL,
    parent: str = "",
) -> AbstractContextManager[trace.Span]:
    """`parent` is a W3C traceparent. Without one the span continues the current trace."""
    if _tracer is None or ((dropped := _dropped.get()) and parent in ("", dropped)):
        return _UNTRACED
    if _follows_callers and _UNSAMPLED.fullmatch(parent):
        return _dropping(parent)
    within = _propagator.extract({"traceparent": parent}) if parent else None
    if (started := _tracer.start_span(name, within, kind, attributes)).is_recording():
        return _current(started)
    ids = started.get_span_context()
    return _dropping(f"00-{ids.trace_id:032x}-{ids.span_id:016x}-00")


@contextmanager
def _dropping(parent: str) -> Iterator[trace.Span]:
    token = _dropped.set(parent)
    try:
        yield trace.INVALID_SPAN
    finally:
        _dropped.reset(token)


@contextmanager
def _current(started: trace.Span) -> Iterator[trace.Span]:
    token = context.attach(trace.set_span_in_context(started))
    try:
        with _dropping(""):
            yield started
    except Exception as error:
        # Only the type: a message can quote a mail.
        mark_failed(started, type(error).__name__)
        raise
    finally:
        context.detach(token)
        started.end()


def mark_failed(failed: trace.Span, kind: str) -> None:
    failed.set_attribute("error.type", kind)
    failed.set_status(StatusCode.ERROR)


def traceparent() -> str:
    """The current span, for an event's header or for a row whose work may resume elsewhere."""
    if _tracer is None:
        return ""
    if dropped := _dropped.get():
        return dropped
    carrier: dict[str, str] = {}
    _propagator.inject(carrier)
    return carrier.get("traceparent", "")


def link_to(earlier: str) -> None:
    """Links the current span to a traceparent of another trace, whose work it takes up."""
    if _tracer is None or not earlier or _dropped.get():
        return
    current = trace.get_current_span()
    linked = trace.get_current_span(_propagator.extract({"traceparent": earlier})).get_span_context()
    if linked.is_valid and linked.trace_id != current.get_span_context().trace_id:
        current.add_link(linked)


def describe_failure(error: BaseException) -> str:
    """Other libraries' messages can quote the data that they choked on, so only ours are shown."""
    safe = isinstance(error, DeskhandError | OSError)
    return f"{type(error).__name__}: {error}" if safe else type(error).__name__


class JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        message = record.getMessage()
        if record.name == "asyncio":
            # The event loop goes on to quote a callback's arguments or a task's exception.
            message = message.partition("\n")[0].partition("(")[0]
        line = {
            "time": datetime.fromtimestamp(record.created, UTC),
            "level": record.levelname,
            "logger": record.name,
            "message": message,
            **getattr(record, "fields", {}),
        }
        if parent := traceparent():
            line["trace_id"], line["span_id"] = parent.split("-")[1:3]
        if record.exc_info and (error := record.exc_info[1]):
            line["error"] = describe_failure(error)
            line["stack"] = "".join(traceback.format_tb(error.__traceback__))
        return orjson.dumps(line, default=str).decode()


class _Libraries(logging.Filter):
    """Only their warnings, and each kind once in a while: an outage has a client fail many times a second."""

    def __init__(self) -> None:
        super().__init__()
        self._recent: TTLCache[tuple[str, int], bool] = TTLCache(1000, _REPEAT_SECONDS)
        self._lock = threading.Lock()

    def filter(self, record: logging.LogRecord) -> bool:
        if record.name.startswith("deskhand"):
            return True
        with self._lock:
            if record.levelno < logging.WARNING or (record.pathname, record.lineno) in self._recent:
                return False
            self._recent[record.pathname, record.lineno] = True
        return True


def log_to(handler: logging.Handler) -> None:
    handler.setFormatter(JsonLines())
    handler.addFilter(_Libraries())
    logging.basicConfig(level=logging.INFO, handlers=[handler], force=True)
