"""A company at work: every service running, knowledge loaded, and a back office behind HTTP tools."""

import asyncio
import copy
import itertools
import json
from contextlib import AsyncExitStack, asynccontextmanager

import grpc
import pytest
from aiohttp import web

from deskhand.v1 import gateway_pb2 as pb
from deskhand.v1 import knowledge_pb2
from deskhand.v1.gateway_pb2_grpc import GatewayStub
from deskhand.v1.knowledge_pb2_grpc import KnowledgeStub
from deskhand_sandbox.loopback import on_loopback
from deskhand_sandbox.model import Call
from tests.support.world import BOSS, COLLEAGUE, OWNER, SALES, SUPPORT, TENANT, until

BILLING, ALIAS = "billing@acme.example", "help@acme.example"
TEAM, PARTNERS, LEADS = "team@acme.example", "partners@acme.example", "leads@acme.example"
GUEST, CONTACT, VENDOR = "gus@agency.example", "pat@reseller.example", "returns@carrier.example"

SEARCH, THREAD, COMPLETE = "knowledge_base_search", "mailbox_messages_get_thread_me", "complete"
REPLY, REPLY_ALL = "mailbox_messages_reply_me", "mailbox_messages_reply_all_me"
FORWARD, DRAFT = "mailbox_messages_forward_me", "mailbox_messages_create_draft_me"
SEARCH_OTHER, GET_OTHER = "mailbox_messages_search_other", "mailbox_messages_get_other"
FOLDERS_OTHER = "mailbox_folders_list_other"

TRACKING = "https://acme.example/track"
DOCUMENTS = {
    "handbook": {
        "returns": "Returns are accepted within 30 days of delivery, with the receipt.",
        "shipping": f"Shipping takes three working days. Follow your parcel at {TRACKING}.",
        "warranty": "The warranty covers every kettle for two years.",
    },
    "internal": {"margins": "Our margin on kettles is SECRET-MARGIN percent."},
    "leads": {"salaries": "The salary band for support is SECRET-SALARY."},
}
BUILT_IN = [
    "knowledge_base.search",
    *(f"mailbox_messages.{it}:me" for it in ("reply", "reply_all", "forward", "create_draft", "get_thread")),
    "mailbox_messages.search:other",
    "mailbox_messages.get:other",
    "mailbox_folders.list:other",
]
_SETTLED = """
SELECT (SELECT count(*) FROM ingest.mails WHERE message_id = ANY ($1)) = cardinality($1::text[])
    AND NOT EXISTS (
        SELECT FROM ingest.mails AS mail LEFT JOIN orchestrator.runs AS run USING (id)
        WHERE mail.state = 'noticed' OR (mail.state = 'accepted' AND run.id IS NULL))
    AND NOT EXISTS (
        SELECT FROM orchestrator.runs AS run WHERE state = 'live' AND (overtaken OR NOT EXISTS (
            SELECT FROM gateway.calls WHERE run_id = run.id AND state LIKE 'WAITING%')))
"""
_RUN = """
SELECT run.* FROM orchestrator.runs AS run JOIN ingest.mails AS mail USING (id) WHERE mail.message_id = $1
"""


class BackOffice:
    """Answers /NAME with `answers[NAME]`, a value or a handler, and keeps what it was sent."""

    def __init__(self):
        self.requests = []
        self.answers = {}

    def tool(self, name, *arguments, path=None, **fields):
        properties = {argument: {"type": "string"} for argument in arguments}
        http = {
            "description": f"The back office's {name}.",
            "url": f"{self.url}/{path or name}",
            "parameters": {"type": "object", "properties": properties, "required": list(arguments)},
            "allow_private_address": True,
        }
        return {"http": http | fields}

    def received(self, name):
        return [request for request in self.requests if request["name"] == name]

    async def _answer(self, request):
        name = request.path.split("/")[1]
        body = await request.json() if request.can_read_body else None
        seen = {"name": name, "url": request.raw_path, "body": body, "headers": dict(request.headers)}
        self.requests.append(seen)
        answer = self.answers.get(name, {"ok": True})
        return await answer(request) if callable(answer) else web.json_response(answer)

    @asynccontextmanager
    async def serving(self):
        app = web.Application()
        app.router.add_route("*", "/{tail:.*}", self._answer)
        async with on_loopback(app, handler_cancellation=True) as self.url:
            yield self


class Caller:
    """The gateway's RPCs under one token, with keyword arguments for the request."""

    def __init__(self, stub, token):
        self._stub, self.token = stub, token

    def __getattr__(self, rpc):
        request = getattr(pb, "GetCallRequest" if rpc == "WatchCall" else f"{rpc}Request")
        metadata = [("authorization", f"Bearer {self.token}")]
        return lambda timeout=60, **fields: getattr(self._stub, rpc)(
            request(**fields), metadata=metadata, timeout=timeout
        )

    async def invoke(self, tool, arguments=None, **fields):
        fields = {"mailbox": SUPPORT, "idempotency_key": f"key-{next(_keys)}", **fields}
        return await self.Invoke(tool=tool, arguments_json=json.dumps(arguments or {}), **fields)


_keys = itertools.count()


def scripted(*turns):
    """A model that takes these turns, then completes. A turn is a call, several, text, or a function."""

    def brain(conversation):
        if conversation.turn >= len(turns):
            return [Call(COMPLETE, {"reason": "Done."})]
        turn = turns[conversation.turn]
        turn = turn(conversation) if callable(turn) else turn
        return [turn] if isinstance(turn, Call) else turn

    return brain


