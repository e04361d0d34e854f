"""What the pages for knowledge, memory, tickets, reminders and the audit log do, and whom they tell."""

import base64
import re

import pytest

from deskhand.flow.labels import Label, Source
from tests.console.desk import SEARCH, assert_problem
from tests.console.pages import visits
from tests.editing.forms import send
from tests.support.world import BOSS, COLLEAGUE, CUSTOMER, OWNER, SUPPORT, TENANT, until

SCRIPT = "<script>alert(1)</script>"


@pytest.fixture(scope="module")
async def people(desk, things):
    async with visits(desk) as made:
        yield made


async def sent(visit, path, form=None, **options):
    """The page that a form leads to."""
    return await visit("POST", path, form, follow_redirects=True, **options)


async def everything(client, path, limit):
    items, cursor = [], ""
    while cursor is not None:
        page = await client.json("GET", f"{path}&limit={limit}&cursor={cursor}")
        assert len(page["items"]) <= limit
        items, cursor = items + page["items"], page["next"]
    return items


async def test_every_list_is_paged(desk, things):
    paths = (await desk.http.get("openapi.json")).json()["paths"]
    for path, methods in paths.items():
        if "/Page_" in str(methods.get("get", {}).get("responses", {}).get("200")):
            assert {"cursor", "limit"} <= {it["name"] for it in methods["get"].get("parameters", ())}, path
    for path in ("mailboxes?", "knowledge/sources?", "audit/entries?"):
        whole = (await desk.admin.json("GET", path))["items"]
        assert len(whole) > 1
        assert [list(it.values())[:2] for it in await everything(desk.admin, path, 1)] == [
            list(it.values())[:2] for it in whole
        ]
        assert_problem(await desk.admin("GET", f"{path}&cursor=x"), 422, "cursor")


async def test_an_upload_adds_the_good_files_and_names_the_bad(desk, people):
    files = [
        ("files", ("Öffnung.md", f"\ufeff# Hours\r\n\r\nWe open at nine. {SCRIPT}".encode())),
        ("files", ("scan.pdf", b"not a PDF")),
        ("files", ("tool.exe", b"MZ")),
    ]
    page = await sent(people["admin"], "/knowledge/add", {"source": " Internal "}, files=files)
    assert page.status_code == 422
    for words in ("1 document can now be found", "scan.pdf was not added", "does not read this type"):
        assert words in page.text
    document = await people["viewer"].text("/knowledge/sources/internal/document?id=Öffnung.md")
    assert "We open at nine." in document
    assert SCRIPT not in document
    assert "Hours" in await people["viewer"].text("/knowledge/search?q=when+do+you+open")

    page = await sent(people["admin"], "/knowledge/sources/internal/delete?id=Öffnung.md")
    assert "The document is deleted." in page.text
    assert (await desk.admin.json("GET", "knowledge/sources/internal/documents"))["items"] == []


async def test_an_upload_has_limits(desk, people):
    admin, place = people["admin"], {"source": "internal"}
    assert (
        await sent(admin, "/knowledge/add", place, files={"files": ("a.txt", b"a" * 2**24)})
    ).status_code == 413
    many = [("files", (f"{it}.txt", b"a")) for it in range(101)]
    assert (await sent(admin, "/knowledge/add", place, files=many)).status_code == 400
    assert (
        await sent(people["nobody"], "/sign-in/link", files={"files": ("a.txt", b"a")})
    ).status_code == 415
    forged = await sent(admin, "/knowledge/add", place | {"csrf": ""}, files={"files": ("a.txt", b"a")})
    assert forged.status_code == 403
    empty = {"name": "empty.txt", "content": base64.b64encode(b" ").decode()}
    assert_problem(await desk.admin("POST", "knowledge/sources/internal/files", empty), 422, "no text")


async def test_a_viewer_meets_only_the_documents_of_their_audience(desk, people):
    for title, audience in (("Salaries", BOSS), ("Canteen", f" {COLLEAGUE.upper()} ; {BOSS},")):
        form = {"source": "staff", "title": title, "text": f"All about the {title}.", "audience": audience}
        assert (await sent(people["admin"], "/knowledge/add", form)).status_code == 200
    viewer = people["viewer"]
    for path in ("/knowledge/sources/staff", "/knowledge/search?q=all+about&source=staff"):
        assert set(re.findall("Salaries|Canteen", await viewer.text(path))) == {"Canteen"}
        assert "Salaries" in await people["admin"].text(path)
    assert (await viewer("GET", "/knowledge/sources/staff/document?id=Salaries")).status_code == 404
    # Without a subject a token reads only what is public, and no token reads entries as documents.
    assert_problem(await desk.reader("GET", "knowledge/sources/staff/documents"), 404)
    assert_problem(await desk.admin("GET", "knowledge/sources/~artifacts/documents"), 422)


