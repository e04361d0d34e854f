"""The commands that go to the REST API, and the audit of what they did."""

import json
from functools import partial

import pytest

from tests.console.desk import NO_ID, REPLY, SEARCH
from tests.support.world import BOSS, COLLEAGUE, CUSTOMER, OWNER, SECRET_KEYS, SUPPORT, TENANT, until


@pytest.fixture
def admin(deskhand, desk):
    return partial(deskhand, api_url=desk.url, token=desk.tokens["admin"])


@pytest.fixture
def approver(deskhand, desk):
    return partial(deskhand, api_url=f"{desk.url}/api/v1/", token=desk.tokens["approver"] + "\n")


async def test_runs(admin, desk):
    run = await desk.run(
        (SEARCH, {"query": "hours"}), (REPLY, {"body": "\x1b[2JFrom nine."}), subject="[/b] "
    )
    assert f"{CUSTOMER}  [/b] mail" in await admin("runs")
    assert [it["id"] for it in json.loads(await admin("runs", "--json", "--limit", 1))] == [run["id"]]
    shown = await admin("runs", "show", run["id"])
    assert "1. knowledge_base.search: DONE\n   query: hours\n   found: nothing" in shown
    assert "body: \\u001b[2JFrom nine." in shown
    assert json.loads(await admin("runs", "show", run["id"], "--json")) == run
    assert "There is no run" in await admin("runs", "show", NO_ID, code=1)
    assert "an id is a UUID" in await admin("runs", "show", "..", code=1)
    assert "may not read" in await admin("runs", "show", run["id"], token=desk.tokens["reader"])
    assert "needs scope admin" in await admin(
        "runs", "explain", run["id"], token=desk.tokens["reader"], code=1
    )


async def test_confirms_with_edits_and_explains_it(admin, approver, desk):
    call = await desk.waiting_call()
    assert f"{call['id']}  confirm" in await approver("approvals")
    card = await approver("approvals", "show", call["id"])
    assert COLLEAGUE in card
    assert call["findings"][0]["reason"] in card
    assert "lacks the scope approve" in await admin("approvals", "confirm", call["id"], code=1)
    command = card.rpartition("deskhand ")[2].split()
    await approver(*command, "--set", f'to:=["{BOSS}"]', "--set", "body=Over to you = thanks")
    await desk.ended(call["run_id"])
    assert desk.world.m365.sent[-1]["to"] == [BOSS]
    assert "Over to you = thanks" in desk.world.m365.sent[-1]["body"]

    explained = await admin("runs", "explain", call["run_id"])
    assert OWNER in explained
    assert f"The run had read: the mail from {CUSTOMER}" in explained
    assert json.loads(await admin("runs", "explain", call["run_id"], "--json"))[0]["approver"] == OWNER


async def test_rejects_submits_and_releases(approver, desk):
    held, form, doubtful = (
        await desk.waiting_call(),
        await desk.waiting_call("ticket", "{}"),
        await desk.unknown_send(),
    )
    needs = {call["id"]: call["needs"] for call in json.loads(await approver("approvals", "--json"))}
    assert needs == {held["id"]: "confirm", form["id"]: "submit", doubtful["id"]: "release"}
    assert "REJECTED" in await approver("approvals", "reject", held["id"], "--comment", "Not now.")
    await approver("approvals", "submit", form["id"], "--set", "priority:=3")
    await approver("approvals", "release", doubtful["id"])
    assert "Not now." in json.dumps((await desk.ended(held["run_id"]))["turns"])
    await desk.ended(form["run_id"])
    assert desk.tickets == [{"priority": 3}]
    assert json.loads(await approver("approvals", "--json")) == []


async def test_a_revocation_shows_on_the_tools(admin):
    assert "/adminconsent" not in await admin("authorizations")
    assert "revoked" in await admin("authorizations", "revoke", "mail_search")
    assert "&state=" in await admin("authorizations")
    [line] = [line for line in (await admin("tools")).splitlines() if "search:other" in line]
    assert "Deskhand Mailbox Search" in line
    assert "ticket" in [
        tool["name"] for tool in json.loads(await admin("tools", "--agent", "support", "--json"))
    ]


async def test_mailboxes_and_skipped_mail(admin, desk):
    desk.world.deliver(folder="junkemail")
    assert SUPPORT in await admin("mailboxes")

    async def listed():
        return "Junk" in await admin("skipped")

    await until(listed)


async def test_says_when_the_url_is_not_the_api(admin, desk):
    assert "not as Deskhand's API does" in await admin("runs", api_url=f"{desk.url}/elsewhere", code=1)


async def test_audit_verify_finds_a_removed_entry(deskhand, desk):
    pool, database_url = desk.world.pool, desk.world.settings.database_url.get_secret_value()
    verify = partial(deskhand, "audit", "verify", database_url=database_url, secret_keys=SECRET_KEYS)
    run = await desk.run()
    sealed = "SELECT NOT EXISTS (SELECT FROM gateway.audit_unsealed)"
    await until(partial(pool.fetchval, sealed))
    [report] = json.loads(await verify("--tenant", TENANT, "--json"))
    assert report["intact"]
    assert report["entries"] == await pool.fetchval("SELECT count(*) FROM gateway.audit_entries")
    await pool.execute("DELETE FROM gateway.audit_entries WHERE call_id = $1", run["calls"][0]["id"])
    assert f"\n{TENANT}: " in await verify(code=1)
