from tests.console.desk import assert_problem
from tests.support.world import COLLEAGUE, OWNER, SUPPORT

SEARCH = {"tool": "knowledge_base.search", "arguments": {"query": "returns"}, "mailbox": SUPPORT}


async def test_a_service_calls_a_tool_and_a_key_never_runs_twice(desk):
    first = await desk.service.json("POST", "tool-calls", SEARCH | {"idempotency_key": "once"})
    again = await desk.service.json("POST", "tool-calls", SEARCH | {"idempotency_key": "once"})
    assert (first["state"], first["error"], again["id"]) == ("DONE", "", first["id"])
    other = SEARCH | {"idempotency_key": "once", "arguments": {"query": "shipping"}}
    assert_problem(await desk.service("POST", "tool-calls", other), 409, "different call")


async def test_the_policy_judges_it(desk):
    unassigned = {"tool": "mailbox_messages.send:me", "arguments": {"to": COLLEAGUE}, "idempotency_key": "no"}
    call = await desk.service.json("POST", "tool-calls", unassigned | {"mailbox": SUPPORT})
    assert (call["state"], call["findings"][-1]["check"]) == ("ERROR", "assignment")


async def test_arguments_that_json_cannot_carry_are_refused(desk):
    huge = SEARCH | {"arguments": {"limit": 10**40}}
    assert_problem(await desk.service("POST", "tool-calls", huge), 422, "arguments")


async def test_another_tenant_s_service_cannot_use_this_one_s_agent(desk):
    stranger = await desk.client("invoke", tenant="other", agents=("support",), subject=OWNER)
    call = await stranger.json("POST", "tool-calls", SEARCH)
    assert (call["state"], call["findings"][-1]["check"], call["result"]) == ("ERROR", "identity", None)