async def test_editing_a_memory_never_widens_its_audiences_unasked(desk, people):
    admin, memory = people["admin"], {"key": "raises", "value": "In June."}
    made = (await desk.admin.json("POST", "knowledge/memory", memory))["id"]
    label = Label.of(*(Source(name="a file", readers={BOSS, it}) for it in (COLLEAGUE, OWNER)))
    await desk.world.pool.execute("UPDATE knowledge.documents SET label = $2 WHERE id = $1", made, label)
    html = await admin.text(f"/memories/edit?id={made}")
    refused = await send(admin, html, "/edit", {"priority": "9"}, 422)
    await send(admin, refused, "/edit", {"audience": BOSS})
    [saved] = [
        it
        for it in (await desk.admin.json("GET", "knowledge/entries/organization-memory"))["items"]
        if it["title"] == "raises"
    ]
    assert (saved["audiences"], saved["facts"]["priority"]) == ([[BOSS]], 9)
    await sent(admin, f"/memories/{saved['id']}/delete")


async def test_only_sources_that_one_may_read_are_listed(desk, people):
    await desk.admin.json("PUT", "configuration/knowledge_sources/layoffs", {"value": {"audience": BOSS}})
    assert "layoffs" in await people["admin"].text("/knowledge")
    for path in ("/knowledge", "/knowledge/search"):
        assert re.findall("handbook|layoffs", await people["viewer"].text(path))[-1] == "handbook"


async def test_a_memory_is_added_edited_and_forgotten(desk, people):
    admin, path = people["admin"], "/memories/edit?of=people"
    form = {"key": "Language", "value": f"French {SCRIPT}", "audience": BOSS}
    refused = await sent(admin, path, form | {"contact": CUSTOMER, "priority": "high"})
    assert refused.status_code == 422
    assert "priority: " in refused.text
    assert "French &lt;script" in refused.text
    assert "address of the person" in (await sent(admin, path, form)).text
    assert "French" in (await sent(admin, path, form | {"contact": CUSTOMER})).text
    assert "French" in await admin.text(f"/memories?of=people&q=+{CUSTOMER.upper()}")
    assert "French" not in await admin.text(f"/memories?of=people&q={OWNER}")
    assert "French" not in await people["viewer"].text("/memories?of=people")

    [note] = (await desk.admin.json("GET", "knowledge/entries/person-memory"))["items"]
    typed = dict(
        re.findall(r'<input name="(\w+)"[^>]* value="([^"]*)"', await admin.text(f"{path}&id={note['id']}"))
    )
    await sent(admin, path, typed | {"value": "Dutch"})
    [note] = (await desk.admin.json("GET", "knowledge/entries/person-memory"))["items"]
    assert (note["text"], note["audiences"]) == ("Dutch", [[BOSS]])
    assert_problem(await desk.reader("GET", f"knowledge/entries/person-memory/{note['id']}"), 404)
    assert "No notes on people" in (await sent(admin, f"/memories/{note['id']}/delete?of=people")).text


async def test_a_mines_setting_can_be_emptied(desk, people, things):
    async def saved(form):
        assert (await sent(people["admin"], f"/knowledge/mining/{things['mine']}", form)).status_code == 200
        return (await desk.admin.json("GET", "knowledge/mines"))["items"][0]["settings"]

    full = await saved({"include_keywords": "tyres, chains", "scan_start_date": "2026-01-01"})
    assert (full["includeKeywords"], full["scanStartDate"]) == (["tyres", "chains"], "2026-01-01")
    emptied = await saved({"include_keywords": " ", "scan_start_date": ""})
    assert (emptied["includeKeywords"], emptied["scanStartDate"]) == ([], None)


