import asyncio
import gc
import io
import json
import logging
from contextlib import asynccontextmanager

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from deskhand.bus.consumer import Consumer
from deskhand.bus.memory import MemoryBus
from deskhand.bus.topics import RUN_READY
from deskhand.errors import NotFound
from deskhand.settings import Settings
from deskhand.telemetry import JsonLines, log_to, span, traceparent, tracing
from deskhand.v1.events_pb2 import RunReady
from tests.core.test_rpc import say, serving
from tests.support.world import until

PRIVATE = "the text of a mail"


@pytest.fixture
def exporting(monkeypatch):
    @asynccontextmanager
    async def exporting():
        """On leaving, holds the spans that a collector received, by name."""
        spans = {}

        async def collect(request):
            for resource in ExportTraceServiceRequest.FromString(await request.read()).resource_spans:
                spans.update((it.name, it) for scope in resource.scope_spans for it in scope.spans)
            return web.Response()

        app = web.Application()
        app.router.add_post("/v1/traces", collect)
        async with TestServer(app) as server:
            monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", f"http://127.0.0.1:{server.port}")
            traced = tracing("test")
            traced.__enter__()
            try:
                yield spans
            finally:
                await asyncio.to_thread(traced.__exit__, None, None, None)

    return exporting


@pytest.fixture
def lines(caplog):
    return lambda: [json.loads(JsonLines().format(record)) for record in caplog.records]


async def test_one_trace_runs_through_an_event_and_an_rpc(exporting, database):
    bus, answers = MemoryBus(), []
    consumer = Consumer("group", bus, database, Settings())

    async def handle(event):
        answers.append(await say(port))

    consumer.on(RUN_READY, handle)
    async with exporting() as spans, serving() as port, consumer.running():
        with span("mail"):
            bus.publish(RUN_READY, RunReady(run_id="a"))
        await until(lambda: answers)
    mail, sent, event, rpc = (spans[name] for name in ("mail", "send run.ready", "process run.ready", "Say"))
    assert mail.trace_id == event.trace_id == rpc.trace_id
    assert [it.parent_span_id for it in (sent, event, rpc)] == [it.span_id for it in (mail, sent, event)]


async def test_a_failed_span_holds_the_error_s_type_and_not_its_text(exporting):
    async with exporting() as spans:
        with pytest.raises(ValueError), span("work", parent="not a traceparent"):
            raise ValueError(PRIVATE)
    assert "ValueError" in str(spans["work"])
    assert PRIVATE not in str(spans["work"])


def test_without_an_endpoint_nothing_is_traced(monkeypatch):
    for name in ("OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"):
        monkeypatch.delenv(name, raising=False)
    with tracing("test"), span("work") as current:
        assert (current.is_recording(), traceparent()) == (False, "")


def test_a_log_line_shows_our_own_errors_and_only_the_type_of_others(lines):
    for error in (ValueError(PRIVATE), NotFound("No such run.")):
        try:
            raise error from KeyError(PRIVATE)
        except Exception:
            logging.getLogger("deskhand").exception("It failed", extra={"fields": {"run": "a"}})
    assert [(it["error"], it["run"]) for it in lines()] == [
        ("ValueError", "a"),
        ("NotFound: No such run.", "a"),
    ]
    assert PRIVATE not in str(lines())


async def test_the_event_loop_s_own_reports_quote_no_data(lines):
    async def fail():
        raise ValueError(PRIVATE)

    await asyncio.wait([asyncio.create_task(fail())])
    await asyncio.sleep(0)
    gc.collect()
    asyncio.get_running_loop().call_soon(int, PRIVATE)
    await asyncio.sleep(0)
    assert [line["error"] for line in lines()] == ["ValueError", "ValueError"]
    assert PRIVATE not in str(lines())


def test_a_librarys_repeated_warning_is_logged_once_and_ours_each_time(monkeypatch):
    monkeypatch.setattr(logging.root, "handlers", [])
    monkeypatch.setattr(logging.root, "level", logging.root.level)
    log_to(logging.StreamHandler(written := io.StringIO()))

    for name in ("a_library", "deskhand_ingest") * 3:
        logging.getLogger(name).warning("Cannot connect")

    assert [written.getvalue().count(name) for name in ("a_library", "deskhand_ingest")] == [1, 3]


async def test_a_flood_keeps_its_first_traces_whole_and_drops_later_ones_whole(exporting):
    carried = []
    async with exporting() as spans:
        for number in range(900):
            with span(f"mail {number}"):
                carried.append(traceparent())
        for number, parent in enumerate(carried):
            with span(f"process {number}", parent=parent), span(f"step {number}"):
                assert traceparent().split("-")[1] == parent.split("-")[1]
    kept = [number for number in range(900) if f"mail {number}" in spans]
    assert kept[:500] == list(range(500))
    assert len(kept) < 900
    assert set(spans) == {f"{name} {number}" for name in ("mail", "process", "step") for number in kept}


@pytest.mark.parametrize(("sampler", "kept"), [("", {"sampled"}), ("always_on", {"unsampled", "sampled"})])
async def test_a_caller_decides_for_its_trace_unless_the_operator_does(exporting, monkeypatch, sampler, kept):
    monkeypatch.setenv("OTEL_TRACES_SAMPLER", sampler)
    async with exporting() as spans:
        with span("unsampled", parent=f"00-{'a' * 32}-{'b' * 16}-00"):
            with span("sampled", parent=f"00-{'c' * 32}-{'d' * 16}-01"):
                assert traceparent().startswith(f"00-{'c' * 32}")
            assert traceparent().startswith(f"00-{'a' * 32}")
    assert set(spans) == kept
