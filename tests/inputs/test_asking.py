import json

import httpx
from grpc import StatusCode as Code

from deskhand_gateway.calls.moves import Moves
from deskhand_sandbox.model import Call
from tests.inputs.counter import LOOK_UP, answer
from tests.outlook.mcp.test_server import connected
from tests.support.office import COMPLETE, REPLY, reasons, refused, state
from tests.support.world import COLLEAGUE, CUSTOMER, OWNER, until

ASK = {"display_name": "Order number", "hint": "on your receipt", "pattern": r"A-\d+", "retries": 1}
INPUTS = {"number": {"ask": ASK}}


def clerk(seen):
    """Looks the order up without a number, and says what came of it."""
    if not seen.results:
        return [LOOK_UP]
    if seen.results[-1].name == REPLY:
        return [Call(COMPLETE, {})]
    said = f"Result: {seen.results[-1].text}"
    return [Call(REPLY, {"body": said})] if "You work a mailbox" in seen.instructions else said


async def waiting(counter, run):
    return [it for it in await counter.office.calls(run) if state(it) == "WAITING_INPUT"]


async def start(counter, inputs=INPUTS, **settings):
    await counter.order_tool(*inputs, inputs=inputs, **settings)
    counter.office.model.brain = clerk


async def test_a_missing_input_is_asked_on_the_thread_until_it_fits(counter):
    await start(counter)
    office = counter.office

    run = await counter.write("Where is my order?")
    [call] = await waiting(counter, run)
    assert [it["to"] for it in counter.sent] == [[CUSTOMER]]
    assert "<li>Order number (on your receipt)</li>" in counter.said
    assert (await counter.offered(run))["order"]["required"] == []
    assert not await office.pool.fetchval("SELECT count(*) FROM gateway.requests WHERE subject = $1", call.id)
    await refused(answer(office.boss, call.id, number="A-9"), Code.PERMISSION_DENIED, "Only the requester")

    asked = office.model.requests
    await counter.write("It is 12")
    assert "The last answer did not fit" in counter.said
    assert (office.model.requests, counter.asked_of()) == (asked, [])

    await counter.write("Hi,\r\n\r\nSorry, it is A-12.\r\n\r\nCy\r\nA-1 Kettles Ltd")
    assert counter.asked_of() == ["number=A-12"]
    assert len(counter.sent) == 3 and "shipped" in counter.said


async def test_retries_are_bounded(counter):
    await start(counter)
    for body in ("Where is my order?", "No idea", "Still no idea"):
        await counter.write(body)

    assert len(counter.sent) == 3 and "has answered 2 times" in counter.said
    assert counter.asked_of() == []


async def test_what_the_agent_knows_is_not_asked_unless_it_is_invalid(counter):
    await start(counter)
    await counter.office.handle(Call("order", {"number": "A-3"}))
    assert (counter.asked_of(), counter.sent) == (["number=A-3"], [])

    await counter.write("Hello", Call("order", {"number": "three"}))
    assert "Order number" in counter.said and "three" not in counter.said


async def test_someone_else_on_the_thread_cannot_answer(counter):
    await start(counter)
    await counter.write("Where is my order?", Cc="pat@client.example")

    await counter.write("A-666", sender="pat@client.example")

    assert counter.asked_of() == []
    assert "not the requester's answer" in counter.said


async def test_an_unverified_sender_is_not_asked(counter):
    await start(counter)
    run = await counter.write("Where is my order?", auth="fail")
    assert run["state"] == "completed"
    assert len(counter.sent) == 1 and "number: it is missing. Nobody can be asked here." in counter.said


async def test_a_question_is_a_reply_like_any_other(counter):
    office = counter.office
    office.agent["tools"]["mailbox_messages.reply:me"] = {"approval": "required"}
    await start(counter)

    run = await counter.write("Hello", LOOK_UP)
    [question] = [it for it in await office.calls(run) if state(it) == "WAITING_CONFIRMATION"]
    await until(lambda: waiting(counter, run))
    await office.boss.Reject(id=question.id)
    await office.settle()
    await until(
        lambda: office.pool.fetchval("SELECT finished_at FROM orchestrator.runs WHERE id = $1", run["id"])
    )

    assert counter.sent == []
    assert "could not be asked: A person rejected" in (await counter.results(run))[0]["error"]


