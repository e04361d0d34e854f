"""Draft mode: mail is drafted, and whatever else would leave waits for a person."""

import json

from deskhand.catalog.tenant import SENDING
from deskhand_sandbox.model import Call
from tests.connectors.firm import confirmed
from tests.modes.stage import REPLYING
from tests.modes.test_shadow import STRAY, stopping_before
from tests.outlook.workplace import CUSTOMER_PHONE, INTERNAL, last_result, new_monday, slot
from tests.support.office import DRAFT, FORWARD, REPLY, SEARCH_OTHER, reasons, scripted, state
from tests.support.world import BOSS, SALES, TENANT, until


async def test_each_kind_of_send_becomes_one_draft_with_its_runs_label(stage):
    await stage.switch("draft")
    turns = [
        REPLYING,
        Call(FORWARD, {"to": BOSS}),
        Call("mailbox_messages_send_me", {"to": BOSS, "subject": "Kinds, anew", "body": "Hello"}),
        Call("messages_send_user", {"user_email": BOSS, "message": "Kinds, by message"}),
        Call(REPLY, {"body": "Once more."}),
    ]

    run = await stage.handle(*turns, subject="Kinds")

    *drafted, again = await stage.calls(run)
    assert [(state(it), it.mode) for it in drafted] == [("DONE", "draft")] * 4
    assert json.loads(drafted[0].plan_json)["summary"].startswith("As a draft: Reply to")
    assert "done that already" in again.error
    assert (len(stage.drafts("Kinds")), stage.sent) == (4, [])
    kept = await stage.pool.fetch("SELECT context FROM gateway.drafts WHERE run_id = $1", run["id"])
    assert [it["context"]["label"]["outside"] for it in kept] == [True] * 4


async def test_a_draft_that_is_sent_stays_a_draft(stage):
    await stage.switch("draft")
    send = lambda seen: Call("mailbox_drafts_send_me", {"draft_id": last_result(seen)["draft_id"]})  # noqa: E731

    call = await stage.call_of(Call(DRAFT, {"body": "Hello"}), send, subject="Stays")

    assert (state(call), len(stage.drafts("Stays")), stage.sent) == ("DONE", 1, [])


async def test_it_is_checked_as_drafts_are(stage):
    stage.world.deliver(mailbox=BOSS, sender=BOSS, auth="internal", subject="Merger", body="SECRET")
    await stage.switch("draft")
    read = Call(SEARCH_OTHER, {"mailbox_address": BOSS, "keywords": "Merger"})

    held = await stage.call_of(read, REPLYING, subject="Checked")

    assert state(held) == "WAITING_CONFIRMATION"
    assert "who can read the drafts of" in reasons(held)
    await stage.switch("live")
    assert state(await confirmed(stage, held)) == "DONE"
    await stage.settle()
    assert (len(stage.drafts("Checked")), stage.sent) == (1, [])


async def test_a_lost_answer_makes_one_draft_even_if_the_agent_goes_live_meanwhile(stage):
    await stage.switch("draft")
    fault = stage.m365.inject("error_after", method="POST", path="/createReply$")
    stage.model.brain = scripted(REPLYING)

    message = stage.deliver(subject="Lost")
    await until(lambda: fault.hits)
    await stage.switch("live")
    await stage.settle()

    [call] = await stage.calls(await stage.run_of(message))
    assert (state(call), len(stage.drafts("Lost")), stage.sent) == ("DONE", 1, [])


async def test_a_run_that_has_drafted_does_not_send_after_going_live(stage):
    await stage.switch("draft")
    stage.model.brain, reached, go = stopping_before(1, REPLYING, Call(REPLY, {"body": "Again."}))
    stage.deliver(subject="Twice")
    await reached.wait()

    await stage.switch("live")
    go.set()
    await stage.settle()

    assert (len(stage.drafts("Twice")), stage.sent) == (1, [])


async def test_a_send_that_was_held_live_is_not_sent_once_the_agent_drafts(stage):
    held = await stage.call_of(STRAY, subject="Held")
    await stage.switch("draft")

    again = await stage.boss.Confirm(id=held.id, plan_hash=held.plan_hash)

    assert (state(again), "changed since it was approved" in reasons(again)) == ("WAITING_CONFIRMATION", True)
    await confirmed(stage, again)
    await stage.settle()
    assert (len(stage.drafts("Held")), stage.sent) == (1, [])


async def test_what_has_no_draft_form_waits_even_with_approval_auto(stage):
    await stage.add_tool("refund", stage.back.tool("refund", "order") | {"approval": "auto"})
    await stage.switch("draft")
    leaving = {
        "refund": {"order": "7"},
        "messages.send:person": {"phone_number": CUSTOMER_PHONE, "message": "It has shipped."},
        "calendar_events.create": {"title": "Plan", "attendees": [BOSS], **slot(new_monday())},
        "inbox_rules.create:me": {"name": "On", "all_mail": True, "actions": {"forward_to": [BOSS]}},
        "linkedin_posts": {"action": "create", "body": "We are open."},
    }

    stage.forget_requests()
    held = [await stage.call(tool, arguments) for tool, arguments in leaving.items()]

    assert [(state(it), "has no draft form" in reasons(it)) for it in held] == [
        ("WAITING_CONFIRMATION", True)
    ] * 5
    assert stage.writes() == []
    assert state(await confirmed(stage, held[0])) == "DONE"
    assert len(stage.back.received("refund")) == 1


async def test_a_live_expert_drafts_for_an_asker_that_does(stage):
    await stage.add_agent("sales", SALES)
    stage.agent["smes"] = "sales"
    mail = Call("mailbox_messages_send_me", {"to": BOSS, "subject": "From the expert", "body": "Hello"})
    asker, expert = scripted(Call("sme_sales", {"task_prompt": "Tell Bo."})), scripted(mail, "Told.")
    stage.model.brain = lambda seen: (asker if "sme_sales" in seen.tools else expert)(seen)
    await stage.switch("draft")

    await stage.handle(**INTERNAL)

    drafts = [it.subject for it in stage.org.mailbox(SALES).all_messages() if it.is_draft]
    assert (drafts, stage.sent) == (["From the expert"], [])


async def test_the_stop_on_sending_does_not_hold_a_draft_back(stage):
    store = stage.world.runtime.catalog.store
    await store.halt(TENANT, SENDING, BOSS)
    await stage.switch("draft")

    call = await stage.call_of(REPLYING)

    await store.lift(TENANT, SENDING)
    assert state(call) == "DONE"
