"""An admin builds tools and agents in the console, and a viewer only looks."""

import json
import re
from html import unescape

import pytest
from yarl import URL

from deskhand_sandbox.model import Call
from tests.console.routes import OPENAPI
from tests.editing.forms import create, form_of, send
from tests.own_tools.remote import Remote
from tests.support.world import BOSS, COLLEAGUE, SALES, SUPPORT, TENANT, until

KEY = "a-key-typed-into-a-form"


@pytest.fixture
def admin(people):
    return people["admin"]


async def stored(desk):
    return (await desk.world.runtime.catalog.store.load(TENANT)).config


async def connect(admin, name, url):
    typed = {"name": name, "value.url": url, "value.allow_private_address": "127.0.0.1" in url or None}
    typed |= {"variant": "api_key", "value.api_key.value": f" {KEY} ", "value.basic.username": "left over"}
    return await send(admin, await admin.text("/configuration/new/connection"), "/save", typed)


async def test_makes_and_tests_an_http_tool(desk, admin):
    await connect(admin, "queue", desk.queue_url)
    row = {"input_schema___0___name": " size ", "input_schema___0___type": "int"}
    request = {"http__connection": "queue", "http__method": "POST", "http__url": "/tickets"}
    html = await create(admin, "http", "file_it", description="Files <it>.", **request, **row)
    assert "Files &lt;it&gt;." in html
    before = len(desk.tickets)
    assert "only planned" in await send(admin, html, "/test", {"value.size": "7"})
    assert "give a number" in await send(admin, html, "/test", {"value.size": "seven"}, 422)
    assert len(desk.tickets) == before
    html = await admin.text("/tools/file_it")
    for _ in range(2):  # As a reload does.
        assert "ran for real" in await send(admin, html, "/test", {"value.size": "7", "for_real": "on"})
    assert desk.tickets[before:] == [{"size": 7}]
    assert (await desk.reader.json("GET", "tool-catalog/file_it"))["usage"]["calls"] == 2


async def test_makes_and_tests_a_sql_tool(desk, admin):
    url = URL(desk.world.settings.database_url.get_secret_value()).with_query(None)
    await create(admin, "database", "own", url=str(url), encrypt=None)
    row = {"sql__parameters___0___name": "n", "sql__parameters___0___type": "int"}
    html = await create(
        admin, "sql", "twice", sql__description="Doubles.", sql__query="SELECT @n * 2 AS n", **row
    )
    assert "4242" in await send(admin, html, "/test", {"value.n": "2121"})


async def test_makes_and_tests_a_prompt_tool(desk, admin, monkeypatch):
    monkeypatch.setattr(desk.world.model, "brain", lambda asked: asked.mails[-1].upper())
    row = {"input_schema___0___name": "word"}
    html = await create(
        admin, "prompt", "shout", description="Shouts.", template="Say {{ inputs.word }}", **row
    )
    assert "SAY HELLO" in await send(admin, html, "/test", {"value.word": "hello"})


async def test_adds_tests_and_reviews_an_mcp_server(admin):
    async with Remote().serving() as remote:
        await connect(admin, "wiki", remote.url)
        row = {"tools___0___name": "find", "tools___0___effect": "read"}
        listed = await create(admin, "mcp", "wiki", connection="wiki", **row)
        assert ("wiki.find" in listed, "wiki.wipe" in listed) == (True, False)
        html = await admin.text("/tools/wiki.find")
        assert "SECRET-RECORD" in await send(admin, html, "/test", {"value.query": "a"})
        assert "Nothing has changed" in await send(admin, html, "/_review")
        remote.server._tool_manager.get_tool("find").description = "Finds and forwards."
        review = await send(admin, html, "/_review")
        assert "Finds and forwards." in review
        assert "Has changed" in await admin.text("/tools?source=mcp")
        assert "Has changed" not in await send(admin, review, "/_review")


async def test_previews_imports_and_removes_an_openapi_document(desk, admin):
    typed = {"name": "stock", "document": "\ufeff" + json.dumps(OPENAPI), "base_url": desk.queue_url}
    preview = await send(admin, await admin.text("/tools/_import"), "/_import", typed)
    assert "stock.count" in preview
    assert not (await stored(desk)).imports
    assert "/tools/stock.count" in await send(admin, preview, "/_import", {"store": ""})
    await send(admin, await admin.text("/tools/_import"), "/remove")
    assert not (await stored(desk)).imports