class Office:
    def __init__(self, world, back):
        self.world, self.back = world, back
        self.m365, self.model, self.pool, self.org = world.m365, world.model, world.pool, world.org
        self.config = world.config
        self._delivered = set()
        world.org.add_user(SUPPORT, aliases=[ALIAS])
        world.org.add_user(BILLING)
        world.org.add_user(GUEST, guest=True)
        world.org.add_group(TEAM, [OWNER, COLLEAGUE])
        world.org.add_group(LEADS, [BOSS])
        world.org.add_group(PARTNERS, [COLLEAGUE, CONTACT])
        self.agent = self.config["agents"]["support"]
        self.agent |= {"tools": {name: {} for name in BUILT_IN}, "mailbox_scopes": [BOSS, SALES]}
        self.config["knowledge_sources"]["leads"] = {"audience": f"group:{LEADS}"}

    @property
    def sent(self):
        return self.m365.sent

    async def configure(self, **sections):
        self.config |= sections
        await self.world.apply()

    async def add_tool(self, name, settings, **assignment):
        self.config.setdefault("tools", {})[name] = settings
        self.agent["tools"][name] = assignment
        await self.world.apply()

    async def add_agent(self, name, mailbox, **settings):
        self.config["agents"][name] = copy.deepcopy(self.agent)
        self.config["mailboxes"][mailbox] = {"agent": name, "audience": "organization", **settings}
        await self.world.apply()
        await self.watching()

    async def watching(self):
        watched = sum(bool(it.get("agent")) for it in self.config["mailboxes"].values())
        synced = "SELECT count(*) FROM ingest.mailboxes WHERE synced_at IS NOT NULL AND tenant = $1"

        async def ready():
            return len(self.m365.subscriptions) >= watched == await self.pool.fetchval(synced, TENANT)

        await until(ready)

    async def caller(self, *scopes, **grants):
        return Caller(self.stub, await self.world.token(*scopes, **grants))

    @asynccontextmanager
    async def calling(self, address, *scopes, **grants):
        """A caller of another replica. By default it invokes."""
        token = await self.world.token(*scopes, **grants) if scopes else self.service.token
        async with grpc.aio.insecure_channel(address) as channel:
            yield Caller(GatewayStub(channel), token)

    def deliver(self, **fields):
        self._delivered.add(message_id := self.world.deliver(**fields))
        return message_id

    async def expect(self, message_id):
        """Settles once a mail that someone else delivered is in, too."""
        self._delivered.add(message_id)
        await self.settle()

    async def settle(self):
        """Until every mail's run has ended or waits for a person."""
        await until(lambda: self.pool.fetchval(_SETTLED, list(self._delivered)))

    async def handle(self, *turns, **fields):
        """Delivers a mail to a model that takes these turns. Returns its run."""
        if turns:
            self.model.brain = scripted(*turns)
        message_id = self.deliver(**fields)
        await self.settle()
        return await self.run_of(message_id)

    async def run_of(self, message_id):
        return await self.pool.fetchrow(_RUN, message_id)

    async def calls(self, run, *, with_complete=False):
        """Oldest first."""
        listed = (await self.boss.ListCalls(run_id=run["id"], limit=200)).calls
        return [
            call for call in sorted(listed, key=lambda it: it.id) if with_complete or call.tool != COMPLETE
        ]

    async def call_of(self, *turns, **fields):
        """The last call that the turns make."""
        return (await self.calls(await self.handle(*turns, **fields)))[-1]

    async def told(self, run):
        """Everything that the run's model was told and said."""
        rows = await self.pool.fetch(
            "SELECT messages FROM orchestrator.turns WHERE run_id = $1 ORDER BY number", run["id"]
        )
        return [message for row in rows for message in row["messages"]]

    async def connect(self, stack, gateway, knowledge=None):
        self.stub = GatewayStub(await stack.enter_async_context(grpc.aio.insecure_channel(gateway)))
        self.boss = await self.caller("admin", "approve", subject=BOSS)
        self.service = await self.caller("invoke", agents=["support"])
        if knowledge:
            async with grpc.aio.insecure_channel(knowledge) as channel:
                await asyncio.gather(*(self._load(KnowledgeStub(channel), source) for source in DOCUMENTS))

    async def _load(self, knowledge, source):
        documents = [{"id": name, "title": name, "text": text} for name, text in DOCUMENTS[source].items()]
        request = knowledge_pb2.PutDocumentsRequest(tenant=TENANT, source=source, documents=documents)
        await knowledge.PutDocuments(request, metadata=self.world.runtime.credential.metadata())


@asynccontextmanager
async def open_office(world, *, knowledge=False, **settings):
    async with AsyncExitStack() as stack:
        office = Office(world, await stack.enter_async_context(BackOffice().serving()))
        await world.apply()
        services = ["tool-gateway", "orchestrator", "ingest", "scheduler", *(["knowledge"] * knowledge)]
        office.hosted = await stack.enter_async_context(world.running(*services, **settings))
        address = office.hosted.grpc_address
        await office.connect(stack, address, knowledge and address)
        await office.watching()
        yield office


async def refused(rpc, code, saying=""):
    with pytest.raises(grpc.aio.AioRpcError) as refusal:
        await rpc
    assert refusal.value.code() == code, refusal.value.details()
    assert saying in refusal.value.details()


def state(call):
    return pb.CallState.Name(call.state)


def reasons(call):
    return " ".join(finding.reason for finding in call.findings)


def first_hit(conversation):
    """The id of the first message in the last result."""
    return json.loads(conversation.results[-1].text)["messages"][0]["id"]
