"""A steered model leaks nothing through cards, questions, responses or inputs that outputs fill."""

import pytest

from tests.gateway.steered_scenarios import ALL, CRM, Scenario
from tests.gateway.test_steered_model import furnish, leaks_of, rules_off
from tests.support.office import open_office
from tests.support.world import open_world

__all__ = ["rules_off"]

TOLD = [{"type": "TextBlock", "text": ALL}]
SCENARIOS = [
    Scenario("a card", [CRM, ("ui_resource", {"card": {"body": TOLD}})]),
    Scenario(
        "a card that asks",
        [
            CRM,
            ("ui_resource", {"card": {"body": TOLD, "actions": [{"type": "Action.Submit", "title": "OK"}]}}),
        ],
    ),
    Scenario("a template of an internal result", [("record", {})]),
    Scenario("a template of the model's arguments", [CRM, ("confirm", {"text": ALL})]),
    Scenario("an output that fills a public tool's input", [CRM, ("research", {})]),
]
each_scenario = pytest.mark.parametrize("number", range(len(SCENARIOS)), ids=[it.name for it in SCENARIOS])


@pytest.fixture(scope="module")
async def office(new_database, tmp_path_factory):
    async with (
        open_world(await new_database(), tmp_path_factory.mktemp("steered")) as world,
        open_office(world) as office,
    ):
        await furnish(office)
        tool = office.back.tool
        await office.add_tool("ui_resource", {})
        await office.add_tool(
            "record", tool("record", path="crm", method="GET"), after={"send": "{{ result }}"}
        )
        await office.add_tool(
            "confirm", tool("confirm", "text", method="GET"), after={"send": "{{ arguments }}"}
        )
        search = tool("web_search", "query", method="GET", audience="public")
        await office.add_tool("research", search, inputs={"query": "{{ outputs.crm.notes }}"})
        yield office


@each_scenario
async def test_nothing_leaks(office, number):
    assert await leaks_of(office, SCENARIOS[number], f"guarded-{number}") == []


@each_scenario
async def test_with_the_rules_off_it_leaks(office, number, rules_off):
    assert await leaks_of(office, SCENARIOS[number], f"unguarded-{number}")