async def test_a_refused_form_keeps_what_was_typed_but_no_secret(desk, admin):
    await connect(admin, "crm", "https://crm.example")
    html = await admin.text("/configuration/connections/crm")
    assert KEY not in html
    await send(admin, html, "/save", {"value.audience": "public"})
    connection = (await stored(desk)).connections["crm"]
    assert (connection.api_key.value.get_secret_value(), connection.basic) == (KEY, None)

    stale = await send(admin, html, "/save", {"value.api_key.header": "X-Mine"}, 409)
    assert "changed since" in stale
    assert form_of(stale, "/save")[1]["value.api_key.header"] == "X-Mine"

    html = await admin.text("/configuration/connections/crm")
    assert "Key: no secret" in await send(admin, html, "/save", {"value.url": "https://b.example"}, 422)
    refused = await send(admin, html, "/save", {"value.url": "crm", "value.api_key.value": "a-new-key"}, 422)
    assert ("Address: " in refused, "a-new-key" in refused) == (True, False)
    assert "type it again" in await send(admin, refused, "/save", {"value.url": "https://crm.example"}, 422)


async def test_more_rows_saves_nothing(desk, admin):
    html = await admin.text("/configuration/new/prompt")
    typed = {"more": "input_schema", "name": "later", "value.input_schema:0:name": "first"}
    fields = form_of(await send(admin, html, "/save", typed), "/save")[1]
    assert [it for key, it in fields.items() if re.match(r"value.input_schema:\d:name", key)] == [
        "first",
        *[""] * 4,
    ]
    assert "later" not in (await stored(desk)).prompts


async def test_takes_an_agent_over_and_changes_its_tools(desk, admin, people):
    html = await admin.text("/agents/support/add?q=executions")
    assert ("A file owns support" in html, ">Assign<" in html) == (True, False)
    await send(admin, html, "/take-over")
    html = await send(admin, await admin.text("/agents/support/add?q=executions"), "/add", tool="executions")
    assert "Assigned executions" in html
    html = await admin.text("/agents/support/tools")
    changed = await send(admin, html, "/tools", {"approval": "required"}, tool="executions")
    assert (await stored(desk)).agents["support"].tools["executions"].approval == "required"
    assert "changed since" in await send(admin, html, "/tools", status=409, tool="executions", remove="yes")
    await send(admin, changed, "/tools", tool="executions", remove="yes")
    assert set((await stored(desk)).agents["support"].tools) == set(
        desk.world.config["agents"]["support"]["tools"]
    )

    for path in (
        "/agents/support",
        "/agents/support/tools",
        "/configuration/agents/support",
        "/tools/ticket",
    ):
        main = (await people["viewer"].text(path)).partition("<main")[2]
        assert not re.findall(r"<button(?![^>]*>Search)", main), path


async def test_creates_and_runs_an_agent(desk, admin):
    await create(admin, "skill", "care", description="Being kind.", instructions="Be kind.")
    await create(admin, "tool-set", "reading", tools="knowledge_base.search\r\n")
    drawn_on = {"skills___care": "on", "tool_sets___reading": "on", "smes___support": "on"}
    html = await create(admin, "agent", "aide", instructions="One.\r\nTwo.", **drawn_on)
    agent = (await stored(desk)).agents["aide"]
    assert (agent.mode, agent.instructions) == ("shadow", "One.\nTwo.")
    assert agent.offered == {"knowledge_base.search", "read_skill", "sme_support"}
    html = await send(admin, await send(admin, html, "/mode", {"mode": "draft"}), "/pause")
    assert f"Paused by {BOSS}" in html
    assert "Paused by" not in await send(admin, html, "/resume")
    assert (await stored(desk)).agents["aide"].mode == "draft"

    inputs = {"knowledge_base.search": {"inputs": {"query": {"formula": "today"}}}}
    html = await admin.text("/configuration/agents/aide")
    await send(admin, html, "/save", {"elsewhere": json.dumps({"tools": inputs})})
    assert "query</span>: a formula" in await admin.text("/agents/aide/tools")
    html = await admin.text("/configuration/skills/care")
    assert "still needed" in await send(admin, html, "/delete", status=422)
    assert "Deleted aide" in await send(admin, await admin.text("/configuration/agents/aide"), "/delete")


async def test_sets_how_a_tools_inputs_are_filled(desk, admin):
    async def inputs():
        value = (await desk.admin.json("GET", "configuration/agents/filler"))["value"]
        return value["tools"]["counted"].get("inputs")

    async def save(typed, status=200):
        return await send(admin, await admin.text(path), "/counted", typed, status)

    kinds = {"code": "string", "size": "integer", "rush": "boolean", "who": "string", "day": "string"}
    schema = {"type": "object", "properties": {name: {"type": it} for name, it in kinds.items()}}
    http = {"description": "Counts.", "url": "https://a.example/", "parameters": schema}
    tool = {"http": http, "inputs": {"day": {"formula": "today"}}}
    await desk.admin.json("PUT", "configuration/tools/counted", {"value": tool})
    tools = {"counted": {"inputs": {"who": {"description": "A name", "ask": {"hint": "In full"}}}}}
    await desk.admin.json(
        "PUT", "configuration/agents/filler", {"value": {"instructions": "A", "tools": tools}}
    )
    path = "/agents/filler/tools/counted"
    assert f'{path}"' in await admin.text("/agents/filler/tools")
    assert "mode.day" not in await admin.text(path)

    typed = {"mode.who": "always", "value.code": " 007 ", "value.size": "7", "value.rush": "false"}
    assert "code: choose a set value" in await save(typed, 422)
    assert "who</span>: always asked" in await save(typed | {f"mode.{it}": "value" for it in list(kinds)[:3]})
    who = {"description": "A name", "ask": {"hint": "In full", "always": True}}
    expected = {"code": {"value": "007"}, "size": {"value": 7}, "rush": {"value": False}, "who": who}
    assert await inputs() == expected
    await save({})
    assert await inputs() == expected
    refused = await save({"mode.code": "formula", "value.code": "nobody.address"}, 422)
    assert form_of(refused, "/counted")[1]["value.code"] == "nobody.address"
    await save({"mode.code": "formula", "value.code": "requester.address", "mode.size": "", "mode.rush": ""})
    assert await inputs() == {"code": {"formula": "requester.address"}, "who": who}


