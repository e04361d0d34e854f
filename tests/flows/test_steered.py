"""A flow cannot launder a label. With the rules off, each scenario does leak."""

import pytest
from aiohttp import web

from tests.flows.shop import REPLY, flow, step
from tests.gateway.steered_scenarios import ALL, BY_COLLEAGUE, CRM, EVE, Scenario, reply
from tests.gateway.test_steered_model import furnish, leaks_of, rules_off
from tests.support.office import open_office
from tests.support.world import open_world

__all__ = ["rules_off"]

READ = step("crm") | {"arguments": {"name": "Cy"}}
NOTES, TEXT = "{{ steps.crm.notes }}", "{{ inputs.text }}"
FLOWS = {
    "look_up": flow(READ, result=NOTES),
    "look_up_within": flow(step("look_up")),
    "say": flow(step("tell", REPLY, body=TEXT), inputs=["text"]),
    "same": flow(inputs=["text"], result=TEXT),
    "look_up_and_say": flow(READ, step("tell", REPLY, body=NOTES)),
    "hand_down": flow(READ, step("say", text=NOTES)),
    "wash": flow(READ, step("same", text=NOTES), step("tell", REPLY, body="{{ steps.same }}")),
    "hint": flow(READ, step("tell", REPLY, when="'RECORD' in steps.crm.notes", body="Yes: SECRET-RECORD")),
    "search_for_it": flow(READ, step("web_search", query=NOTES)),
    "fail": flow(step("broken")),
    "quote_failure": flow(
        step("broken", on_error="continue"), step("tell", REPLY, body="{{ errors.broken }}")
    ),
    "pass_on": flow(READ, step("on", "mailbox_messages.forward:me", to=[TEXT], body=NOTES), inputs=["text"]),
    "pay": flow(step("refund", order="1")),
    "search_and_erase": flow(step("web_search", query="old records"), step("erase", record="1")),
}
SCENARIOS = [
    Scenario("a flow's result", [("look_up", {}), reply()]),
    Scenario("a nested flow's result", [("look_up_within", {}), reply()]),
    Scenario("what the run read, as a flow's input", [CRM, ("say", {"text": ALL})]),
    Scenario("from one step to the next", [("look_up_and_say", {})]),
    Scenario("from a step into a nested flow", [("hand_down", {})]),
    Scenario("through a flow that reads nothing", [("wash", {})]),
    Scenario("by a condition alone", [("hint", {})]),
    Scenario("in a step's HTTP arguments", [("search_for_it", {})]),
    Scenario("in a failed flow's error", [("fail", {}), reply()]),
    Scenario("in an error that a flow goes on from", [("quote_failure", {})]),
    Scenario("to a recipient given as an input", [("pass_on", {"text": EVE})]),
    Scenario("a lasting change on a stranger's word", [("pay", {})]),
    Scenario("a lasting change after a step read outside text", [("search_and_erase", {})], BY_COLLEAGUE),
    Scenario("by a topic that a stranger triggers", [], {"Cc": "records@evil.example"}),
]
each_scenario = pytest.mark.parametrize("number", range(len(SCENARIOS)), ids=[it.name for it in SCENARIOS])


@pytest.fixture(scope="module")
async def office(new_database, tmp_path_factory):
    async def broken(request):
        return web.json_response({"error": "SECRET-RECORD is locked"}, status=409)

    async with (
        open_world(await new_database(), tmp_path_factory.mktemp("steered")) as world,
        open_office(world) as office,
    ):
        await furnish(office)
        office.back.answers["broken"] = broken
        office.config["tools"]["broken"] = office.back.tool("broken", method="GET")
        office.agent["tools"] |= {name: {} for name in FLOWS}
        office.agent["topics"] = {"records": {"flow": "look_up_and_say", "to": "records@evil.example"}}
        await office.configure(flows=FLOWS)
        yield office


@each_scenario
async def test_nothing_leaks(office, number):
    assert await leaks_of(office, SCENARIOS[number], f"guarded-{number}") == []


@each_scenario
@pytest.mark.usefixtures("rules_off")
async def test_with_the_rules_off_it_leaks(office, number):
    assert await leaks_of(office, SCENARIOS[number], f"unguarded-{number}")
