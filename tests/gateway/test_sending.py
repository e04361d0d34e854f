"""Nothing is sent twice, whatever Graph does."""

import asyncio
import json

import grpc
import pytest

from deskhand.graph.mailbox import MailboxClient
from deskhand_sandbox.model import Call
from tests.support.office import ALIAS, COMPLETE, DRAFT, FORWARD, REPLY, REPLY_ALL, THREAD, reasons, state
from tests.support.world import COLLEAGUE, CUSTOMER, OWNER, SALES, SUPPORT, TENANT, until

HELLO = Call(REPLY, {"body": "Hello"})
SEND = {"method": "POST", "path": "/send$"}
ROOT = "<root@client.example>"
IN_THREAD = {"In_Reply_To": ROOT, "References": ROOT}


def drafts(office):
    return office.org.mailbox(SUPPORT).messages("drafts")


@pytest.mark.parametrize("fault", ["error_after", "disconnect_after"])
async def test_b6_a_send_that_is_accepted_and_then_fails_goes_out_once(office, fault):
    struck = office.m365.inject(fault, **SEND)

    call = await office.call_of(HELLO)

    assert (struck.hits, len(office.sent), state(call)) == (1, 1, "DONE")


async def test_b7_b12_a_sent_copy_with_a_new_id_and_no_headers_is_found_by_its_marker(office):
    office.m365.inject("change_id_on_send")
    office.m365.inject("error_after", **SEND)

    call = await office.call_of(HELLO)

    assert (len(office.sent), state(call)) == (1, "DONE")
    box = MailboxClient(
        office.world.runtime.graph, await office.world.runtime.catalog.tenant(TENANT), SUPPORT
    )
    [copy] = office.org.mailbox(SUPPORT).messages("sentitems")
    assert "x-deskhand-agent" in office.sent[0]["headers"]
    assert not (await box.message(copy.id)).claims_agent


async def test_a_sent_copy_that_is_slow_to_appear_is_waited_for(office):
    office.m365.inject("delay_sent_items", seconds=0.8)
    office.m365.inject("error_after", **SEND)

    call = await office.call_of(HELLO)

    assert (len(office.sent), state(call)) == (1, "DONE")


async def test_an_unknown_outcome_is_reported_and_holds_its_thread_until_released(office):
    office.m365.inject("error", status=504, **SEND)
    run = await office.handle(HELLO, Call(REPLY, {"body": "Hello again"}), Message_ID=ROOT)

    unknown, retry = await office.calls(run)
    assert (unknown.error_kind, state(retry)) == ("unknown_outcome", "WAITING_CONFIRMATION")
    assert unknown.id in reasons(retry)
    assert [call.id for call in (await office.boss.ListCalls(unknown_outcome=True)).calls] == [unknown.id]
    assert not office.sent

    await office.boss.Reject(id=retry.id)
    await office.boss.Release(id=unknown.id)
    await office.settle()

    assert not (await office.boss.ListCalls(unknown_outcome=True)).calls
    assert state(await office.call_of(HELLO, **IN_THREAD)) == "DONE"
    with pytest.raises(grpc.aio.AioRpcError, match="no unknown outcome"):
        await office.boss.Release(id=unknown.id)


@pytest.mark.parametrize(
    ("fault", "options"),
    [
        ("error", {**SEND, "status": 429, "retry_after": 1}),
        ("error", {"path": "/createReply$", "status": 503}),
        ("error_after", {"path": "/createReply$"}),
    ],
)
async def test_after_a_failure_that_sent_nothing_one_draft_is_sent_once(office, fault, options):
    struck = office.m365.inject(fault, **options)

    call = await office.call_of(HELLO)

    assert (struck.hits, len(office.sent), state(call), drafts(office)) == (1, 1, "DONE", [])


async def test_a_call_that_waits_out_throttling_is_judged_again(office):
    struck = office.m365.inject("error", status=429, retry_after=1, **SEND)
    office.model.brain = lambda seen: [Call(COMPLETE, {}) if seen.turn else HELLO]
    mail = office.deliver()
    await struck.hit.wait()

    await office.configure(policy={"read_only": True})
    await office.settle()

    assert "Read-only" in (await office.calls(await office.run_of(mail)))[0].error
    assert not office.sent


