import socket

import pytest

from deskhand.v1 import gateway_pb2, knowledge_pb2
from deskhand_console.knowledge import schemas as knowledge
from deskhand_console.tools import schemas as tools
from tests.console.desk import REPLY, SEARCH, assert_problem
from tests.support.world import BOSS, COLLEAGUE, CUSTOMER, OWNER, SALES, SUPPORT, until


@pytest.mark.parametrize(
    ("view", "message"),
    [
        (tools.Tool, gateway_pb2.Tool),
        (tools.Badge, gateway_pb2.Badge),
        (tools.ToolCall, gateway_pb2.ToolCall),
        (tools.Finding, gateway_pb2.Finding),
        (knowledge.Hit, knowledge_pb2.Hit),
        (knowledge.Source, knowledge_pb2.KnowledgeSource),
    ],
)
def test_views_have_every_field_of_their_message(view, message):
    assert set(view.model_fields) == {field.name.removesuffix("_json") for field in message.DESCRIPTOR.fields}


async def test_lists_tools_with_their_schemas(desk):
    page = await desk.reader.json("GET", "tools?agent=support")
    reply = next(tool for tool in page["items"] if tool["name"] == "mailbox_messages.reply:me")
    assert "body" in reply["parameters"]["properties"]
    assert (reply["badges"], reply["agents"], page["next"]) == ([], ["support"], None)


async def test_shows_a_run_with_its_turns_and_calls(desk):
    run = await desk.run((SEARCH, {"query": "hours"}), (REPLY, {"body": "From nine."}))
    assert (run["state"], run["note"], run["sender"]) == ("completed", "All done.", CUSTOMER)
    assert [message["role"] for message in run["turns"][1]["messages"]] == ["tool", "assistant"]
    search, reply, _ = run["calls"]
    assert search["arguments"] == {"query": "hours"}
    assert isinstance(search["result"]["references"], list)
    assert (reply["state"], reply["plan"]["to"]) == ("DONE", [CUSTOMER])
    assert reply["explanation"]


async def test_shows_arguments_that_are_not_json(desk):
    run = await desk.run((SEARCH, '{"query": '), (SEARCH, '{"query": ' + "[" * 240 + "]" * 240 + "}"))
    assert run["turns"][0]["messages"][-1]["calls"][0]["arguments"] == '{"query": '
    await desk.admin.json("GET", "tool-calls")


async def test_a_run_is_for_those_who_may_read_all_that_it_read(desk):
    run = await desk.run((REPLY, {"body": "Private words."}), mailbox=SALES, subject="Private ")
    path = f"runs/{run['id']}"
    assert (await (await desk.client("read", subject=BOSS)).json("GET", path))["text"] == run["text"]
    for client in (desk.reader, await desk.client("read", subject=COLLEAGUE)):
        shown = await client("GET", path)
        assert shown.json()["withheld"]
        assert [call["state"] for call in shown.json()["calls"]] == ["DONE", "DONE"]
        listed = await client("GET", "runs?limit=1")
        for words in ("Private", "All done", CUSTOMER):
            assert words not in shown.text + listed.text


async def test_reading_more_narrows_who_may_see_a_run(desk):
    document = {"id": "pay", "text": "Salaries rise by four percent.", "audience": BOSS}
    await desk.admin.json("POST", "knowledge/sources/internal/documents", {"documents": [document]})
    colleague = await desk.client("read", subject=COLLEAGUE)
    for script, withheld in (([], False), ([(SEARCH, {"query": "salaries"})], True)):
        run = await desk.run(*script, sender=BOSS, auth="internal")
        assert (await colleague.json("GET", f"runs/{run['id']}"))["withheld"] is withheld


@pytest.mark.parametrize("path", ["runs", "tool-calls", "skipped-mail"])
async def test_pages_cover_a_list_once(desk, path):
    for _ in range(3):
        desk.world.deliver(folder="junkemail")
        await desk.run()

    async def whole():
        items = (await desk.admin.json("GET", f"{path}?limit=200"))["items"]
        return len(items) > 2 and [item["id"] for item in items]

    expected, paged, cursor = await until(whole), [], ""
    while cursor is not None:
        page = await desk.admin.json("GET", path, params={"limit": 2, "cursor": cursor})
        assert len(page["items"]) <= 2
        paged, cursor = paged + [item["id"] for item in page["items"]], page["next"]
    assert paged[-len(expected) :] == expected
    assert len(set(paged)) == len(paged)


async def test_filters_runs_and_calls(desk):
    call = await desk.waiting_call()
    waiting = (await desk.admin.json("GET", "tool-calls?state=waiting_confirmation"))["items"]
    assert {it["state"] for it in waiting} == {"WAITING_CONFIRMATION"}
    live = (await desk.admin.json("GET", "runs?state=live&agent=support"))["items"]
    assert call["run_id"] in [run["id"] for run in live]
    assert {run["state"] for run in live} == {"live"}
    assert (await desk.admin.json("GET", "runs?agent=nobody"))["items"] == []