async def test_a_question_goes_out_once_although_its_call_is_cut_off(counter, monkeypatch):
    hold, cuts = Moves.hold, [ConnectionError()]

    async def cut_off(moves, case):
        if cuts:
            raise cuts.pop()
        return await hold(moves, case)

    monkeypatch.setattr(Moves, "hold", cut_off)
    await start(counter)
    run = await counter.write()
    assert (cuts, len(await waiting(counter, run)), len(counter.sent)) == ([], 1, 1)


async def test_an_unanswered_question_expires(counter, monkeypatch):
    monkeypatch.setitem(counter.office.config, "policy", {"approval_hours": 0.0001})
    await start(counter)
    run = await counter.write("Hello", LOOK_UP)
    [told] = await until(lambda: counter.results(run))
    assert "did not answer in time" in told["error"] and len(counter.sent) == 1


async def test_a_chat_shows_the_question_and_only_its_token_answers(counter):
    await start(counter, INPUTS | {"count": {"ask": {"type": "integer", "min": 1, "always": True}}})
    tool = counter.office.config["tools"]["order"]
    tool["http"]["parameters"]["properties"]["count"] = {"type": "integer", "maximum": 9}
    await counter.office.configure()
    client, other = await counter.client(), await counter.client(OWNER)

    run = await counter.chat(client, conversation="one")
    [question] = run.questions
    assert json.loads(question.form_schema_json)["properties"]["count"] == {
        "type": "integer",
        "minimum": 1,
        "title": "Count",
    }
    for outsider in (other, counter.office.boss):
        await refused(answer(outsider, question.call_id, number="A-6", count=6), Code.PERMISSION_DENIED)
    again = await answer(client, question.call_id, number=" A-5 ", count="10", unasked=1)
    assert (state(again), json.loads(again.form_schema_json)["required"]) == ("WAITING_INPUT", ["count"])
    assert state(await answer(client, question.call_id, count="2", number="A-7")) == "DONE"

    assert "shipped" in (await counter.status(client, run)).answer
    assert counter.asked_of() == ["number=A-5&count=2"]
    await refused(answer(client, question.call_id, count=3), Code.FAILED_PRECONDITION, "is DONE")


async def test_a_new_chat_turn_ends_the_wait_and_sees_the_question(counter):
    await start(counter)
    client = await counter.client()
    first = await counter.chat(client, conversation="two")
    counter.office.model.brain = lambda seen: f"Turn {seen.turn}"

    second = await counter.chat(client, conversation="two", text="A-4")

    assert (await counter.status(client, first)).answer == first.questions[0].text
    assert (second.state, second.answer) == ("completed", "Turn 1")


async def test_what_an_outsider_answers_is_outside_text(counter):
    office = counter.office
    await office.add_tool(
        "refund", counter.back.tool("refund", "number", release_to_requester=True), inputs=INPUTS
    )
    ends = {}
    for person in (COLLEAGUE, CUSTOMER):
        client = await counter.client(person)
        asked = await client.invoke("refund")
        assert "Order number" in asked.question
        ends[person] = await answer(client, asked.id, number="A-1")

    assert [state(it) for it in ends.values()] == ["DONE", "WAITING_CONFIRMATION"]
    assert "text from outside" in reasons(ends[CUSTOMER])
    assert state(await office.boss.Confirm(id=ends[CUSTOMER].id)) == "DONE"
    assert counter.asked_of("refund") == [{"number": "A-1"}] * 2


async def test_an_mcp_client_is_asked_and_answers(counter):
    await start(counter)
    async with connected(counter.office) as client:
        assert "call_answer" in [it.name for it in (await client.list_tools()).tools]
        asked = (await client.call_tool("order", {})).structured_content
        done = await client.call_tool(
            "call_answer", {"call_id": asked["call_id"], "values": {"number": "A-8"}}
        )

    assert (asked["status"], done.structured_content["status"]) == ("input_needed", "shipped")
    assert counter.asked_of() == ["number=A-8"]


