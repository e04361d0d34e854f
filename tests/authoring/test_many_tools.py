"""An agent with more tools than a provider takes. Like OpenAI, the sandbox refuses more than 128."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from deskhand.errors import Invalid
from deskhand_gateway.tools.finder.index import ToolIndex
from deskhand_orchestrator.found import as_meant
from deskhand_sandbox.model import Call
from tests.support.office import REPLY, state
from tests.support.world import COLLEAGUE

FROM_COLE = {"sender": COLLEAGUE, "auth": "internal"}


def shop(back, count):
    tools = {
        f"shop.ListGadget{it}": back.tool("gadgets", "page", method="GET")["http"] for it in range(count)
    }
    tools["shop.FetchInvoice"] = back.tool("invoice", "number", method="GET")["http"]
    tools["shop.DeleteInvoice"] = back.tool("void", "number", method="DELETE")["http"]
    tools["shop.UpdateInvoice"] = back.tool("amend", "number")["http"]
    return {"imports": {"shop": {"tools": tools}}, "tool_sets": {"all": {"imports": "shop"}}}


def use(name, **arguments):
    return Call("use_tool", {"name": name, "arguments": arguments})


async def test_what_a_turn_costs_does_not_grow_with_the_tools(studio):
    sizes = []
    for count in (150, 1500):
        await studio.configure({"tool_sets": "all"}, **shop(studio.office.back, count))
        run = await studio.office.handle(Call("find_tools", {"query": "gadget"}))
        assert run["state"] == "completed"
        sizes.append(run["tokens"])
    assert sizes[1] < sizes[0] * 1.01
    assert {"complete", REPLY, "find_tools", "use_tool"} <= set(await studio.offered(run))
    assert "shop (1503)" in (await studio.brief(run))["tools"][-2]["description"]


async def test_a_found_tool_comes_with_its_schema_and_is_judged_as_itself(studio):
    office, lists = studio.office, []
    tools = {"shop.UpdateInvoice": {"required_permissions": "billing"}}
    await studio.configure({"tool_sets": "all"}, **shop(office.back, 150), tools=tools)

    def noting(turn):
        return lambda seen: lists.append(seen.tools) or turn

    turns = [
        Call("find_tools", {"query": "get invoices", "limit": 1}),
        [
            use("shop_FetchInvoice", number="7"),
            use("shop_FetchInvoice"),
            use("shop_UpdateInvoice", number="7"),
        ],
        [
            use("tickets_create"),
            use("no such"),
            Call("use_tool", {"name": "shop_FetchInvoice", "number": "7"}),
        ],
        use("shop.DeleteInvoice", number="7"),
    ]
    run = await office.handle(*map(noting, turns))
    found, *results = await studio.results(run)
    [tool] = found["tools"]
    assert (tool["name"], tool["parameters"]["required"]) == ("shop_FetchInvoice", ["number"])
    assert found["also_matching"][0] == "shop_DeleteInvoice"
    assert "shop_UpdateInvoice" not in json.dumps(found)
    words = ["ok", "number", "lacks the permission", "has no tool", "exactly as find_tools", "number: Extra"]
    assert [word in json.dumps(it) for word, it in zip(words, results, strict=True)] == [True] * 6
    assert [it["url"] for it in office.back.received("invoice")] == ["/invoice?number=7"]
    last = (await office.calls(run))[-1]
    assert (last.tool, state(last)) == ("shop.DeleteInvoice", "WAITING_CONFIRMATION")
    assert lists == [lists[0]] * 4


async def test_repeating_a_found_tool_withdraws_that_tool_alone(studio):
    await studio.configure({"tool_sets": "all"}, **shop(studio.office.back, 150))
    again = use("shop_ListGadget1", page="1")
    run = await studio.office.handle(again, again, [again, use("shop_ListGadget2", page="1")], **FROM_COLE)
    assert ["withdrawn" in str(it) for it in await studio.results(run)] == [False, False, True, False]


async def test_the_core_can_be_chosen(studio):
    agent = {"tool_sets": "all", "core_tools": ["shop.FetchInvoice"], "budgets": {"tools": 8}}
    await studio.configure(agent, **shop(studio.office.back, 0))
    run = await studio.office.handle(Call("find_tools", {"query": "mailbox_messages.reply:me"}))
    assert await studio.offered(run) == ["complete", "shop_FetchInvoice", "find_tools", "use_tool"]
    [tool] = (await studio.results(run))[0]["tools"]
    assert tool["name"] == REPLY
    assert "message_id" not in tool["parameters"]["properties"]


async def test_large_schemas_and_long_descriptions_fit(studio):
    back, advice = studio.office.back, "Mind the gap. " * 200 + "THE END"
    huge = {"properties": {"code": {"enum": [f"code-{it}" for it in range(30_000)]}}}
    tools = {"huge": back.tool("huge", parameters=huge), "wordy": back.tool("wordy") | {"prompt": advice}}
    await studio.configure({"tools": list(tools)}, tools=tools)
    run = await studio.office.handle(Call("complete", {}))
    assert await studio.offered(run) == ["complete", "wordy", "find_tools", "use_tool"]
    wordy = (await studio.brief(run))["tools"][1]
    assert len(wordy["description"]) <= 1024
    assert advice in f"{wordy['description'].rpartition(' (')[0]} {wordy['parameters']['description']}"


async def test_a_name_that_no_provider_takes_is_refused(studio):
    agents = {"support": {"instructions": "Work.", "smes": "x" * 63}, "x" * 63: {"instructions": "Know."}}
    with pytest.raises(Invalid, match="64 characters"):
        await studio.configure(agents=agents)


INDEX = ToolIndex([("sms_CreateMessage", "Send an SMS", "To"), ("FetchSIPDomain", "", "")])


def test_words_are_found_in_any_form():
    assert INDEX.ranked("sending messages") == ["sms_CreateMessage"]
    assert INDEX.ranked("sip domains") == ["FetchSIPDomain"]


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.text() | st.text('ab "*^:()-+NEAROT'))
def test_a_query_is_only_words(query):
    assert set(INDEX.ranked(query)) <= {"sms_CreateMessage", "FetchSIPDomain"}


_JSON = st.recursive(
    st.none() | st.integers() | st.sampled_from(["a.b", "", "{}"]),
    lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(["name", "arguments"]), inner),
    max_leaves=4,
)


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.text() | _JSON.map(json.dumps))
def test_any_use_tool_call_is_unwrapped_or_left_alone(arguments):
    call = {"id": "1", "name": "use_tool", "arguments": arguments}
    assert (meant := as_meant(call)) == call or meant["name"] == "a_b"
