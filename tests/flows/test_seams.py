"""Where flows meet cards, client tools, doubts, badges and MCP."""

import json

import pytest
from aiohttp import web

from deskhand.errors import Conflict, Invalid
from deskhand.privacy.person import erase_person
from deskhand_sandbox.model import Call
from tests.flows.shop import ORDER, REPLY, flow, step
from tests.outlook.mcp.test_server import connected
from tests.support.office import TEAM, scripted
from tests.support.world import BOSS, COLLEAGUE, TENANT

RETURN = Call("returns", {"number": "17"})
LOOK_UP = step("order", number="1")
HOSTILE = "**Pay** <h1>now</h1>"


def card(*buttons, text="{{ steps.order.item }}", **more):
    shown = {
        "body": [{"type": "TextBlock", "text": text, **more}],
        "actions": [{"type": "Action.Submit", "title": it} for it in buttons],
    }
    return step("show", "ui_resource", card=shown)


async def chat(shop, *steps, readers="organization", **more):
    """With a classic agent whose one topic runs these steps."""
    for tool in ("order", "book"):
        shop.tools[tool]["http"]["audience"] = readers
    shop.flows["returns"] = flow(*steps, **more)
    shop.agent |= {"classic": True, "topics": {"any": {"flow": "returns", "fallback": True}}}
    await shop.apply()
    return await shop.chat(json.dumps(steps))


async def cut_off(request):
    request.transport.abort()
    return web.Response()


async def test_a_card_s_button_decides_the_next_step(shop):
    booking = step("book", when="steps.show.action == 'Return it'", order="1")
    run = await chat(shop, LOOK_UP, card("Return it", "Keep it"), booking)
    [question] = run.questions
    assert "kettle" in question.card_json
    await shop.office.service.Submit(id=question.call_id, values_json='{"action": "Return it"}')
    assert (await shop.ended({"id": run.id}))["state"] == "completed"
    assert shop.done == ["order", "book"]


async def test_a_card_does_not_ask_with_what_its_asker_may_not_read(shop):
    run = await chat(shop, LOOK_UP, card("Fine"), readers=BOSS)
    await shop.cancel({"id": run.id})
    assert (run.withheld, list(run.questions)) == (True, [])


async def test_values_in_a_step_s_card_stay_text_and_lists_repeat(shop):
    shop.back.answers["order"] = ORDER | {"item": "**kettle**", "parts": ["lid", "*cord*"]}
    shown = card()
    shown["arguments"]["card"]["body"].append(
        {"type": "TextBlock", "$data": "{{ steps.order.parts }}", "text": "{{ item }}"}
    )
    run = await chat(shop, LOOK_UP, shown)
    texts = [it["text"] for it in json.loads(run.card_json)["body"]]
    assert texts == [r"\*\*kettle\*\*", "lid", r"\*cord\*"]


async def test_a_card_is_shown_although_steps_follow_it(shop):
    run = await chat(shop, LOOK_UP, card(), step("book", order="1"))
    assert (run.answer, shop.done) == ("kettle", ["order", "book"])


async def test_a_card_does_not_hide_that_its_flow_failed(shop):
    run = await chat(shop, LOOK_UP, card(), result="{{ steps.order.nothing }}")
    assert run.state == "failed"


async def test_a_value_stays_text_in_a_forward_s_note(shop):
    shop.back.answers["order"] = ORDER | {"item": HOSTILE}
    forward = step("pass_on", "mailbox_messages.forward:me", to=[TEAM], body="See {{ steps.order.item }}")
    shop.flows["returns"] = flow(LOOK_UP, forward)
    await shop.apply()
    await shop.office.handle(Call("returns", {}))
    assert "See **Pay** &lt;h1&gt;now" in shop.sent[0]["body"]


async def test_a_link_in_a_variable_counts_as_configured(shop):
    shop.config["variables"] = {"portal": "https://carrier.example/label"}
    shop.flows["returns"] = flow(step("tell", REPLY, body="Print it at {{ vars.portal }}"))
    await shop.apply()
    await shop.office.handle(Call("returns", {}))
    assert "https://carrier.example/label" in shop.sent[0]["body"]


