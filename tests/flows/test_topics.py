"""Topics run flows with no model asked, and a classic agent never asks one."""

import re
from pathlib import Path

import pytest
import yaml

from deskhand_cli.doctor.examination import examine
from deskhand_sandbox.model import Call
from tests.flows.shop import REPLY, flow, step
from tests.support.office import COMPLETE, scripted, state
from tests.support.world import CUSTOMER, until

WISH = "Hi, I'd like to SEND BACK order #4711!"


@pytest.fixture
def shop(shop):
    shop.agent["tools"] = {}
    shop.agent["topics"] = {
        "return": {
            "flow": "returns",
            "phrases": ["send back", "return my order"],
            "find": {"number": r"order\W*(\d+)"},
            "inputs": {"number": "{{ found.number }}"},
        }
    }
    shop.office.model.brain = scripted()
    return shop


def classic(shop):
    shop.agent["classic"] = True
    del shop.agent["instructions"]


async def test_a_phrase_runs_its_flow_and_ends_the_run_with_no_model(shop):
    await shop.apply()
    run = await shop.office.handle(body=WISH)
    assert (run["state"], run["note"], shop.model_requests) == ("completed", "Handled by topic return.", 0)
    assert shop.back.requests[0]["url"] == "/order?number=4711"
    assert "Topic return matched." in (await shop.calls(run))["returns"].explanation
    assert len(shop.sent) == 1


async def test_other_mail_goes_to_the_model_which_cannot_call_the_topic_s_flow(shop):
    await shop.apply()
    call = await shop.office.call_of(Call("returns", {"number": "1"}), body="Hello")
    assert (call.error_kind, shop.done) == ("denied", [])


async def test_a_tool_can_be_kept_for_topics_even_from_the_model_s_flows(shop):
    shop.agent["tools"] = {"returns": {}, "refund": {"only_in_topics": True}}
    await shop.apply()
    offered = []

    def through_the_flow(seen):
        offered.extend(seen.tools)
        return Call("returns", {"number": "1"})

    calls = await shop.calls(await shop.office.handle(through_the_flow, body="Hello"))
    assert (sorted(offered), calls["refund"].error) == (
        [COMPLETE, "returns"],
        "Only a topic may call refund.",
    )
    await shop.office.handle(body=WISH)
    assert shop.done.count("refund") == 1


@pytest.mark.parametrize(("then", "body", "told"), [("model", WISH, "R-1"), ("end", "Send back!", "number")])
async def test_the_model_takes_over_if_the_topic_says_so_or_its_flow_fails(shop, then, body, told):
    shop.agent["topics"]["return"]["then"] = then
    await shop.apply()
    seen = []
    shop.office.model.brain = lambda it: seen.append(it) or [Call(COMPLETE, {})]
    assert (await shop.office.handle(body=body))["state"] == "completed"
    assert body in seen[0].mails[0]
    assert told in seen[0].results[0].text


async def test_mail_that_joins_the_model_s_run_triggers_a_topic_too(shop):
    shop.tools["stock"] = shop.back.tool("stock", method="GET")
    shop.agent["tools"] = {"stock": {"approval": "required"}}
    await shop.apply()
    run = await shop.office.handle(Call("stock", {}), Message_ID="<joins@client.example>")
    shop.office.deliver(In_Reply_To="<joins@client.example>", body=WISH)
    await shop.ended(run)
    assert shop.done == ["order", "book", "refund"]
    assert shop.model_requests == 2


async def test_a_chat_is_answered_with_the_flow_s_result_or_by_the_fallback(shop):
    classic(shop)
    shop.tools["order"]["http"]["audience"] = "organization"
    shop.flows["returns"] = flow(
        step("order", number="{{ inputs.number }}"),
        inputs=["number"],
        result="It is a {{ steps.order.item }}.",
    )
    shop.flows["sorry"] = flow(result="I can only help with returns.")
    shop.agent["topics"]["other"] = {"flow": "sorry", "fallback": True}
    await shop.apply()
    assert (await shop.chat("pls retrun my order 12")).answer == "It is a kettle."
    assert (await shop.chat("What is the time?")).answer == "I can only help with returns."
    assert shop.model_requests == 0


