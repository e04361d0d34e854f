"""Editing one object over REST, and what `apply` makes of it."""

import asyncio
import copy
import json

import pytest

from deskhand.catalog.config import Config
from deskhand.errors import Conflict, Invalid
from deskhand_cli.config_file import exported, parse_config, to_yaml
from deskhand_gateway import setup
from deskhand_gateway.workshop.ownership import overruled
from tests.console.desk import Client, assert_problem
from tests.support.world import BOSS

SECRET = "a-key-that-must-stay-put"
FILE = {
    "agents": {"clerk": {"instructions": "File things."}, "spare": {"instructions": "Wait."}},
    "connections": {"shop": {"url": "https://shop.example/api", "api_key": {"value": SECRET}}},
    "databases": {"books": {"url": f"postgresql://reader:{SECRET}@db.example/books"}},
    "mailboxes": {"desk@firm.example": {}},
    "tools": {
        "ping": {"http": {"description": "Ping.", "url": "https://a.example/", "headers": {"K": SECRET}}}
    },
}


class Firm:
    """A tenant of its own. None of its tools is ever called."""

    def __init__(self, desk, name):
        self.desk, self.file = desk, copy.deepcopy(FILE) | {"tenant": name}

    async def apply(self, edits="refuse"):
        return await setup.apply(self.desk.world.runtime, Config.model_validate(self.file), edits)

    async def stored(self):
        return (await self.desk.world.runtime.catalog.store.load(self.file["tenant"])).config

    async def get(self, path):
        return await self.admin.json("GET", f"configuration/{path}")

    async def create(self, path, **value):
        return await self.admin("PUT", f"configuration/{path}", {"value": value})

    async def change(self, path, **fields):
        found = await self.get(path)
        body = {"value": found["value"] | fields, "revision": found["revision"], "take_over": True}
        return await self.admin("PUT", f"configuration/{path}", body)

    async def delete(self, path):
        revision = (await self.get(path))["revision"]
        return await self.admin("DELETE", f"configuration/{path}?revision={revision}&take_over=true")


@pytest.fixture
async def firm(desk, request):
    firm = Firm(desk, request.node.originalname[-60:].strip("_") + str(len(request.node.name)))
    await firm.apply()
    firm.admin = Client(desk.http, await desk.world.token("admin", tenant=firm.file["tenant"], subject=BOSS))
    return firm


async def test_creates_changes_and_deletes_with_a_record(firm):
    made = (await firm.create("agents/aide", instructions="Help.", tools=["knowledge_base.search"])).json()
    assert (made["owner"], made["value"]["tools"]) == ("console", {"knowledge_base.search": {}})
    assert (await firm.change("agents/aide", mode="draft", tools=[])).json()["revision"] != made["revision"]
    assert (await firm.stored()).agents["aide"].mode == "draft"
    assert (await firm.delete("agents/aide")).status_code == 204
    assert_problem(await firm.admin("GET", "configuration/agents/aide"), 404)
    changes = (await firm.admin.json("GET", "configuration-changes?kind=agents&name=aide"))["items"]
    assert [(it["action"], it["fields"], it["author"]) for it in changes] == [
        ("deleted", [], BOSS),
        ("changed", ["tools.knowledge_base.search", "mode"], BOSS),
        ("created", [], BOSS),
    ]
    everything = (await firm.admin.json("GET", "configuration-changes"))["items"]
    assert everything[-1]["author"] == "deskhand apply"


async def test_has_the_checks_of_apply(firm):
    before = await firm.stored()
    for response, words in [
        (await firm.change("agents/clerk", tools=["pong"]), "Did you mean ping?"),
        (await firm.change("agents/clerk", tools=["mailbox_messages.send:me"]), "cannot be assigned"),
        (await firm.change("agents/clerk", smes=["nobody"]), "no other agent"),
        (await firm.change("agents/clerk", budgets={"turns": 0}), "agents.clerk.budgets.turns"),
        (await firm.change("agents/clerk", budgets={"turns": 2**70}), "value"),
        (await firm.create("agents/two words", instructions="Help."), "name"),
    ]:
        assert_problem(response, 422, words)
    for kind in ("people", "policy", "microsoft", "features", "imports", "tool_types", "variables"):
        assert_problem(await firm.create(f"{kind}/any"), 404, "no kind")
    assert await firm.stored() == before
    await firm.change("agents/clerk", smes=["spare"])
    assert_problem(await firm.delete("agents/spare"), 422, "agents.clerk.smes")


