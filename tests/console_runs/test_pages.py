"""The pages for runs, the overview and dead letters, over real runs."""

import html
import re

import pytest

from deskhand.bus.base import Delivery
from deskhand.bus.dead_letters import bury
from deskhand_console.runs.ledger import enter_ended_runs
from tests.browser.chromium import faults_of, open_chromium
from tests.flows.shop import back_office, returns
from tests.people.desk import HELLO
from tests.support.world import BOSS, COLLEAGUE, OWNER, SUPPORT, TENANT, until

_ENTERED = """
SELECT bool_and(finished_at <= (SELECT finished_at FROM console.ledger)) IS NOT false
FROM orchestrator.runs WHERE finished_at IS NOT NULL AND NOT erased
"""


@pytest.fixture
async def admin(desk):
    await desk.configure(people=desk.people | {"admins": OWNER, "viewers": COLLEAGUE})
    return await desk.browser(OWNER)


async def entered(desk):
    async def caught_up():
        await enter_ended_runs(desk.world.runtime.database)
        return await desk.pool.fetchval(_ENTERED)

    await until(caught_up)


async def found(browser, query):
    return re.findall(r'href="/console/runs/([\w-]+)"', (await browser.get(f"/runs?{query}")).text)


async def press(browser, path):
    csrf = re.search(r'name="csrf" value="(\w+)"', (await browser.get("/inbox")).text)[1]
    return await browser.http.post(browser.url + path, data={"csrf": csrf})


async def test_a_run_shows_its_calls_cost_and_trace_as_text(desk, admin):
    run = (await desk.handle(HELLO, subject="<b>Kettle</b>", body="<i>Where</i> is it?"))["id"]
    await desk.pool.execute("UPDATE orchestrator.runs SET trace = '00-abc123-def-01' WHERE id = $1", run)
    detail, page = await desk.rest("GET", f"runs/{run}"), (await admin.get(f"/runs/{run}")).text
    cost = sum(2 * it["input_tokens"] + 10 * it["output_tokens"] for it in detail["turns"]) / 1e6
    assert detail["cost"] == pytest.approx(cost)
    for shown in (
        html.escape("<b>Kettle</b>"),
        html.escape("<i>Where</i>"),
        "mailbox_messages.reply:me",
        "it passed every check",
        f"{cost:.4f} EUR",
        'href="https://t.example/abc123"',
    ):
        assert shown in page
    assert "<b>Kettle" not in page


async def test_a_flows_steps_stand_under_its_call(desk, admin):
    desk.agent["tools"] = {"returns": {}}
    desk.agent["topics"] = {"back": {"flow": "returns", "phrases": ["send back"], "inputs": {"number": "7"}}}
    await desk.configure(tools=back_office(desk.back), flows={"returns": returns()})
    run = await desk.ended(await desk.begin(subject="I send back my kettle"))
    page = (await admin.get(f"/runs/{run['id']}")).text
    assert "Turn 1: topic back" in page
    assert re.findall(r"<code><b>(\w+)</b>", page) == ["order", "book", "refund", "tell"]
    assert "Other calls" not in page


async def test_a_viewer_neither_reads_nor_finds_what_is_withheld(desk, admin):
    shared = (await desk.handle(HELLO, subject="Merger party"))["id"]
    desk.config["mailboxes"][SUPPORT]["audience"] = BOSS
    await desk.world.apply()
    secret = (await desk.handle(HELLO, subject="Merger with Globex", body="Hush"))["id"]
    viewer = await desk.browser(COLLEAGUE)
    for _ in ("before the ledger has it", "and after"):
        assert await found(admin, "q=MERGER") == [secret, shared]
        assert await found(viewer, "q=merger") == [shared]
        assert await found(viewer, "q=globex") == []
        assert "Next page" not in (await viewer.get("/runs?q=merger&limit=1")).text
        await entered(desk)
    for path in ("/runs", f"/runs/{secret}", f"/runs?q={secret}"):
        page = (await viewer.get(path)).text
        assert "Withheld" in page
        assert not re.search("Globex|Hush|Hello", page)


async def test_a_retried_run_is_counted_and_listed_as_it_last_ended(desk, admin):
    await entered(desk)
    before = await desk.rest("GET", "overview")
    call = await desk.held()
    [run] = await found(admin, "kind=waiting")
    assert f"/console/runs/{run}" in (await admin.get(f"/inbox/{call}")).text
    assert "1 run waits" in (await admin.get("/")).text
    assert "The run is cancelled." in (await press(admin, f"/runs/{run}/cancel")).text
    assert "The run is cancelled." not in (await admin.get(f"/runs/{run}")).text
    await entered(desk)
    assert await found(admin, "state=cancelled&agent=support&kind=") == [run]
    assert (await desk.rest("GET", "overview?period=24h"))["total"]["cancelled"] == 1

    await press(admin, f"/runs/{run}/retry")
    assert await found(admin, "state=cancelled") == []
    assert (await desk.ended(run))["state"] == "completed"
    await entered(desk)
    after = await desk.rest("GET", "overview")
    assert after["total"]["cancelled"] == 0
    assert after["total"]["with_person"] == before["total"]["with_person"] + 1