async def test_a_chat_is_not_told_what_its_flow_read_beyond_the_asker(shop):
    shop.tools["order"]["http"]["audience"] = "bo@acme.example"
    shop.flows["returns"] = flow(step("order", number="{{ inputs.number }}"), inputs=["number"])
    await shop.apply()
    status = await shop.chat(WISH)
    assert (status.state, status.withheld, status.answer) == ("completed", True, "")


async def test_unmatched_mail_fails_a_classic_run_tells_the_owner_and_can_be_retried(shop):
    classic(shop)
    shop.config["people"] = {"tell_owners": True}
    await shop.apply()
    run = await shop.office.handle(body="Order 5 is broken.")
    assert (run["state"], "No topic" in run["note"]) == ("failed", True)
    await until(lambda: any(run["id"] in it["body"] or "No topic" in it["body"] for it in shop.sent))
    shop.config["people"] = {"tell_owners": False}
    shop.agent["topics"]["return"]["phrases"].append("broken")
    await shop.apply()
    assert (await shop.retry(run))["state"] == "completed"
    assert ([it["to"] for it in shop.sent].count([CUSTOMER]), shop.model_requests) == (1, 0)


async def test_a_classic_run_fails_with_its_flow_and_a_retry_repeats_no_effect(shop):
    classic(shop)
    shop.tools["refund"]["active"] = False
    await shop.apply()
    run = await shop.office.handle(body=WISH)
    assert (run["state"], (await shop.calls(run))["returns"].id in run["note"]) == ("failed", True)
    shop.tools["refund"]["active"] = True
    await shop.apply()
    assert (await shop.retry(run))["state"] == "completed"
    assert (shop.done, shop.model_requests) == (["order", "book", "order", "refund"], 0)


async def test_a_classic_agent_gives_later_mail_its_own_run_after_a_stale_approval(shop):
    classic(shop)
    shop.tools["refund"]["approval"] = "required"
    shop.flows["thanks"] = flow(step("tell", REPLY, body="Noted."))
    shop.agent["topics"]["other"] = {"flow": "thanks", "fallback": True}
    await shop.apply()
    first = await shop.office.handle(body=WISH, subject="Send back", Message_ID="<own@client.example>")
    second = await shop.office.handle(
        body="I will keep it.", subject="RE: Send back", In_Reply_To="<own@client.example>"
    )
    assert [(await shop.ended(it))["state"] for it in (first, second)] == ["failed", "completed"]
    assert state((await shop.calls(first))["refund"]) == "REJECTED"
    assert (["Noted." in it["body"] for it in shop.sent], shop.model_requests) == ([True], 0)


async def test_doctor_asks_for_no_model_if_every_agent_is_classic(shop):
    classic(shop)
    await shop.apply()
    findings = await examine(shop.office.world.settings.model_copy(update={"model": None}), embedded=True)
    assert [it.status for it in findings if it.check == "model"] == ["skipped"]


async def test_the_example_in_the_docs(shop):
    page = (Path(__file__).parents[2] / "docs/flows.md").read_text()
    shop.config |= yaml.safe_load(re.search(r"```yaml\n(.*?)```", page, re.DOTALL)[1])
    await shop.apply()
    await shop.office.handle(body=WISH)
    await shop.office.handle(body="Can I send back a kettle?")
    assert shop.done == ["order", "book", "refund", "book"]
    assert "<strong>R-1</strong>" in shop.sent[0]["body"]
    assert "A colleague will write" in shop.sent[1]["body"]


async def test_a_classic_agent_asks_for_a_missing_input_and_sends_the_flow_s_response(shop):
    classic(shop)
    shop.agent["tools"] = {REPLY: {}}
    shop.flows["returns"]["steps"].pop()
    shop.flows["returns"]["steps"][1]["arguments"] = {}
    shop.tools["book"]["inputs"] = {"order": "fixed"}
    shop.tools["returns"] = {
        "inputs": {"number": {"ask": True}},
        "after": {"send": "It is {{ result.rma }}."},
    }
    await shop.apply()
    run = await shop.office.handle(body="I want to send back a kettle.", Message_ID="<ask@client.example>")
    await until(lambda: shop.sent)
    shop.office.deliver(body="88", In_Reply_To="<ask@client.example>")
    assert ((await shop.ended(run))["state"], shop.model_requests) == ("completed", 0)
    assert shop.back.requests[0]["url"] == "/order?number=88"
    assert shop.back.requests[1]["body"] == {"order": "fixed"}
    assert "It is R-1." in shop.sent[1]["body"]