async def test_of_edits_at_once_only_those_of_one_object_collide(firm):
    claim = {"revision": (await firm.get("agents/clerk"))["revision"], "take_over": True}
    same = [
        firm.admin("PUT", "configuration/agents/clerk", claim | {"value": {"instructions": f"Be {n}."}})
        for n in range(3)
    ]
    others = [firm.create(f"roles/r{n}") for n in range(3)]
    statuses = [it.status_code for it in await asyncio.gather(*same, *others)]
    assert (sorted(statuses[:3]), statuses[3:]) == ([200, 409, 409], [200] * 3)
    config = await firm.stored()
    assert (config.agents["clerk"].instructions, len(config.roles)) == (f"Be {statuses.index(200)}.", 3)
    stale = await firm.admin("DELETE", f"configuration/agents/clerk?revision={claim['revision']}")
    assert_problem(stale, 409, "changed since")


async def test_a_new_secret_alone_makes_a_new_revision(firm):
    first = (await firm.change("connections/shop", api_key={"value": "one"})).json()
    second = (await firm.change("connections/shop", api_key={"value": "two"})).json()
    assert first["value"] == second["value"]
    assert first["revision"] != second["revision"]


async def test_what_a_file_owns_needs_a_take_over(firm):
    found = await firm.get("agents/clerk")
    assert found["owner"] == "file"
    body = {"value": {"instructions": "Mine."}, "revision": found["revision"]}
    assert_problem(await firm.admin("PUT", "configuration/agents/clerk", body), 409, "A file owns")
    deletion = await firm.admin("DELETE", f"configuration/agents/clerk?revision={found['revision']}")
    assert_problem(deletion, 409, "A file owns")
    assert_problem(await firm.create("agents/clerk", instructions="Mine."), 409, "already")
    assert_problem(await firm.create("mailboxes/ Desk@FIRM.example", audience="public"), 409, "already")


async def test_apply_keeps_what_the_console_made(firm):
    await firm.create("connections/crm", url="https://crm.example", api_key={"value": "its-own-key"})
    await firm.create("tools/look", http={"description": "Look.", "connection": "shop", "url": "/look"})
    firm.file["agents"]["clerk"]["tools"] = ["look"]
    for edits in ("refuse", "overwrite"):
        tenant = await firm.apply(edits)
        assert tenant.config.connections["crm"].api_key.value.get_secret_value() == "its-own-key"
        assert overruled(tenant) == []
    assert (await firm.get("tools/look"))["owner"] == "console"
    del firm.file["connections"]
    with pytest.raises(Invalid, match=r"tools\.look"):
        await firm.apply()


async def test_apply_overwrites_the_consoles_change_only_if_told_to(firm):
    await firm.change("agents/clerk", instructions="Mine.")
    await firm.delete("agents/spare")
    firm.file["roles"] = {"new": {}}
    with pytest.raises(Conflict, match=r"agents\.clerk was changed.*\n.*agents\.spare was deleted"):
        await firm.apply()
    assert not (await firm.stored()).roles

    kept = await firm.apply("keep")
    assert {name: it.instructions for name, it in kept.config.agents.items()} == {"clerk": "Mine."}
    assert (list(kept.config.roles), len(overruled(kept))) == (["new"], 2)

    assert (await firm.apply("overwrite")).config == Config.model_validate(firm.file)
    assert (await firm.get("agents/clerk"))["owner"] == "file"