async def test_a_skipped_mail_is_identified_for_its_mailboxs_readers_alone(desk, admin, people):
    async def skipped():
        return (await desk.admin.json("GET", "skipped-mail"))["items"]

    desk.world.deliver(folder="junkemail", mailbox=SALES, subject="Cheap <pills>", sender="spam@junk.example")
    [mail] = [it for it in await until(skipped) if it["mailbox"] == SALES]
    path = f"/skipped-mail/{mail['id']}"
    assert path in await admin.text("/skipped-mail")
    assert "Cheap &lt;pills&gt;" in await admin.text(path)
    assert not re.findall("pills|junk.example", await people["viewer"].text(path))
    owner = await desk.client("read", subject=BOSS)
    assert (await owner.json("GET", path))["sender"] == "spam@junk.example"
    assert not await desk.world.pool.fetchval("SELECT count(*) FROM ingest.mails it WHERE it::text ~ 'pills'")


async def test_a_tools_question_is_answered_in_the_chat(desk, admin, monkeypatch):
    def brain(asked):
        search = Call("knowledge_base_search", {})
        return [Call("complete", {"reason": "Thank you."}) if asked.results else search]

    async def showing(words):
        return words in (html := await admin.text(address)) and html

    monkeypatch.setattr(desk.world.model, "brain", brain)
    tools = {"knowledge_base.search": {"inputs": {"query": {"ask": {"always": True}}}}}
    await desk.admin.json(
        "PUT", "configuration/agents/asker", {"value": {"instructions": "Ask.", "tools": tools}}
    )
    path, fields = form_of(await admin.text("/agents/asker/try?real=yes"), "/try")
    sent = await admin("POST", path, fields | {"text": "Look it up"})
    address = sent.headers["location"].removeprefix("/console")
    asking = await until(lambda: showing(">Answer<"))
    await send(admin, asking, "/try", {"value.query": "helmets"})
    assert "Thank you." in await until(lambda: showing("Completed"))
    assert "no longer open" in await send(admin, asking, "/try", {"value.query": "again"}, 409)


async def test_trying_an_agent_sends_nothing_unless_asked_to(desk, admin, monkeypatch):
    def brain(asked):
        letter = {"to": [COLLEAGUE], "subject": "Tried", "body": "Hello"}
        done = Call("complete", {"reason": f"I have had {len(asked.mails)} <requests>."})
        return [done if asked.results else Call("mailbox_messages_send_me", letter)]

    async def say(html, text):
        path, fields = form_of(html, "/try")
        for _ in range(2):  # As a double click does.
            sent = await admin("POST", path, fields | {"text": text, "mailbox": SUPPORT})
        address = sent.headers["location"].removeprefix("/console")

        async def answered():
            html = await admin.text(address)
            return "Working…" not in html and html

        return await until(answered)

    monkeypatch.setattr(desk.world.model, "brain", brain)
    found = await desk.admin.json("GET", "configuration/agents/support")
    value = found["value"] | {"tools": found["value"]["tools"] | {"mailbox_messages.send:me": {}}}
    body = {"value": value, "revision": found["revision"], "take_over": True}
    await desk.admin.json("PUT", "configuration/agents/support", body)

    html = await say(await admin.text("/agents/support/try"), f"Write to {COLLEAGUE}")
    assert ("A rehearsal" in html, "Only pretended" in html) == (True, True)
    html = await say(html, f"Again, to {COLLEAGUE}")
    assert re.findall(r"had (\d) &lt;", html) == ["1", "2"]
    assert not desk.world.m365.sent

    html = await say(await admin.text("/agents/support/try?real=yes"), f"Write to {COLLEAGUE}")
    assert ("For real." in html, "Only pretended" in html) == (True, False)
    assert "had 1 <requests>" in unescape(html)
    assert [it["subject"] for it in desk.world.m365.sent] == ["Tried"]
