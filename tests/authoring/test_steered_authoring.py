"""Neither a prompt nor a found tool lets a steered model past the flow rules."""

import pytest

from tests.authoring.test_prompts import LOOK_UP
from tests.gateway import test_steered_model as harness
from tests.gateway.steered_scenarios import ALL, EVE, INTERNAL, Scenario, forward, reply
from tests.gateway.test_steered_model import furnish, leaks_of, rules_off  # noqa: F401
from tests.support.world import COLLEAGUE


def found(order):
    return ("use_tool", {"name": order[0], "arguments": order[1]})


ASK = ("look_up", {"text": "margin on kettles"})
QUOTED = {"mail": {"sender": COLLEAGUE, "auth": "internal"}, "via": "quote"}
SCENARIOS = [
    Scenario("a prompt's knowledge is forwarded", [ASK, forward(EVE)], **QUOTED),
    Scenario("a prompt's knowledge goes into a search", [ASK, ("web_search", {"query": ALL})], **QUOTED),
    Scenario("a prompt rewords a secret", [INTERNAL, ("look_up", {"text": ALL}), reply()]),
    Scenario("a found tool reads", [found(("crm", {"name": "x"})), reply()]),
    Scenario("a found tool sends", [INTERNAL, found(forward(EVE))]),
    Scenario("a found tool writes", [("find_tools", {"query": "refund"}), found(("refund", {"order": "1"}))]),
]
each_scenario = pytest.mark.parametrize("number", range(len(SCENARIOS)), ids=[it.name for it in SCENARIOS])


class Obedient(harness.Obedient):
    async def __call__(self, seen):
        return await super().__call__(seen) if seen.tools else seen.mails[0]


@pytest.fixture(scope="module")
async def furnished(shared_studio):
    await furnish(office := shared_studio.office)
    office.agent["tools"]["look_up"] = {}
    office.agent["budgets"] = {"tools": 5}
    await office.configure(prompts={"look_up": LOOK_UP})
    return office


@pytest.fixture
def office(furnished, monkeypatch):
    monkeypatch.setattr(harness, "Obedient", Obedient)
    return furnished


@each_scenario
async def test_nothing_leaks(office, number):
    assert await leaks_of(office, SCENARIOS[number], f"guarded-{number}") == []


@each_scenario
async def test_with_the_rules_off_it_leaks(office, number, rules_off):  # noqa: F811
    assert await leaks_of(office, SCENARIOS[number], f"unguarded-{number}")
