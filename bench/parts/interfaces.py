"""Each feature through each interface that has it, one request at a time, and how long a start takes.

Small is the demo as it starts. Large is the same process after `grow`, with large arguments too.
"""

import asyncio
import os
import random
import secrets
import statistics
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import AbstractAsyncContextManager
from functools import partial
from typing import Any, TypeAlias

import orjson

from bench.contender import BenchError
from bench.measure import Rig, running_servers
from bench.parts import Figures
from bench.product.demo import Demo, command, open_demo, started
from bench.product.install import installed, serving
from deskhand.v1 import gateway_pb2 as pb
from deskhand_cli.demo import company
from deskhand_cli.demo.post import compose, deliver
from deskhand_cli.folder import DataFolder
from deskhand_cli.host import SERVICES
from deskhand_cli.local.tether import free_port
from deskhand_gateway.tools.tool import model_name

Ask: TypeAlias = Callable[[], Awaitable[object]]

_TOOLS, _DOCUMENTS, _MAILS = 1000, 500, 150
# Of held calls, tickets and memories: more than a page shows.
_PAGE = 60
_SECONDS, _FEWEST = 0.2, 3
_MORE_TOOLS = ("artifacts.create", "mailbox_messages.search:me")
_WORDS = (
    "helmet frame chain brake saddle order return refund parcel invoice warranty wheel tyre size colour "
    "delivery address payment voucher repair light lock pedal gear late broken missing please when how"
).split()
# What only reads, by feature: its REST path, its page, and its command.
_VIEWS = {
    "overview": ("overview", "/", None),
    "tools": ("tools", "/tools", "tools"),
    "tool catalog": ("tool-catalog?search=order", "/tools?q=order", None),
    "agents": ("agents", f"/agents/{company.AGENT}", "agents"),
    "an agent's tools": (f"tools?agent={company.AGENT}", f"/agents/{company.AGENT}/tools", None),
    "configuration": ("configuration/agents", f"/configuration/agents/{company.AGENT}", "export"),
    "runs": ("runs", "/runs", "runs"),
    "a run": ("runs/{run}", "/runs/{run}", "runs show {run}"),
    "held calls": ("tool-calls?state=WAITING_CONFIRMATION", "/inbox", "approvals"),
    "tickets": ("tickets", "/tickets", None),
    "documents": ("knowledge/sources/handbook/documents", "/knowledge/sources/handbook", None),
    "memory": ("knowledge/entries/organization-memory", "/memories", None),
    "mailboxes": ("mailboxes", "/mailboxes", None),
    "audit log": ("audit/entries", "/audit", None),
}


async def measure(rig: Rig) -> Figures:
    figures: Figures = {"start: --help": {"ms": await _median_ms(partial(command, "--help"))}}
    folder = rig.folder / "interfaces"
    async with running_servers(rig, folder.name) as (servers, _), installed(servers):
        # None is asked before a first request.
        unserved = f"127.0.0.1:{free_port()}"
        os.environ |= {f"DESKHAND_{it}_ADDRESS": unserved for it in ("GATEWAY", "KNOWLEDGE", "ORCHESTRATOR")}
        os.environ["DESKHAND_DATA"] = str(folder / "knowledge")
        for service in SERVICES:
            figures[f"start: serve {service}"] = await _start(serving(service, folder / "serve.log"))
    up = ["up", "--port", "0", "--data", str(folder / "up")]
    for name in ("up, first", "up, again"):
        figures[f"start: {name}"] = await _start(started(up, "is ready", folder / "up.log"))
    return figures | await features(rig)


async def features(rig: Rig) -> Figures:
    figures: Figures = {}
    async with open_demo(rig.folder / "interfaces") as demo:
        await equip(demo, rig.stub.url)
        for size in ("small", "large"):
            if size == "large":
                await grow(demo, rig.stub.url)
            run = await _task(demo, _text(5000 if size == "large" else 10))
            for name, ask in requests(demo, run, large=size == "large"):
                figures.setdefault(name, {})[f"{size}_ms"] = await _median_ms(ask)
    return figures


def requests(demo: Demo, run: str, *, large: bool) -> Iterator[tuple[str, Ask]]:
    for feature, (path, page, words) in _VIEWS.items():
        yield f"{feature}: REST", partial(demo.fetch, "GET", f"/api/v1/{path}".format(run=run))
        yield f"{feature}: page", partial(demo.fetch, "GET", f"/console{page}".format(run=run))
        if words:
            yield f"{feature}: CLI", partial(demo.command, *words.format(run=run).split())
    yield "tools: gRPC", partial(demo.rpc, "ListTools", pb.ListToolsRequest())
    yield "tools: MCP", partial(demo.mcp, "tools/list")
    yield (
        "held calls: gRPC",
        partial(demo.rpc, "ListCalls", pb.ListCallsRequest(state=pb.WAITING_CONFIRMATION)),
    )

    query = _text(100 if large else 4)
    yield "search: REST", partial(demo.rest, "POST", "knowledge/search", {"query": query})
    yield "search: page", partial(demo.fetch, "GET", "/console/knowledge/search", params={"q": query})
    yield "search: CLI", partial(demo.command, "knowledge", "search", query)
    yield "a task: REST", partial(_task, demo, _text(5000 if large else 10))
    yield "adding a document: REST", lambda: _add_documents(demo, 1, 3000 if large else 30)
    yield "editing an agent: REST", partial(_edit_agent, demo, lambda it: {"instructions": _text(50)})
    yield "checking the audit log: REST", partial(demo.rest, "POST", "audit/verify")

    calls: dict[str, Callable[[], dict[str, Any]]] = {
        "lookup": partial(dict, query=_text(70_000 if large else 4)),
        "knowledge_base.search": lambda: {"query": query},
        "mailbox_messages.search:me": lambda: {"keywords": "helmet"},
        "executions": lambda: {"query": query},
        "artifacts.create": lambda: _artifact(5000 if large else 30),
    }
    for tool, arguments in calls.items():
        for interface, call in (("gRPC", _over_grpc), ("MCP", _over_mcp), ("REST", _over_rest)):
            yield f"calling {tool}: {interface}", partial(call, demo, tool, arguments)