async def test_a_classic_agents_topic_asks_and_responds_without_a_model(counter):
    office = counter.office
    office.config["flows"] = {
        "where": {
            "description": "Finds an order.",
            "input_schema": {"number": {"type": "str"}},
            "steps": [{"name": "find", "tool": "order", "arguments": {"number": "{{ inputs.number }}"}}],
        }
    }
    office.config["tools"]["where"] = {"inputs": INPUTS, "after": {"send": "It is {{ result.status }}."}}
    office.agent |= {"classic": True, "topics": {"where": {"phrases": ["my order"], "flow": "where"}}}
    await counter.order_tool("number")
    asked = office.model.requests

    await counter.write("Where is my order?")
    await counter.write("A-2")

    assert (counter.asked_of(), office.model.requests) == (["number=A-2"], asked)
    assert len(counter.sent) == 2 and "It is shipped." in counter.said


async def test_a_chat_over_rest_is_asked_and_answers(counter):
    await start(counter, after={"card": {"body": [{"type": "TextBlock", "text": "{{ result.status }}"}]}})
    office = counter.office
    addresses = {
        f"{it}_address": office.hosted.grpc_address for it in ("gateway", "orchestrator", "knowledge")
    }
    headers = {"Authorization": f"Bearer {(await counter.client()).token}"}
    async with (
        office.world.running("console", **addresses) as console,
        httpx.AsyncClient(
            base_url=f"{console.url}/api/v1", headers=headers, trust_env=False, timeout=60
        ) as http,
    ):
        run = (await http.post("runs", json={"text": "Where is it?", "wait_seconds": 30})).json()
        [question] = run["questions"]
        submit = f"tool-calls/{question['call_id']}/submit"
        assert (await http.get(submit)).status_code == 405
        call = (await http.post(submit, json={"values": {"number": "A-1"}})).json()
        ended = (await http.get(f"runs/{run['id']}/status", params={"wait_seconds": 30})).json()

    assert question["form_schema"]["required"] == ["number"]
    assert (call["state"], ended["answer"], ended["card"]) == ("DONE", "shipped", call["card"])


async def test_an_approver_may_correct_an_answer_but_not_to_something_invalid(counter):
    await start(counter, approval="required")
    client, boss = counter.office.service, counter.office.boss
    held = await answer(client, (await client.invoke("order")).id, number="A-1")

    wrong = boss.Confirm(id=held.id, edits_json='{"number": "one"}')
    await refused(wrong, Code.INVALID_ARGUMENT, "number: it is not in the expected form")
    await boss.Confirm(id=held.id, edits_json='{"number": "A-2"}')

    assert counter.asked_of() == ["number=A-2"]


async def test_the_requester_still_gets_a_reply_after_their_question_expired(counter, monkeypatch):
    monkeypatch.setitem(counter.office.config, "policy", {"approval_hours": 0.0001})
    await start(counter)
    sorry = Call(REPLY, {"body": "We could not find your order."})
    run = await counter.write("Hello", LOOK_UP, LOOK_UP, sorry, Call(REPLY, {"body": "Once more."}))
    await ended(counter, run)
    assert len(counter.sent) == 2 and "could not find" in counter.said


async def test_a_held_question_is_withdrawn_once_the_answer_has_come(counter):
    office = counter.office
    office.agent["tools"]["mailbox_messages.reply:me"] = {"approval": "required"}
    await start(counter)
    run = await counter.write("Hello", LOOK_UP)
    [question] = [it for it in await office.calls(run) if state(it) == "WAITING_CONFIRMATION"]
    await until(lambda: waiting(counter, run))

    await counter.write("A-4")
    await ended(counter, run)

    assert counter.asked_of() == ["number=A-4"]
    assert state(await office.boss.GetCall(id=question.id)) == "REJECTED"


async def test_a_parameter_that_may_be_null_keeps_its_type(counter):
    await start(counter, {"count": {"ask": True}})
    tool = counter.office.config["tools"]["order"]
    tool["http"]["parameters"]["properties"]["count"] = {"type": ["integer", "null"]}
    await counter.office.configure()
    assert state(await counter.office.service.invoke("order", {"count": 2})) == "DONE"


def ended(counter, run):
    finished = "SELECT finished_at FROM orchestrator.runs WHERE id = $1"
    return until(lambda: counter.office.pool.fetchval(finished, run["id"]))
