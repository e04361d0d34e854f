"""Each tool is called in shadow mode, judged in draft mode, and then called live to show that it does act."""

import json

import asyncpg

from deskhand.catalog.config.fields import Effect
from deskhand_gateway import plugin
from deskhand_gateway.tools.plugins import family
from deskhand_gateway.tools.toolbox import open_toolbox
from deskhand_sandbox.vendors.quickbooks import QuickBooks
from tests.connectors.firm import assign, confirmed, connection
from tests.connectors.test_quickbooks import sign_in
from tests.modes.stage import ITS_OWN
from tests.outlook.whole import test_every_tool as jobs
from tests.outlook.workplace import result_of
from tests.own_tools.remote import Remote
from tests.support.office import state
from tests.support.world import BOSS, OWNER, SUPPORT, TENANT

TICKET = {"subject": "A leak", "description": "The kettle leaks."}
REMINDER = {
    "reminder_type": "follow_up",
    "title": "Look",
    "action_type": "execute_agent",
    "description": "Look again.",
    "trigger_in_hours": 9,
}
# A run makes these, and test_shadow.py has them.
OF_RUNS = {"conv_tagger", "request_human_input", "scheduled_actions.notify"}


class Rehearsing:
    def __init__(self, stage):
        self.stage, self.called, self.in_draft = stage, set(), {}
        # Those whose live call the witness did not notice either.
        self.unseen = set()

    async def __call__(self, tool, **arguments):
        stage = self.stage
        self.called.add(tool)
        if stage.agent.get("mode") != "shadow":
            await stage.switch("shadow")
        async with stage.changing_nothing():
            shadowed = await stage.call(tool, arguments)
        assert (state(shadowed), shadowed.mode) == ("DONE", "shadow"), (tool, shadowed.error)
        if json.loads(shadowed.plan_json)["summary"].startswith("Read with"):
            return result_of(shadowed)  # The job checks that it is real.

        await stage.switch("draft")
        asked = {"tool": tool, "arguments_json": json.dumps(arguments), "mailbox": SUPPORT, "session": "new"}
        checked = await stage._callers[OWNER].Check(**asked)
        plan = json.loads(checked.plan_json)
        held = "draft_mode" in [it.check for it in checked.findings]
        drafted = "action" in plan and "body_html" in plan and "place" in plan
        self.in_draft.setdefault(tool, set()).add("held" if held else "drafted" if drafted else "free")

        await stage.switch("live")
        before, tables = self._left(), await stage.tables(ITS_OWN)
        live = await stage.call(tool, arguments)
        assert (shadowed.verdict, json.loads(shadowed.plan_json)["summary"]) == (
            live.verdict,
            json.loads(live.plan_json)["summary"],
        )
        live = await confirmed(stage, live) if live.verdict == "hold" else live
        assert held or drafted or self._left() == before, f"Draft mode lets {tool} out."
        if not (stage.writes() or await stage.tables(ITS_OWN) != tables):
            self.unseen.add(tool)
        return result_of(live)

    def _left(self):
        elsewhere = [it for it in self.stage.writes() if not it[1].startswith("/v1.0")]
        return len(self.stage.sent), len(self.stage.m365.chats), elsewhere


async def test_no_tool_changes_anything_in_shadow_mode_or_leaves_in_draft_mode(
    stage, new_database, monkeypatch
):
    for draft in stage.drafts(""):
        stage.box.remove(draft)
    await stage.call("mailbox_settings.get:me")  # Makes the caller's token, which is a write.
    ask = Rehearsing(stage)
    for part in ("reading", "writing", "filing", "settings", "calendar", "people", "beyond_outlook"):
        await getattr(jobs, f"_{part}")(stage, ask)
    await ask("mailbox_settings.set_automatic_replies:me", enabled=False)
    await _stores(stage, ask)
    await _vendors(stage, ask)
    await _own_tools(stage, ask, await new_database())
    await _plugins(stage, ask, monkeypatch)

    async with open_toolbox(stage.world.runtime) as toolbox:
        tools = toolbox.of(await stage.world.runtime.catalog.tenant(TENANT)).values()
    assert {it.name for it in tools if it.effect is not Effect.READ} - ask.called == OF_RUNS
    assert ask.unseen <= {"files.upload", "pdf_documents", "set_status", "wiki.wipe", "ring"}
    sends = [f"mailbox_messages.{it}:me" for it in ("reply", "reply_all", "forward", "send")]
    assert all(ask.in_draft[it] == {"drafted"} for it in (*sends, "mailbox_drafts.send:me"))
    assert ask.in_draft["messages.send:user"] == {"drafted", "held"}
    assert ask.in_draft["mailbox_settings.set_automatic_replies:me"] == {"held", "free"}
    for tool in ("calendar_events.create", "queue", "set_status", "wiki.wipe", "send_email", "ring", "order"):
        assert ask.in_draft[tool] == {"held"}, tool
    for tool in ("mailbox_messages.move:me", "tickets.create", "person_memory"):
        assert ask.in_draft[tool] == {"free"}, tool


