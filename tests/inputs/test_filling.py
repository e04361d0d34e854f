import json
import re
from pathlib import Path

import pytest
import yaml
from grpc import StatusCode as Code

from deskhand.catalog.config import Config
from deskhand.errors import Invalid
from deskhand_gateway import setup
from deskhand_sandbox.model import Call
from tests.inputs.counter import LOOK_UP, ORDER
from tests.outlook.mcp.test_server import connected
from tests.support.office import REPLY, refused, state
from tests.support.world import CUSTOMER

PINNED = {"email": "{{ requester.address }}", "region": {"formula": "vars.region | upper"}, "kind": "retail"}


async def test_configured_inputs_are_filled_in_and_hidden_from_the_model(counter):
    counter.office.config["variables"] = {"region": "us"}
    counter.office.agent["variables"] = {"region": "eu"}
    inputs = PINNED | {"about": "{{ agent.name }}-{{ mail.subject }}", "number": {"description": "Digits."}}
    await counter.order_tool(*inputs, inputs=inputs)

    run = await counter.write("Hello", Call("order", {"number": "7"}), subject="{{now}}")

    [query] = counter.asked_of()
    assert set(query.replace("%40", "@").split("&")) == {
        *("number=7", f"email={CUSTOMER}", "region=EU", "kind=retail", "about=support-%7B%7Bnow%7D%7D")
    }
    offered = await counter.offered(run)
    assert offered["order"]["properties"] == {"number": {"type": "string", "description": "Digits."}}
    assert offered["order"]["required"] == ["number"]
    assert offered[REPLY]["properties"].keys().isdisjoint({"message_id", "send_as"})


async def test_no_interface_can_override_a_configured_input(counter):
    office, other = counter.office, {"email": "eve@evil.example"}
    loosened = {"inputs": {"email": "eve@evil.example"}, "approval": "required"}
    await counter.order_tool("email", "number", inputs={"email": PINNED["email"]}, assignment=loosened)

    by_model = await office.call_of(Call("order", {"number": "1", **other}))
    by_service = await office.service.invoke("order", {"number": "1", **other})
    async with connected(office) as client:
        [listed] = [it for it in (await client.list_tools()).tools if it.name == "order"]
        by_mcp = await client.call_tool("order", {"number": "1", **other})
    [over_grpc] = [it for it in (await office.service.ListTools()).tools if it.name == "order"]
    held = await office.call_of(Call("order", {"number": "1"}))
    await refused(
        office.boss.Confirm(id=held.id, edits_json=json.dumps(other)), Code.INVALID_ARGUMENT, "fills it in"
    )

    for error in (by_model.error, by_service.error, by_mcp.content[0].text):
        assert error == "email: the configuration fills it in, so leave it out."
    assert (
        [*listed.input_schema["properties"]]
        == [*json.loads(over_grpc.parameters_json)["properties"]]
        == ["number"]
    )
    assert state(await office.boss.Confirm(id=held.id)) == "DONE"
    assert [it.replace("%40", "@") for it in counter.asked_of()] == [f"number=1&email={CUSTOMER}"]


async def test_now_stands_still_so_that_an_approval_holds(counter, monkeypatch):
    await counter.order_tool("at", inputs={"at": "{{ now }}"}, approval="required")
    held = await counter.office.call_of(LOOK_UP)
    monkeypatch.setattr(
        "deskhand_gateway.inputs.filling.now", lambda: held.expires_at.ToDatetime().astimezone()
    )

    done = await counter.office.boss.Confirm(id=held.id)

    assert (state(done), done.plan_hash) == ("DONE", held.plan_hash)


async def test_an_output_that_the_agent_does_not_see_fills_a_later_input(counter):
    await counter.order_tool(
        outputs=["status", "items.name"], assignment={"outputs": ["id", "items", "status"]}
    )
    inputs = {"order": "{{ outputs.order.id }}"}
    await counter.office.add_tool("note", counter.back.tool("note", "order", route=True), inputs=inputs)

    run = await counter.write("Hello", Call("note", {}), LOOK_UP, Call("note", {}))

    early, seen, _ = await counter.results(run)
    assert early["error"].endswith("order is missing. Call order first.")
    assert seen == {"status": "shipped", "items": [{"name": "Kettle"}]}
    assert counter.asked_of("note") == [{"order": "A-1"}]