async def test_the_overview_counts_replies_holds_and_tokens(desk, admin):
    await desk.add_agent("fresh", "billing@acme.example")
    alone = await desk.handle(HELLO, mailbox="billing@acme.example")
    desk.config["agents"]["fresh"]["tools"]["mailbox_messages.reply:me"] = {"approval": "required"}
    await desk.world.apply()
    call = await desk.waiting(HELLO, mailbox="billing@acme.example")
    await desk.clock.advance(minutes=10)
    await admin.post(call, "approve")
    helped = await desk.ended(call)
    await entered(desk)

    overview = await desk.rest("GET", "overview?agent=fresh&period=7d")
    total = overview["total"]
    assert (total["alone"], total["with_person"], overview["holds"]) == (1, 1, {"approval": 1})
    assert total["input_tokens"] + total["output_tokens"] == alone["tokens"] + helped["tokens"]
    replies = {it["under_seconds"]: it["runs"] for it in overview["replies"]}
    assert (replies[10] + replies[60], replies[3600]) == (1, 1)
    for period in ("24h", "7d", "30d", "90d"):
        page = (await admin.get(f"/?agent=fresh&period={period}")).text
        assert all(it in page for it in ("50%", "The tool needs approval", "Cost in EUR"))


async def test_an_erasure_takes_a_runs_words_and_leaves_its_count(desk, admin):
    run = (await desk.handle(HELLO, sender="zelda@gone.example", subject="Quince jam"))["id"]
    await entered(desk)
    terms = "SELECT count(*) FROM console.run_terms WHERE run_id = $1"
    total = (await desk.rest("GET", "overview"))["total"]
    assert await desk.pool.fetchval(terms, run) > 4
    await desk.rest("POST", "erasures", {"address": "zelda@gone.example", "preview": False})
    assert await desk.pool.fetchval(terms, run) == 4
    assert await found(admin, "q=quince") == []
    assert run in await found(admin, "state=completed")
    assert (await admin.get(f"/runs/{run}")).status_code == 200
    assert (await desk.rest("GET", "overview"))["total"] == total


async def test_dead_letters_are_paged_and_replayed_by_tenant(desk, admin):
    for tenant, error in ((TENANT, "First"), (TENANT, "Second"), ("other", "Theirs"), ("", "Undecoded")):
        await bury(
            desk.world.runtime.database, "gone", tenant, Delivery("mail", error.encode(), "", None), error
        )
    first = await desk.rest("GET", "dead-letters?limit=1")
    second = await desk.rest("GET", f"dead-letters?limit=1&cursor={first['next']}")
    assert [it["error"] for it in first["items"] + second["items"]] == ["Second", "First"]
    assert second["next"] is None
    assert "Replaying" in (await press(admin, f"/dead-letters/{first['items'][0]['id']}/replay")).text
    assert await desk.pool.fetchval(
        "SELECT array_agg(error) FROM bus.dead_letters WHERE replay_at <= now()"
    ) == ["Second"]


async def test_live_regions_keep_focus_and_typed_text(desk, admin):
    first = await desk.held(subject="First")
    async with open_chromium() as chromium:
        context = await chromium.new_context()
        faults = faults_of(context)
        cookie = {"name": "deskhand", "value": admin.http.cookies["deskhand"], "url": desk.hosted.url}
        await context.add_cookies([cookie])
        inbox, request = await context.new_page(), await context.new_page()
        await inbox.goto(f"{admin.url}/inbox")
        await inbox.focus(f"[href$='{first}']")
        await request.goto(f"{admin.url}/inbox/{first}")
        await request.click("summary:text('Reject')")
        await request.fill("[name=comment]", "Half a thought")

        second = await desk.waiting(HELLO, subject="Second")
        await inbox.wait_for_selector(f"[href$='{second}']")
        assert (await inbox.evaluate("document.activeElement.href")).endswith(first)
        assert (await inbox.title()).startswith("Inbox (2)")

        await admin.post(first, "reject")
        await request.wait_for_selector(f"text={OWNER} rejected it")
        assert await request.input_value("[name=comment]") == "Half a thought"
        assert not await request.is_visible("button:text-is('Approve')")
        assert faults == []
