"""An office with a tool that looks orders up, and people who write to it or chat with it."""

import itertools
import json
from contextlib import asynccontextmanager

import grpc

from deskhand.v1 import runs_pb2 as pb
from deskhand.v1.runs_pb2_grpc import RunsStub
from deskhand_sandbox.model import Call
from tests.support.office import scripted
from tests.support.world import COLLEAGUE, until

ORDER = {"id": "A-1", "status": "shipped", "cost": "SECRET-COST", "items": [{"name": "Kettle", "bin": 7}]}
LOOK_UP = Call("order", {})
_threads = itertools.count()


class Counter:
    def __init__(self, office, runs):
        self.office, self.back, self.runs = office, office.back, runs
        self.root = f"<inputs-{next(_threads)}@mail.example>"
        self._sent_before, self._written = len(office.sent), False

    @classmethod
    @asynccontextmanager
    async def at(cls, office):
        async with grpc.aio.insecure_channel(office.hosted.grpc_address) as channel:
            yield cls(office, RunsStub(channel))

    @property
    def sent(self):
        return self.office.sent[self._sent_before :]

    @property
    def said(self):
        """The newest mail, without what it quotes."""
        return self.sent[-1]["body"].partition("<hr")[0]

    def asked_of(self, tool="order"):
        return [it["url"].partition("?")[2] or it["body"] for it in self.back.received(tool)]

    async def order_tool(self, *parameters, released=True, assignment=None, **settings):
        self.back.answers.setdefault("order", ORDER)
        tool = self.back.tool("order", *parameters, method="GET", release_to_requester=released)
        await self.office.add_tool("order", tool | settings, **assignment or {})

    async def write(self, body="Hello", *turns, **fields):
        """On one thread. Returns the mail's run."""
        place = (
            {"In_Reply_To": self.root, "References": self.root}
            if self._written
            else {"Message_ID": self.root}
        )
        self._written = True
        run = await self.office.handle(*turns, body=body, **place, **fields)
        await self._joined(run["id"])
        return await self.office.pool.fetchrow("SELECT * FROM orchestrator.runs WHERE id = $1", run["id"])

    async def _joined(self, run_id):
        queued = "SELECT state <> 'queued' FROM orchestrator.runs WHERE id = $1"
        await until(lambda: self.office.pool.fetchval(queued, run_id))
        await self.office.settle()

    async def client(self, subject=COLLEAGUE):
        return await self.office.caller("invoke", agents=["support"], subject=subject)

    async def chat(self, client, *turns, text="Help me", **fields):
        if turns:
            self.office.model.brain = scripted(*turns)
        request = pb.StartRunRequest(text=text, wait_seconds=30, **fields)
        return await self.runs.StartRun(request, metadata=[("authorization", f"Bearer {client.token}")])

    async def status(self, client, run):
        request = pb.GetRunRequest(id=run.id, wait_seconds=30)
        return await self.runs.GetRun(request, metadata=[("authorization", f"Bearer {client.token}")])

    async def offered(self, run):
        """The parameters of each tool that the run's model was shown."""
        tools = await self.office.pool.fetchval(
            "SELECT tools FROM orchestrator.briefs WHERE id = $1", run["brief"]
        )
        return {it["name"]: it["parameters"] for it in tools}

    async def results(self, run):
        return [json.loads(it["text"]) for it in await self.office.told(run) if it["role"] == "tool"]


def answer(client, call_id, **values):
    return client.Submit(id=call_id, values_json=json.dumps(values))