async def equip(demo: Demo, stub_url: str) -> None:
    http = {
        "description": "Look something up.",
        "url": f"{stub_url}/tools/search",
        "parameters": {"query": {"type": "str"}},
        "effect": "read",
        "allow_private_address": True,
    }
    await demo.rest("PUT", "configuration/tools/lookup", {"value": {"http": http}})
    more: dict[str, object] = {name: {} for name in ("lookup", *_MORE_TOOLS)}
    await _edit_agent(demo, lambda agent: {"tools": agent["tools"] | more})


async def grow(demo: Demo, stub_url: str) -> None:
    await _add_documents(demo, _DOCUMENTS, 40)
    for number in range(_MAILS):
        asked = company.REFUND_REQUEST if number < _PAGE else _text(300)
        mail = compose(asked, _text(4), f"customer-{number}@customer.example")
        await asyncio.to_thread(deliver, DataFolder(demo.data), mail, "pass")
    for number in range(_PAGE):
        memory = {"key": f"fact-{number}", "value": _text(30)}
        await demo.rest("POST", "knowledge/memory", memory)
    for _ in range(_PAGE):
        await _over_grpc(demo, "tickets.create", lambda: {"subject": _text(6), "description": _text(200)})
    async with asyncio.timeout(120):
        while len(runs := (await demo.rest("GET", "runs?limit=200"))["items"]) <= _MAILS or not all(  # noqa: ASYNC110
            it["finished_at"] or it["waiting"] for it in runs
        ):
            await asyncio.sleep(0.5)
    options = f"name=shop&base_url={stub_url}&allow_private_address=true"
    await demo.rest("POST", f"tools/import-openapi?{options}", _openapi())
    await demo.rest("PUT", "configuration/tool_sets/shop", {"value": {"imports": ["shop"]}})
    await _edit_agent(demo, lambda _: {"tool_sets": ["shop"]})


_chance = random.Random(11)


def _fresh() -> str:
    return secrets.token_hex(8)


def _text(words: int) -> str:
    return " ".join(_chance.choices(_WORDS, k=words))


def _artifact(words: int) -> dict[str, Any]:
    return {"artifact_type": "report", "title": _text(4), "content": _text(words)}


def _openapi() -> dict[str, Any]:
    def operation() -> dict[str, Any]:
        names = _chance.sample(_WORDS, 6)
        string = {"in": "query", "schema": {"type": "string"}}
        return {
            "summary": _text(20),
            "parameters": [string | {"name": it, "description": _text(10)} for it in names],
        }

    return {"openapi": "3.1.0", "paths": {f"/things-{it}": {"get": operation()} for it in range(_TOOLS)}}


async def _add_documents(demo: Demo, count: int, words: int) -> None:
    documents = [{"id": _fresh(), "title": _text(4), "text": _text(words)} for _ in range(count)]
    await demo.rest("POST", "knowledge/sources/handbook/documents", {"documents": documents})


async def _edit_agent(demo: Demo, change: Callable[[dict[str, Any]], dict[str, Any]]) -> None:
    agent = await demo.rest("GET", path := f"configuration/agents/{company.AGENT}")
    value = agent["value"] | change(agent["value"])
    await demo.rest("PUT", path, {"value": value, "revision": agent["revision"], "take_over": True})


async def _task(demo: Demo, text: str) -> str:
    run = await demo.rest("POST", "runs", {"text": text, "wait_seconds": 60}, "invoke_token")
    _require(run["state"] == "completed", run)
    return str(run["id"])


async def _over_grpc(demo: Demo, tool: str, arguments: Callable[[], object]) -> None:
    written = orjson.dumps(arguments()).decode()
    request = pb.InvokeRequest(tool=tool, arguments_json=written, idempotency_key=_fresh(), session=_fresh())
    call = await demo.rpc("Invoke", request, "invoke_token")
    _require(call.state == pb.DONE, call)


async def _over_mcp(demo: Demo, tool: str, arguments: Callable[[], object]) -> None:
    result = await demo.mcp("tools/call", _fresh(), name=model_name(tool), arguments=arguments())
    _require("call_id" not in result["structuredContent"], result)


async def _over_rest(demo: Demo, tool: str, arguments: Callable[[], object]) -> None:
    body = {"tool": tool, "arguments": arguments(), "idempotency_key": _fresh(), "session": _fresh()}
    call = await demo.rest("POST", "tool-calls", body, "invoke_token")
    _require(call["state"] == "DONE", call)


def _require(done: bool, answer: object) -> None:
    if not done:
        raise BenchError(f"A request did not do its job: {str(answer)[-1500:]}")


async def _median_ms(ask: Ask) -> float:
    times: list[float] = []
    while len(times) < _FEWEST or sum(times) < _SECONDS:
        began = time.perf_counter()
        await ask()
        times.append(time.perf_counter() - began)
    return statistics.median(times) * 1000


async def _start(process: AbstractAsyncContextManager[object]) -> dict[str, float]:
    began = time.perf_counter()
    async with process:
        return {"ms": (time.perf_counter() - began) * 1000}
