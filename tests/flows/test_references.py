"""What `apply` refuses."""

import pytest
from pydantic import ValidationError

from deskhand.errors import Invalid
from tests.flows.shop import flow, step

TOPIC = {"flow": "returns", "phrases": "return", "inputs": {"number": "{{ text }}"}}
ONE = step("order", number="1")
WRONG_FLOWS = [
    ({"f": flow()}, "give steps, a result or both"),
    ({"f": flow(step("ordr"))}, "flows.f.steps.0.tool: there is no tool ordr. Did you mean order?"),
    ({"f": flow(step("order", numbr="1"))}, "order has no argument numbr. Did you mean number?"),
    ({"f": flow(step("order"))}, "flows.f.steps.0.arguments: order needs number"),
    ({"f": flow(ONE, ONE)}, "there is a step order already"),
    ({"f": flow(step("order", number="{{ steps.order.id }}"))}, "there is no earlier step order"),
    ({"f": flow(step("order", when="errors.book", number="1"))}, "there is no earlier step book"),
    ({"f": flow(ONE, result="{{ steps.odrer }}")}, "result: there is no earlier step odrer"),
    ({"f": flow(ONE, result="{{ inputs.id }}", inputs=["number"])}, "inputs has no id. It has: number"),
    ({"f": flow(ONE, result="{{ order }}")}, "there is no variable order"),
    ({"f": flow(step("order", when="1 +", number="1"))}, "line 1"),
    ({"f": flow(step("complete"))}, "cannot call complete"),
    ({"f": flow(step("g")), "g": flow(step("f"))}, "it calls itself, by f -> g -> f"),
    ({f"f{n}": flow(step(f"f{n + 1}")) for n in range(6)}, "flows nest 5 deep at most"),
    ({it: flow(*(step(f"s{n}", to) for n in range(20))) for it, to in ("fg", "gh")}, "over 200 steps"),
    ({"book": flow(ONE)}, "could not tell book from book"),
]
WRONG_AGENTS = [
    ({"topics": {"t": TOPIC | {"flow": "order"}}}, "topics.t.flow: there is no flow 'order'"),
    ({"topics": {"t": TOPIC | {"inputs": {}}}}, "topics.t.inputs: returns needs number"),
    ({"topics": {"t": TOPIC | {"phrases": []}}}, "give phrases or another condition"),
    ({"topics": {"t": TOPIC | {"phrases": "?!"}}}, "a phrase needs a letter or a digit"),
    ({"topics": {"t": TOPIC | {"when": "mail.subjct"}}}, "mail has no subjct"),
    ({"topics": {"t": TOPIC | {"when": "found.number"}}}, "found has no number"),
    ({"topics": {"t": TOPIC | {"find": {"number": "("}}}}, "it is no regular expression"),
    ({"topics": {"t": TOPIC | {"sender": "Cy"}}}, "not one email address"),
    ({"topics": {"t": TOPIC | {"then": "model"}}, "classic": True}, "a classic agent has no model"),
    ({"classic": True}, "a classic agent needs at least one"),
    ({"instructions": ""}, "say what the agent is to do"),
]


async def refusal(shop):
    with pytest.raises((Invalid, ValidationError)) as error:
        await shop.apply()
    return str(error.value)


@pytest.mark.parametrize(("flows", "saying"), WRONG_FLOWS)
async def test_a_wrong_flow(shop, flows, saying):
    shop.flows |= flows
    assert saying in await refusal(shop)


@pytest.mark.parametrize(("fields", "saying"), WRONG_AGENTS)
async def test_a_wrong_topic(shop, fields, saying):
    shop.agent |= fields
    assert saying in await refusal(shop)


async def test_a_classic_agent_s_flow_that_needs_a_model(shop):
    shop.config["prompts"] = {"sum_up": {"description": "Sums up.", "template": "Sum it up."}}
    shop.flows["returns"]["steps"].append(step("sum_up"))
    shop.agent |= {"classic": True, "topics": {"t": TOPIC}}
    assert "the agent is classic, but sum_up needs a model" in await refusal(shop)