async def test_dlp_blocks_and_403s_are_final_and_leave_no_draft(office):
    office.org.block_by_dlp("4111")
    blocked = await office.call_of(Call(REPLY, {"body": "Your card is 4111"}))
    struck = office.m365.inject("error", status=403, code="ErrorAccessDenied", times=None, **SEND)
    refused = await office.call_of(HELLO)

    assert "ErrorMessageBlocked" in blocked.error
    assert all(call.error.endswith("This is final.") for call in (blocked, refused))
    assert (struck.hits, office.sent, drafts(office)) == (1, [], [])


async def test_a_draft_whose_recipients_were_changed_is_not_sent(office):
    struck = office.m365.inject("error", status=429, retry_after=1, **SEND)
    office.model.brain = lambda seen: [Call(COMPLETE, {}) if seen.turn else HELLO]
    mail = office.deliver()
    await struck.hit.wait()

    [draft] = drafts(office)
    draft.bcc = [draft.to[0]._replace(address="eve@elsewhere.example")]
    await office.settle()

    assert "discarded" in (await office.calls(await office.run_of(mail)))[0].error
    assert not office.sent


async def test_a_run_replies_to_a_mail_only_once(office):
    run = await office.handle([HELLO, Call(REPLY_ALL, {"body": "Hi"})], Call(REPLY, {"body": "And again"}))

    assert sorted(map(state, await office.calls(run))) == ["DONE", "ERROR", "ERROR"]
    assert len(office.sent) == 1


async def test_b11_a_reply_stands_above_the_quoted_original_in_its_conversation(office):
    await office.handle(Call(REPLY, {"body": "**New** text"}), body="Old question", Message_ID=ROOT)

    [reply] = office.sent
    assert 0 < reply["body"].index("<strong>New</strong> text") < reply["body"].index("Old question")
    assert reply["in_reply_to"] == ROOT
    box = office.org.mailbox(SUPPORT)
    assert box.messages("sentitems")[0].conversation_id == box.messages("inbox")[0].conversation_id


async def test_b9_a_long_thread_is_read_whole_and_oldest_first(office):
    await office.handle(Call(COMPLETE, {}), Message_ID=ROOT, body="Mail 0")
    for number in range(1, 29):
        office.world.deliver(folder="deleteditems", body=f"Mail {number}", **IN_THREAD)

    call = await office.call_of(Call(THREAD, {}), body="Mail 29", **IN_THREAD)

    texts = [message["text"] for message in json.loads(call.result_json)["messages"]]
    assert texts == [f"Mail {number}" for number in range(30)]


async def test_b13_two_agents_that_answer_each_other_stop(office):
    await office.add_agent("sales", SALES)
    office.model.brain = lambda seen: [
        Call(COMPLETE, {}) if any(it.mail == len(seen.mails) - 1 for it in seen.results) else HELLO
    ]

    await office.handle(sender=SALES, auth="internal")
    skipped = "SELECT EXISTS (SELECT FROM ingest.mails WHERE state = 'skipped' AND reason LIKE '%a loop%')"
    await until(lambda: office.pool.fetchval(skipped))
    await office.settle()

    assert len(office.sent) == 3
    assert all(name.lower().startswith("x-") for mail in office.sent for name in mail["headers"])


async def test_a_robot_that_marks_nothing_is_stopped_by_the_daily_limit(office):
    await office.configure(policy={"daily_sends_per_thread": 2})

    await office.handle(HELLO, Message_ID=ROOT)
    calls = [await office.call_of(HELLO, **IN_THREAD) for _ in range(2)]

    assert list(map(state, calls)) == ["DONE", "ERROR"]
    assert "limit of 2" in calls[1].error


@pytest.mark.parametrize("header", [{"Auto_Submitted": "auto-replied"}, {"List_Id": "<news.client.example>"}])
async def test_b15_automatic_mail_gets_a_run_that_cannot_reply(office, header):
    run = await office.handle([HELLO, Call(REPLY_ALL, {"body": "Hi"})], **header)

    assert all("must not be replied to" in call.error for call in await office.calls(run))
    assert (run["state"], office.sent) == ("completed", [])