async def test_tickets_reminders_gaps_and_artifacts_can_be_dealt_with(people, things):
    admin = people["admin"]
    assert "No open tickets" in (await sent(people["approver"], "/tickets/1/close")).text
    assert OWNER in await admin.text("/tickets/1")
    assert "open again" in (await sent(admin, "/tickets/1/reopen")).text
    for path, words in (
        ("/reminders/{reminder}/cancel", "No reminder is pending"),
        ("/knowledge/gaps/{gap}/dismiss", "No gaps"),
        ("/artifacts/{artifact}/delete", "No artifacts"),
    ):
        assert words in (await sent(admin, path.format_map(things))).text


async def test_a_mailbox_shows_its_health(desk, people):
    async def health():
        return {it["address"]: it["health"] for it in (await desk.admin.json("GET", "mailboxes"))["items"]}

    change = """
        UPDATE ingest.mailboxes SET sync_problem = $2, synced_at = now() - $3::text::interval
        WHERE address = $1"""
    for problem, age, expected in (
        ("", "1 day", "late"),
        ("Access is denied.", "0", "failing"),
        ("", "0", "healthy"),
    ):
        await desk.world.pool.execute(change, SUPPORT, problem, age)
        assert (await health())[SUPPORT] == expected
        assert problem in await people["viewer"].text("/mailboxes")


async def test_the_audit_log_is_filtered_and_explains_each_moment(desk, people):
    call = await desk.waiting_call()
    await desk.approver.json("POST", f"tool-calls/{call['id']}/confirm")
    await desk.ended(call["run_id"])

    async def found(query):
        return [it["state"] for it in await everything(desk.admin, f"audit/entries?{query}", 2)]

    of_run = f"run_id={call['run_id']}"
    states = await found(f"{of_run}&tool={call['tool']}")
    assert (states[0], states[-1]) == ("DONE", "WAITING_CONFIRMATION")
    assert await found(f"person=+{OWNER.upper()}") == states[:-1]
    assert await found(f"{of_run}&state=done&agent=support&tool={call['tool']}&since=2020-01-01") == ["DONE"]
    for query in ("agent=other", "tool=other", "until=2020-01-01", "since=2999-01-01"):
        assert await found(query) == []
    assert_problem(await desk.admin("GET", "audit/entries?since=yesterday"), 422, "ISO 8601")

    spoofed = await desk.run(sender=BOSS, auth="fail")
    assert "Unverified" in await people["admin"].text(f"/audit?run_id={spoofed['id']}")

    held, ended = [await people["admin"].text(f"/audit/{call['id']}/{it}") for it in (1, len(states))]
    assert "Held by the approval check" in held
    assert f"{OWNER} confirmed it" not in held
    assert f"{OWNER} confirmed it" in ended


async def test_a_search_of_the_audit_log_goes_on_where_it_stopped(desk, monkeypatch):
    whole = await everything(desk.admin, "audit/entries?tool=tickets.create", 200)
    await desk.run(*[(SEARCH, {"query": f"number {it}"}) for it in range(3)])
    monkeypatch.setattr("deskhand_gateway.audit.reading._CALLS_AT_ONCE", 2)
    monkeypatch.setattr("deskhand_gateway.audit.reading._MOST_CALLS", 2)
    first = await desk.admin.json("GET", "audit/entries?tool=tickets.create")
    assert (first["items"], bool(first["next"])) == ([], True)
    assert await everything(desk.admin, "audit/entries?tool=tickets.create", 200) == whole != []


async def test_an_edit_of_the_log_shows_and_an_erasure_does_not_break_it(desk, people, things):
    admin, pool = people["admin"], desk.world.pool
    await desk.run((SEARCH, {"query": "returns"}), sender="once@client.example")
    await desk.admin.json("POST", "erasures", {"address": "once@client.example", "preview": False})
    await until(lambda: pool.fetchval("SELECT NOT EXISTS (SELECT FROM gateway.audit_unsealed)"))
    assert "The chain is intact" in (await sent(admin, "/audit/verify")).text
    erased = next(it for it in await everything(desk.admin, "audit/entries?", 200) if it["erased"])
    assert "Its content was erased" in await admin.text(f"/audit/{erased['call_id']}/{erased['version']}")

    edit = """UPDATE gateway.audit_entries SET content = '[1]' WHERE tenant = $1 AND call_id = $2"""
    await pool.execute(edit, TENANT, erased["call_id"])
    assert "Tampered with" in await admin.text("/audit")
    assert "no longer matches its digest" in await admin.text(f"/audit/{erased['call_id']}/1")
    assert f"Entry 1 of call {erased['call_id']} was edited." in (await sent(admin, "/audit/verify")).text