async def test_confirms_one_exact_plan_once(desk):
    call = await desk.waiting_call()
    path = f"tool-calls/{call['id']}/confirm"
    assert_problem(await desk.approver("POST", path, {"plan_hash": "another"}), 409)
    assert (await desk.approver.json("POST", path, {"plan_hash": call["plan_hash"]}))["approver"] == OWNER
    await desk.ended(call["run_id"])
    assert_problem(await desk.approver("POST", path), 409)
    assert [mail["to"] for mail in desk.world.m365.sent if call["plan"]["subject"] in mail["subject"]] == [
        [COLLEAGUE]
    ]


async def test_confirms_with_edits(desk):
    call = await desk.waiting_call()
    await desk.approver.json("POST", f"tool-calls/{call['id']}/confirm", {"edits": {"to": [BOSS]}})
    await desk.ended(call["run_id"])
    assert desk.world.m365.sent[-1]["to"] == [BOSS]


async def test_rejects_without_a_body(desk):
    call, sent = await desk.waiting_call(), len(desk.world.m365.sent)
    assert (await desk.approver.json("POST", f"tool-calls/{call['id']}/reject"))["state"] == "REJECTED"
    await desk.ended(call["run_id"])
    assert len(desk.world.m365.sent) == sent


async def test_submits_a_form(desk):
    call = await desk.waiting_call("ticket", "{}")
    assert call["form_schema"]["required"] == ["priority"]
    path = f"tool-calls/{call['id']}/submit"
    assert_problem(await desk.approver("POST", path), 422, "priority")
    await desk.approver.json("POST", path, {"values": {"priority": 2}})
    await desk.ended(call["run_id"])
    assert desk.tickets == [{"priority": 2}]


async def test_releases_a_send_of_unknown_outcome(desk):
    call = await desk.unknown_send()
    doubtful = "tool-calls?unknown_outcome=true"
    assert [it["id"] for it in (await desk.admin.json("GET", doubtful))["items"]] == [call["id"]]
    await desk.approver.json("POST", f"tool-calls/{call['id']}/release")
    assert (await desk.admin.json("GET", doubtful))["items"] == []


async def test_reports_mailboxes_and_skipped_mail(desk):
    message_id = desk.world.deliver(folder="junkemail")

    async def skipped():
        return [
            it
            for it in (await desk.reader.json("GET", "skipped-mail"))["items"]
            if it["message_id"] == message_id
        ]

    async def synced():
        mailboxes = (await desk.reader.json("GET", "mailboxes"))["items"]
        return all(it["synced_at"] for it in mailboxes) and mailboxes

    assert "Junk" in (await until(skipped))[0]["reason"]
    health = [(it["address"], it["subscribed"], it["sync_problem"]) for it in await until(synced)]
    assert health == [(SALES, True, ""), (SUPPORT, True, "")]


async def test_search_finds_what_the_subject_may_read(desk):
    for source, document in (
        ("handbook", {"id": "faq/1", "title": "Parking", "text": "Visitors park in the yard."}),
        ("internal", {"id": 2, "text": "Staff park in the garage."}),
        ("internal", {"id": "3", "text": "The boss parks on the roof.", "audience": [BOSS]}),
    ):
        added = await desk.admin.json(
            "POST", f"knowledge/sources/{source}/documents", {"documents": [document]}
        )
        assert added == {"indexed": 1, "unchanged": 0}

    async def found(client, **options):
        hits = (await client.json("POST", "knowledge/search", {"query": "where to park", **options}))["items"]
        return {hit["document_id"] for hit in hits} - {"pay"}

    assert await found(desk.reader) == {"faq/1"}
    assert await found(await desk.client("read", subject=CUSTOMER)) == {"faq/1"}
    assert await found(await desk.client("read", subject=COLLEAGUE)) == {"faq/1", "2"}
    assert await found(desk.admin) == {"faq/1", "2", "3"}
    assert await found(desk.admin, sources=["internal"]) == {"2", "3"}

    assert (await desk.admin("DELETE", "knowledge/sources/handbook/documents/faq%2F1")).status_code == 204
    sources = (await desk.admin.json("GET", "knowledge/sources"))["items"]
    assert {"name": "handbook", "audience": ["public"], "documents": 0} in sources
    total = sum(source["documents"] for source in sources)
    assert await desk.admin.json("POST", "knowledge/reindex") == {"documents": total}
    assert await found(desk.admin) == {"2", "3"}


async def test_says_when_another_service_is_down(desk):
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{silent.getsockname()[1]}"
        async with desk.world.running("console", gateway_address=address, knowledge_address=address) as alone:
            api = f"{alone.url}/api/v1"
            assert_problem(await desk.admin("GET", f"{api}/tools"), 503, "tool-gateway")
            assert_problem(await desk.admin("GET", f"{api}/knowledge/sources"), 503, "knowledge")
            await desk.admin.json("GET", f"{api}/mailboxes")