async def test_an_older_output_never_stands_in_for_a_failed_or_unfinished_call(counter):
    office = counter.office
    await counter.order_tool("number", approval="agent_decides")
    track = counter.back.tool("track", "order", method="GET", release_to_requester=True)
    await office.add_tool("track", track | {"inputs": {"order": "{{ outputs.order.id }}"}})
    client, session = office.service, {"session": counter.root}

    await client.invoke("order", {"number": "1"}, **session)
    assert state(await client.invoke("track", **session)) == "DONE"
    assert "Call order first" in (await client.invoke("track", session="another")).error
    await client.invoke("order", {"wrong": "2"}, **session)
    assert "Call order first" in (await client.invoke("track", **session)).error
    await client.invoke("order", {"number": "3", "request_approval": True}, **session)
    assert "not there yet" in (await client.invoke("track", **session)).error
    assert counter.asked_of("track") == [f"order={ORDER['id']}"]


async def test_a_value_in_a_configured_body_stays_text(counter):
    body = "**Got it**: {{ mail.subject }}. See https://acme.example/help"
    counter.office.agent["tools"]["mailbox_messages.reply:me"] = {"inputs": {"body": body}}
    await counter.office.configure()

    await counter.write("Hello", Call(REPLY, {}), subject="<b>*now*</b>")

    assert "<strong>Got it</strong>: &lt;b&gt;*now*&lt;/b&gt;. See https://acme.example/help" in counter.said


@pytest.mark.parametrize(
    ("settings", "problem"),
    [
        ({"inputs": {"numbr": 1}}, "tools.order.inputs.numbr: there is no such parameter. There are: number"),
        ({"inputs": {"number": "{{ vars.x }}"}}, "there is no x in variables"),
        ({"inputs": {"number": "{{ outputs.ordr.id }}"}}, "name a tool after outputs"),
        ({"inputs": {"number": "{{ result }}"}}, "there is no variable result"),
        ({"inputs": {"number": {"value": 1, "formula": "2"}}}, "only one of value"),
        ({"inputs": {"number": {"ask": {"pattern": "("}}}}, "no regular expression"),
        (
            {"inputs": {"number": {"ask": {"type": "integer", "choices": ["a"]}}}},
            "choices: it must be a whole",
        ),
        ({"after": "sned"}, "use agent or write"),
        ({"after": {"card": {"body": [{"type": "Image"}]}}}, "tools.order.after.card: each of body needs"),
    ],
)
async def test_apply_names_what_is_wrong(counter, settings, problem):
    config = counter.office.config | {"tools": {"order": counter.back.tool("order", "number") | settings}}
    with pytest.raises((Invalid, ValueError), match=problem):
        await setup.apply(counter.office.world.runtime, Config.model_validate(config))


async def test_the_examples_in_the_docs_are_accepted(counter):
    page = (Path(__file__).parents[2] / "docs/inputs.md").read_text()
    first, card = map(yaml.safe_load, re.findall(r"```yaml\n(.*?)```", page, re.DOTALL))
    runtime = counter.office.world.runtime
    for after in ({}, card):
        first["tools"]["order_status"] |= after
        config = Config.model_validate(counter.office.config | first)
        assert Config.model_validate(config.model_dump(exclude_defaults=True)).tools == config.tools
        await setup.checked(runtime, *await setup.proposed(runtime, config))


async def test_a_fixed_input_cannot_be_set_under_another_spelling(counter):
    """Many servers read names in any case."""
    await counter.order_tool("user_id", inputs={"user_id": "7"})
    counter.office.config["tools"]["order"]["http"]["parameters"]["additionalProperties"] = True
    await counter.office.configure()
    for spelling in ("User_ID", "userId", "user_id[]", " user_id"):
        assert "fills it in" in (await counter.office.service.invoke("order", {spelling: "8"})).error
    await counter.office.service.invoke("order", {"page": "2"})
    assert counter.asked_of() == ["page=2&user_id=7"]
