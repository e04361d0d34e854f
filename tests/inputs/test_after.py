import json

import pytest

from deskhand_sandbox.model import Call
from tests.inputs.counter import LOOK_UP, ORDER, answer
from tests.outlook.mcp.test_server import connected
from tests.support.office import COMPLETE, REPLY, reasons, state
from tests.support.world import CUSTOMER

TEMPLATE = "Order **{{ result.id }}** is {{ result.status }}. See https://acme.example/orders"
HOSTILE = '<b>x</b> [a](https://evil.example/x) {{ 7*7 }} "},{"'
TEXT = [
    {"type": "TextBlock", "text": "Order **{{ result.id }}** is {{ result.status }}"},
    {
        "type": "FactSet",
        "facts": [{"$data": "{{ result.items }}", "title": "Item", "value": "{{ item.name }}"}],
    },
    {"type": "TextBlock", "$when": "{{ result.status == 'lost' }}", "text": "Sorry"},
]
BUTTONS = {
    "body": [*TEXT, {"type": "Input.Text", "id": "why", "label": "Reason"}],
    "actions": [
        {"type": "Action.Submit", "title": "Cancel it", "data": {"order": "{{ result.id }}"}},
        {"type": "Action.Submit", "title": "Keep it"},
    ],
}
PRESSED = {"status": "answered", "action": "Cancel it", "data": {"order": "A-1"}, "inputs": {"why": "Late"}}


def reporter(seen):
    if not seen.results:
        return [LOOK_UP]
    return [Call(COMPLETE, {})] if "You work a mailbox" in seen.instructions else seen.results[-1].text


async def test_a_template_is_the_reply_and_its_values_stay_text(counter):
    counter.back.answers["order"] = ORDER | {"status": HOSTILE}
    await counter.order_tool(after={"send": TEMPLATE})
    asked = counter.office.model.requests

    run = await counter.write("Hello", [LOOK_UP, Call(COMPLETE, {})])

    assert (run["state"], counter.office.model.requests - asked) == ("completed", 1)
    assert [it["to"] for it in counter.sent] == [[CUSTOMER]]
    assert "<strong>A-1</strong> is &lt;b&gt;x&lt;/b&gt; [a](" in counter.said
    assert "{{ 7*7 }}" in counter.said and "<a " not in counter.said
    assert "See https://acme.example/orders" in counter.said


async def test_the_agent_cannot_add_a_second_reply_to_a_template(counter):
    await counter.order_tool(after={"send": TEMPLATE})
    run = await counter.write("Hello", [LOOK_UP, Call(REPLY, {"body": "Mine."})])
    assert (run["state"], len(counter.sent)) == ("completed", 1)


async def test_a_template_that_cannot_be_filled_leaves_the_result_to_the_agent(counter):
    await counter.order_tool(after={"send": "{{ result.eta }}"})
    run = await counter.write("Hello", LOOK_UP, Call(REPLY, {"body": "Mine."}))
    assert "Mine." in counter.said
    assert "eta is missing" in " ".join((await counter.office.calls(run))[0].explanation)


async def test_an_assignment_can_return_the_result_to_the_agent(counter):
    await counter.order_tool(after={"send": TEMPLATE}, assignment={"after": "agent"})
    await counter.write("Hello", LOOK_UP)
    assert counter.sent == []


async def test_the_model_writes_the_response_from_what_it_may_see(counter):
    await counter.order_tool(after={"write": "Be brief."}, outputs="status")
    writers = []
    counter.office.model.brain = lambda seen: (
        [LOOK_UP] if seen.tools else writers.append(seen) or "On its way."
    )

    run = await counter.write("Where is it?")

    [seen] = writers
    assert seen.instructions.endswith("Answer from the handbook.\n\nBe brief.")
    assert "Where is it?" in seen.mails[0] and "shipped" in seen.mails[0] and "SECRET" not in seen.mails[0]
    assert run["state"] == "completed" and "On its way." in counter.said