async def test_a_file_that_agrees_owns_the_object_again(firm, monkeypatch):
    monkeypatch.setenv("OPERATORS", "the-operators-own")
    await firm.change("connections/shop", api_key={"value": "a-newer-key"})
    with pytest.raises(Conflict, match=r"connections\.shop"):
        await firm.apply()
    await firm.create("agents/aide", instructions="Say ${OPERATORS}.")
    before = await firm.stored()
    after = await setup.apply(firm.desk.world.runtime, parse_config(to_yaml(exported(before)).encode()))
    assert (after.config, after.edited) == (before, {})
    assert after.config.agents["aide"].instructions == "Say ${OPERATORS}."


async def test_a_file_may_use_a_name_that_the_console_has_given_up(firm):
    await firm.create("agents/aide", instructions="Help.")
    await firm.delete("agents/aide")
    firm.file["agents"]["aide"] = {"instructions": "From the file."}
    assert "aide" in (await firm.apply()).config.agents


async def test_secrets_are_kept_and_never_shown(firm):
    answers = [(await firm.change(it)).text for it in ("connections/shop", "databases/books", "tools/ping")]
    for path in ("configuration/connections", "configuration-changes", "tool-catalog/ping"):
        answers.append(json.dumps(await firm.admin.json("GET", path)))
    answers.append((await firm.change("connections/shop", api_key={"value": f"{SECRET}\nx"})).text)
    assert SECRET not in "".join(answers)
    assert await firm.stored() == Config.model_validate(firm.file)


async def test_a_secret_cannot_be_sent_elsewhere_or_taken_from_the_server(firm, tmp_path):
    before, stored = await firm.stored(), {"value": "(stored)"}
    moved = {"description": "Ping.", "url": "https://b.example/", "headers": {"K": "(stored)"}}
    for response, words in [
        (await firm.change("connections/shop", url="https://other.example"), "give its value"),
        (await firm.change("connections/shop", url="http://shop.example/api"), "give its value"),
        (await firm.change("connections/shop", other_servers=["https://other.example"]), "give its value"),
        (await firm.create("connections/copy", url="https://shop.example", api_key=stored), "give its value"),
        (await firm.change("connections/shop", api_key=stored | {"query": "text"}), "another way"),
        (await firm.change("tools/ping", http=moved), "give its value"),
        (await firm.change("connections/shop", api_key={"value": "${OPERATORS}"}), "only a file"),
        (await firm.change("databases/books", encrypt=False), "give it again"),
        (await firm.change("databases/books", ca_file=str(tmp_path / "ca.pem")), "file on the server"),
        (await firm.admin("PUT", "configuration/skills/a", {"value": str(tmp_path)}), "value"),
    ]:
        assert_problem(response, 422, words)
    assert await firm.stored() == before


async def test_finds_tools_among_thousands(firm):
    request = {"url": "https://a.example/", "method": "GET"}
    tools = {f"big.op{n:04}": request | {"description": f"Lists shelf {n % 100}x."} for n in range(2000)}
    firm.file["imports"] = {"big": {"tools": tools}}
    firm.file["tools"] |= {"big.op0000": {"active": False}, "big.op0001": {"required_permissions": "audit"}}
    await firm.apply()
    listed, cursor = [], ""
    while cursor is not None:
        page = await firm.admin.json("GET", "tool-catalog", params={"limit": 200, "cursor": cursor})
        listed, cursor = listed + page["items"], page["next"]
    assert len({it["name"] for it in listed}) == len(listed) == page["total"] > 2000
    order = [(not it["active"], bool(it["badges"]), it["name"]) for it in listed]
    assert order == sorted(order)
    assert {it[:2] for it in order} == {(False, False), (False, True), (True, False)}
    found = await firm.admin.json("GET", "tool-catalog?source=openapi&search= SHELF  42x op1")
    assert [it["name"] for it in found["items"]] == [f"big.op1{n}42" for n in range(10)]
    viewer = Client(firm.desk.http, await firm.desk.world.token("read", tenant=firm.file["tenant"]))
    assert (await viewer.json("GET", "tool-catalog?source=openapi"))["total"] == 1999
    assert_problem(await viewer("GET", "tool-catalog/big.op0001"), 404)