async def test_an_unknown_outcome_is_listed_once_and_a_second_try_stops_at_it(shop):
    shop.back.answers["book"] = cut_off
    shop.flows["returns"]["steps"][1]["on_error"] = "continue"
    await shop.apply()
    run = await shop.office.handle(RETURN, RETURN)
    listed = await shop.office.boss.ListCalls(run_id=run["id"], unknown_outcome=True)
    assert shop.done == ["order", "book", "order"]
    assert [it.tool for it in listed.calls] == ["book"]


async def test_mcp_repeats_a_flow_in_doubt_only_once_its_step_is_released(shop):
    shop.back.answers["book"] = cut_off
    shop.flows["inner"] = flow(step("book", order="doubt"))
    shop.flows["returns"] = flow(step("inner"))
    await shop.apply()
    boss = shop.office.boss
    async with connected(shop.office) as client:
        for _ in range(2):
            await client.call_tool("returns", {})
        assert shop.done == ["book"]
        newest = (await boss.ListCalls(unknown_outcome=True)).calls[0]
        await boss.Release(id=newest.id)
        await client.call_tool("returns", {})
    assert (newest.tool, shop.done) == ("book", ["book", "book"])


async def test_an_mcp_client_that_resends_a_half_done_flow_repeats_no_step(shop):
    shop.flows["returns"] = flow(step("book", order="half"), result="{{ steps.book.nothing }}")
    await shop.apply()
    async with connected(shop.office) as client:
        answers = [await client.call_tool("returns", {}) for _ in range(2)]
    assert ([it.is_error for it in answers], shop.done) == ([True, True], ["book"])


async def test_a_new_step_whose_tool_has_a_badge_is_refused_and_an_old_one_stays(shop):
    search = step("search", "knowledge_base.search", query="returns")
    shop.flows["old"] = flow(search)
    await shop.apply()
    shop.config["features"] = {"knowledge": False}
    await shop.apply()
    shop.flows["new"] = flow(search)
    with pytest.raises(Invalid, match=r"^flows.new.steps: knowledge_base.search cannot be .* switched off.$"):
        await shop.apply()


async def test_a_topic_s_response_does_not_end_a_run_that_is_the_model_s_to_finish(shop):
    shop.flows["returns"] = flow(LOOK_UP)
    shop.tools["returns"] = {"after": {"send": "It is a {{ result.item }}."}}
    shop.agent["tools"] = {REPLY: {}}
    shop.agent["topics"] = {"any": {"flow": "returns", "fallback": True, "then": "model"}}
    shop.office.model.brain = scripted()
    await shop.apply()
    await shop.office.handle()
    assert (len(shop.sent), shop.model_requests) == (1, 1)


async def test_a_reader_is_not_shown_a_held_plan_that_quotes_what_they_may_not_read(shop):
    office = shop.office
    shop.agent["tools"] = {"refund": {"approval": "required"}}
    await shop.apply()
    call = await office.call_of(Call("refund", {"order": "1"}))
    reader = await office.caller("read", subject=COLLEAGUE)
    assert (await reader.GetCall(id=call.id)).plan_json
    quotes = {"quotes": {"sources": [{"name": "a draft", "readers": [BOSS]}]}}
    quoting = "UPDATE gateway.calls SET record = (record::jsonb || $2::text::jsonb)::json WHERE id = $1"
    await office.pool.execute(quoting, call.id, json.dumps(quotes))
    assert not (await reader.GetCall(id=call.id)).plan_json


async def test_a_service_s_step_is_not_erased_from_under_its_flow(shop):
    """The flow would go on without that step's result and label."""
    shop.back.answers["order"] = ORDER | {"buyer": "gone@client.example"}
    shop.tools["refund"]["approval"] = "required"
    shop.flows["returns"] = flow(LOOK_UP, step("refund", order="1"))
    await shop.apply()
    await shop.office.service.invoke("returns")
    runtime = shop.office.world.runtime
    tenant = await runtime.catalog.tenant(TENANT)
    with pytest.raises(Conflict, match="unfinished"):
        await erase_person(runtime.database, tenant, "gone@client.example", BOSS, preview=True)