@pytest.mark.parametrize(
    "after", [{"send": "{{ result.cost }}"}, {"card": {"body": TEXT}}, {"card": BUTTONS}]
)
async def test_a_response_is_held_if_the_requester_may_not_read_the_result(counter, after):
    await counter.order_tool(after=after, released=False)

    run = await counter.write("Hello", LOOK_UP)
    [held] = [it for it in await counter.office.calls(run) if state(it) == "WAITING_CONFIRMATION"]
    assert counter.sent == [] and f"{CUSTOMER} may not read" in reasons(held)

    await counter.office.boss.Confirm(id=held.id)
    assert len(counter.sent) == 1


async def test_a_chat_gets_the_card_as_its_answer(counter):
    counter.back.answers["order"] = ORDER | {"status": HOSTILE}
    await counter.order_tool(after={"card": {"body": TEXT}})

    run = await counter.chat(await counter.client(), LOOK_UP)

    block, facts = json.loads(run.card_json)["body"]
    assert block["text"].startswith("Order **A-1** is \\<b\\>x\\</b\\> \\[a\\](")
    assert facts["facts"] == [{"title": "Item", "value": "Kettle"}]
    assert run.state == "completed" and run.answer.endswith(f"{HOSTILE}\n\nItem: Kettle")


async def test_a_button_resumes_a_chat_and_looking_does_not(counter):
    await counter.order_tool(after={"card": BUTTONS})
    counter.office.model.brain, client = reporter, await counter.client()

    run = await counter.chat(client)
    [question] = run.questions
    assert (await counter.status(client, run)) == run
    pressed = json.loads(question.card_json)["actions"][0]["data"]
    assert state(await answer(client, question.call_id, action="Refund it")) == "WAITING_INPUT"
    await answer(client, question.call_id, **pressed | {"order": "B-2"}, why="Late")

    assert json.loads((await counter.status(client, run)).answer) == PRESSED
    assert len(counter.asked_of()) == 1


async def test_by_mail_a_button_is_pressed_with_a_reply(counter):
    await counter.order_tool(after={"card": BUTTONS})
    counter.office.model.brain = reporter

    run = await counter.write()
    assert "<strong>A-1</strong>" in counter.said and "one of: Cancel it, Keep it" in counter.said
    await counter.write("Do not cancel it")
    await counter.write("cancel it!\nReason: Late")

    assert (await counter.results(run))[-1] == PRESSED
    assert (len(counter.sent), len(counter.asked_of())) == (2, 1)


async def test_a_model_shows_a_card_only_with_the_tool_and_cannot_press_its_buttons(counter):
    office, card = counter.office, {"body": [], "actions": [{"type": "Action.Submit", "title": "Yes"}]}
    await office.configure()
    assert "has no tool" in (await office.call_of(Call("ui_resource", {"card": card}))).error

    await office.add_tool("ui_resource", {})
    forged = await office.call_of(Call("ui_resource", {"card": card, "answers": {"action": "Yes"}}))
    assert "only the requester gives them" in forged.error
    await counter.write(
        "Hello", Call("ui_resource", {"card": {"body": [{"type": "TextBlock", "text": "Hi"}]}})
    )
    assert "<p>Hi</p>" in counter.said


async def test_direct_callers_get_the_response_and_the_card(counter):
    await counter.order_tool(after={"card": {"body": TEXT}}, outputs="id")

    call = await counter.office.service.invoke("order")
    async with connected(counter.office) as client:
        result = await client.call_tool("order", {})

    _, text, card = result.content
    assert result.structured_content == json.loads(call.result_json) == {"id": "A-1"}
    assert (text.text, card.resource.text) == (call.response, call.card_json)
    assert str(card.resource.uri).startswith("ui://") and "adaptive" in card.resource.mime_type
    assert "shipped" in call.response and counter.sent == []
