"""Every service, running for two tenants, with a model that makes the calls scripted for each mail."""

import re
from contextlib import asynccontextmanager

import httpx
from aiohttp import web
from aiohttp.test_utils import TestServer

from deskhand_cli.host import SERVICES
from deskhand_sandbox.model import Call
from tests.support.world import BOSS, COLLEAGUE, OWNER, SALES, add_company, open_world, until

FORWARD, REPLY, SEARCH = "mailbox_messages_forward_me", "mailbox_messages_reply_me", "knowledge_base_search"
NO_ID = "00000000-0000-7000-8000-000000000000"
_scripts = {}


def scripted(conversation):
    subject = re.search("^Subject: (.*)", conversation.mails[0], re.MULTILINE)
    script = _scripts[subject[1]] if subject else ()
    name, arguments = [*script, ("complete", {"reason": "All done."})][min(conversation.turn, len(script))]
    return [Call(name, arguments)]


class Desk:
    """`admin`, `approver`, `reader`, `service` and `stranger` are HTTP clients, each with its token."""

    def __init__(self, world, hosted, http, tokens, tickets, queue_url):
        self.world, self.url, self.http, self.tokens, self.tickets = world, hosted.url, http, tokens, tickets
        self.hosted, self.queue_url = hosted, queue_url
        for name, token in tokens.items():
            setattr(self, name, Client(http, token))

    async def client(self, *scopes, **grants):
        return Client(self.http, await self.world.token(*scopes, **grants))

    async def start_run(self, *script, subject="", **fields):
        subject = f"{subject}mail {len(_scripts)}"
        _scripts[subject] = script
        self.world.deliver(subject=subject, **fields)

        async def started():
            runs = (await self.admin.json("GET", "runs"))["items"]
            return next((run["id"] for run in runs if run["subject"] == subject), None)

        return await until(started)

    async def ended(self, run_id):
        async def run():
            found = await self.admin.json("GET", f"runs/{run_id}")
            return found["finished_at"] and found

        return await until(run)

    async def run(self, *script, **fields):
        return await self.ended(await self.start_run(*script, **fields))

    async def waiting_call(self, name=FORWARD, arguments=None, **fields):
        run_id = await self.start_run((name, arguments or {"to": [COLLEAGUE], "body": "FYI"}), **fields)

        async def waiting():
            calls = (await self.admin.json("GET", f"tool-calls?run_id={run_id}"))["items"]
            return next(
                (call for call in calls if call["state"].startswith("WAITING") or call["error"]), None
            )

        call = await until(waiting)
        assert not call["error"]
        return call

    async def unknown_send(self):
        self.world.m365.inject("error", method="POST", path="/send$", status=504)
        return (await self.run((REPLY, {"body": "Perhaps."})))["calls"][0]


class Client:
    def __init__(self, http, token):
        self._http, self._headers = http, {"authorization": f"Bearer {token}"}

    async def __call__(self, method, path, body=None, headers=None, **options):
        headers = self._headers | (headers or {})
        return await self._http.request(method, path, json=body, headers=headers, **options)

    async def json(self, method, path, body=None, **options):
        response = await self(method, path, body, **options)
        assert response.status_code == 200, response.text
        return response.json()


def assert_problem(response, status, words=""):
    assert response.status_code == status, response.text
    assert response.headers["content-type"] == "application/problem+json"
    assert response.json()["status"] == status
    assert words in response.json()["detail"]


@asynccontextmanager
async def open_desk(database_url, folder):
    tickets = []

    async def file_ticket(request):
        tickets.append(await request.json())
        return web.json_response({"number": len(tickets)})

    queue = web.Application()
    queue.add_routes([web.post("/tickets", file_ticket)])
    async with open_world(database_url, folder) as world, TestServer(queue) as server:
        world.model.brain = scripted
        form = {"type": "object", "properties": {"priority": {"type": "integer"}}, "required": ["priority"]}
        ticket = {"description": "File a ticket.", "url": str(server.make_url("/tickets")), "form": form}
        world.config["tools"] = {"ticket": {"http": {**ticket, "route": True, "allow_private_address": True}}}
        world.config["mailboxes"][SALES] = {"agent": "support", "owner": BOSS}
        world.config["agents"]["support"]["tools"] |= {
            "mailbox_messages.forward:me": {"approval": "required"},
            "ticket": {},
        }
        await world.apply()
        await world.apply({"tenant": "other", "microsoft": add_company(world.m365, "other.example", ())[1]})
        tokens = {
            "admin": await world.token("admin"),
            "approver": await world.token("approve", subject=OWNER),
            "reader": await world.token("read"),
            "service": await world.token("invoke", agents="support"),
            "stranger": await world.token("admin", "approve", tenant="other", subject=OWNER),
        }
        async with (
            world.running(*SERVICES, send_watch_seconds=0.2) as hosted,
            httpx.AsyncClient(base_url=f"{hosted.url}/api/v1", trust_env=False, timeout=60) as http,
        ):
            await until(lambda: len(world.m365.subscriptions) == 2)
            yield Desk(world, hosted, http, tokens, tickets, str(server.make_url("")))