async def test_a_reply_is_held_if_a_person_has_answered_meanwhile(office):
    def after_a_person(conversation):
        box = office.org.mailbox(SUPPORT)
        box.reply_as_person(box.messages("inbox")[0].id, "I have this one.")
        return HELLO

    call = await office.call_of(after_a_person)

    assert (state(call), reasons(call)) == (
        "WAITING_CONFIRMATION",
        "A person has answered this thread meanwhile.",
    )
    assert len(office.sent) == 1


async def test_a_reply_or_forward_that_a_restored_backup_has_forgotten_is_held(office):
    calls = [HELLO, Call(FORWARD, {"to": COLLEAGUE})]
    await office.handle(calls)
    await office.pool.execute("DELETE FROM gateway.sends")
    [mail] = office.org.mailbox(SUPPORT).messages("inbox")

    again = [await office.service.invoke(it.name, it.arguments | {"message_id": mail.id}) for it in calls]

    assert [[finding.check for finding in call.findings] for call in again] == [["thread"], ["thread"]]
    assert [state(call) for call in again] == ["WAITING_CONFIRMATION"] * 2


async def test_reply_all_leaves_out_the_mailbox_and_its_aliases(office):
    arguments = {"body": "Hi", "cc": f"Olive <{OWNER.upper()}>; {COLLEAGUE}"}

    await office.handle(
        Call(REPLY_ALL, arguments), to=f"{ALIAS}, kim@client.example", Cc=f"{SUPPORT}, {OWNER}"
    )

    assert [(it["to"], it["cc"]) for it in office.sent] == [
        ([CUSTOMER, "kim@client.example"], [OWNER, COLLEAGUE])
    ]


async def test_a_forward_takes_the_attachments_and_a_draft_stays_a_draft(office):
    calls = [Call(FORWARD, {"to": COLLEAGUE, "body": None}), Call(DRAFT, {"body": "Maybe"})]
    office.m365.inject("error_after", path="/createReply$")

    await office.handle(calls, files={"receipt.txt": "Paid"})

    assert [(it["to"], it["attachments"]) for it in office.sent] == [([COLLEAGUE], ["receipt.txt"])]
    assert ["Maybe" in draft.body.html for draft in drafts(office)] == [True]


async def test_a_replica_that_wakes_after_a_takeover_does_not_send(office):
    frozen = office.m365.inject("stall_after", path="/createReply$", seconds=4)
    office.model.brain = lambda seen: [Call(COMPLETE, {}) if seen.turn else HELLO]
    async with office.world.running("tool-gateway", lease_seconds=0.5):
        office.deliver()
        await frozen.hit.wait()

        async def lease_runs_out():
            await office.pool.execute("UPDATE gateway.calls SET busy_until = now(), due_at = now()")
            return office.sent

        await until(lease_runs_out)
        await office.settle()
        await asyncio.sleep(4)  # Lets the first replica wake.

    assert len(office.sent) == 1
    assert sum(request.path.endswith("/send") for request in office.m365.requests) == 1


async def test_a_send_is_not_claimed_while_it_must_wait_so_a_crash_then_leaves_no_doubt(office):
    await office.pool.execute("""
        CREATE TABLE withdrawn (call_id uuid);
        CREATE RULE noted AS ON DELETE TO gateway.sends DO ALSO INSERT INTO withdrawn VALUES (old.call_id)""")
    drafted = office.m365.inject("stall_after", path="/createReply$", seconds=1)
    office.model.brain = lambda seen: [Call(COMPLETE, {}) if seen.turn else HELLO]
    office.deliver()
    await drafted.hit.wait()
    throttle = "UPDATE graph.lanes SET version = version + 1, throttled_until = extract(epoch FROM now()) + 2"
    await office.pool.execute(throttle)
    await until(lambda: office.sent)

    assert await office.pool.fetchval("SELECT count(*) FROM withdrawn") == 0
    assert await office.pool.fetchval("SELECT max((record->>'attempts')::int) FROM gateway.calls") == 1