async def _stores(stage, ask):
    """What Deskhand keeps itself."""
    uses = {
        "tickets.create": TICKET,
        "person_memory": {"action": "create", "key": "language", "value": "French"},
        "organization_memory": {"action": "create", "key": "hours", "value": "Closed on Monday"},
        "knowledge_base.create": {"content": "Kettles are descaled with vinegar."},
        "report_knowledge_gap": {"question": "Do we sell toasters?"},
        "artifacts.create": {"artifact_type": "report", "title": "Sales", "content": "Up"},
        "knowledge_sources": {"action": "create", "mailbox_address": BOSS},
    }
    await assign(stage, *uses, "scheduled_actions.update")
    stage.config["mailboxes"][BOSS] = {"audience": "organization"}
    for tool, arguments in uses.items():
        await ask(tool, **arguments)
        await stage.indexed()
    reminder = await ask("scheduled_actions.create", **REMINDER)
    await ask("scheduled_actions.update", reminder_id=reminder["reminder_id"])


async def _vendors(stage, ask):
    for vendor in ("zendesk", "servicenow", "hubspot"):
        await ask(f"{vendor}_tickets.create", **TICKET)
    await ask("send_email", to=[BOSS], subject="Hello", body="Hello")
    for whose in ("", "_own"):
        post = await ask(f"linkedin_posts{whose}", action="create", body="We are open.")
        await ask(f"linkedin_comments{whose}", action="create", postUrn=post["urn"], body="Welcome")
    async with QuickBooks().serve() as books:
        stage.vendors.append(books)
        ids = {it: books.add(it.title(), DisplayName=f"Zed {it}")["Id"] for it in ("customer", "vendor")}
        oauth = {
            "authorize_url": f"{books.url}/connect/oauth2",
            "token_url": f"{books.url}/oauth2/v1/tokens/bearer",
            "client_id": books.client_id,
            "client_secret": books.client_secret,
        }
        stage.config["connections"]["books"] = connection(books, oauth=oauth)
        tools = {f"update_{it}": f"update_{it}_contact" for it in ("customer", "vendor")}
        stage.config["connectors"]["quickbooks"] = {"books": {"tools": tools, "allow_writes": True}}
        await assign(stage)
        await sign_in(stage)
        await assign(stage, *tools)
        for kind, id in ids.items():
            await ask(f"update_{kind}", entityId=id, displayName=f"Zed {kind}", phone="555 0100")


async def _plugins(stage, ask, monkeypatch):
    rung = []

    @plugin.tool("ring", effect="reversible")
    def ring(arguments: plugin.Arguments):
        """Rings a bell."""
        rung.append(True)
        return {"rung": True}

    @plugin.tool("order", effect="outward", connection="depot")
    async def order(arguments: plugin.Arguments, call):
        """Orders one."""
        return (await call.send(plugin.Request("POST", "/order", json={"count": 1}))).json()

    monkeypatch.setattr(family, "installed", lambda: [ring, order])
    stage.config["connections"]["depot"] = connection(stage.back)
    await assign(stage, "ring", "order")
    await ask("ring")
    await ask("order")
    assert (len(rung), len(stage.back.received("order"))) == (1, 1)


async def _own_tools(stage, ask, url):
    await stage.add_tool("refund", stage.back.tool("refund", "order", method="POST"))
    await stage.add_tool("queue", stage.back.tool("queue", "order", method="POST", route=True))
    for tool in ("refund", "queue"):
        await ask(tool, order="7")
        assert len(stage.back.received(tool)) == 1

    shop = await asyncpg.connect(url)
    await shop.execute("CREATE TABLE orders AS SELECT 0 AS updates")
    stage.config["databases"] = {"shop": {"url": url, "encrypt": False, "allow_writes": True}}
    query = {"database": "shop", "query": "UPDATE orders SET updates = updates + 1", "writes": True}
    await stage.add_tool("set_status", {"sql": query | {"description": "Counts."}})
    await ask("set_status")
    assert await shop.fetchval("SELECT updates FROM orders") == 1
    await shop.close()

    async with Remote().serving() as remote:
        stage.config["connections"]["wiki"] = connection(remote)
        stage.config["mcp_servers"] = {"wiki": {"connection": "wiki", "tools": {"wipe": None}}}
        await assign(stage, "wiki.wipe")
        await ask("wiki.wipe", page="Home")
        assert remote.calls == [("wipe", "Home")]
