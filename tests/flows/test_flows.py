"""A flow's steps are calls like any other."""

import json

import httpx
import pytest
from aiohttp import web

from deskhand.bus.topics import TOOL_REQUESTED
from deskhand_sandbox.model import Call
from tests.flows.shop import ORDER, REPLY, flow, step
from tests.support.office import BILLING, COMPLETE, VENDOR, reasons, state
from tests.support.world import CUSTOMER, until

RETURN = Call("returns", {"number": "17"})


async def held(shop, **mail):
    """A run whose flow waits for an approval of its refund."""
    shop.tools["refund"]["approval"] = "required"
    await shop.apply()
    run = await shop.office.handle(RETURN, **mail)
    return run, (await shop.calls(run))["refund"]


async def test_steps_run_in_order_on_earlier_results_and_show_under_the_run(shop):
    await shop.apply()
    run = await shop.office.handle(RETURN)
    calls = await shop.calls(run)
    assert list(calls) == ["returns", "order", "book", "refund", REPLY]
    assert {state(it) for it in calls.values()} == {"DONE"}
    assert json.loads(calls["returns"].result_json) == {"rma": "R-1", "refunded": True}
    assert shop.back.received("book")[0]["body"] == {"order": "A-17"}
    assert f"step book of the flow returns, call {calls['returns'].id}" in " ".join(calls["book"].explanation)
    [mail] = shop.sent
    assert mail["to"] == [CUSTOMER]
    assert "<strong>kettle</strong> is return R-1" in mail["body"]


async def test_a_step_whose_condition_fails_is_skipped(shop):
    shop.back.answers["order"] = ORDER | {"total": 400}
    await shop.apply()
    calls = await shop.calls(await shop.office.handle(RETURN))
    assert shop.done == ["order", "book"]
    assert json.loads(calls["returns"].result_json)["refunded"] is False


async def test_values_stay_text_in_a_mail_unless_the_step_keeps_markup(shop):
    shop.back.answers["book"] = {"rma": "<h1>R</h1> *1* {{ 7 * 7 }}"}
    await shop.apply()
    await shop.office.handle(RETURN)
    shop.flows["returns"]["steps"][-1]["markup"] = "body"
    await shop.apply()
    await shop.office.handle(RETURN)
    assert "&lt;h1&gt;R&lt;/h1&gt; *1* {{ 7 * 7 }}" in shop.sent[0]["body"]
    assert "<em>1</em> {{ 7 * 7 }}" in shop.sent[1]["body"]


async def test_addresses_and_links_written_in_a_step_count_as_configured(shop):
    link, send = "https://carrier.example/label", "mailbox_messages.send:me"
    shop.flows["returns"] = flow(
        step("send", send, to=[VENDOR], cc="{{ inputs.number }}", subject="Pick-up", body=f"See {link}"),
        inputs=["number"],
    )
    await shop.apply()
    await shop.office.service.invoke("returns", {"number": BILLING})
    assert (shop.sent[0]["to"], link in shop.sent[0]["body"]) == ([VENDOR], True)
    await shop.office.service.invoke("returns", {"number": "eve@evil.example"})
    assert len(shop.sent) == 1


async def test_the_model_gets_the_flow_and_not_its_tools(shop):
    await shop.apply()
    offered = []

    def direct(seen):
        offered.extend(seen.tools)
        return Call("refund", {"order": "A-17"})

    call = await shop.office.call_of(direct)
    assert sorted(offered) == [COMPLETE, "returns"]
    assert (call.error_kind, shop.done) == ("denied", [])
    assert (await shop.office.service.invoke("refund", {"order": "A-17"})).error_kind == "denied"


@pytest.mark.parametrize("inputs", [{}, {"number": 17}, {"number": "17", "more": 1}])
async def test_inputs_are_typed(shop, inputs):
    await shop.apply()
    assert ((await shop.office.service.invoke("returns", inputs)).error_kind, shop.done) == ("invalid", [])


async def test_a_held_step_lets_the_run_sleep_and_keeps_the_flow_as_it_began(shop):
    run, refund = await held(shop)
    asleep = """
        SELECT run.due_at IS NULL AND bool_and(call.due_at IS NULL OR call.due_at > now() + interval '1 hour')
        FROM orchestrator.runs AS run JOIN gateway.calls AS call ON call.run_id = run.id
        WHERE run.id = $1 GROUP BY run.id
    """
    await until(lambda: shop.office.pool.fetchval(asleep, run["id"]))
    assert (state(refund), shop.done) == ("WAITING_CONFIRMATION", ["order", "book"])
    shop.flows["returns"]["steps"][-1]["arguments"]["body"] = "Changed."
    await shop.apply()
    await shop.office.boss.Confirm(id=refund.id)
    assert (await shop.ended(run))["state"] == "completed"
    assert shop.done == ["order", "book", "refund"]
    assert "return R-1" in shop.sent[0]["body"]


async def test_a_lost_event_does_not_leave_the_flow_asleep(shop, monkeypatch):
    run, refund = await held(shop)
    bus, flow_id, lost = shop.office.world.bus, (await shop.calls(run))["returns"].id, []
    publish = bus.publish

    def lossy(topic, event, *more):
        if topic is TOOL_REQUESTED and event.call_id == flow_id and not lost:
            return lost.append(event)
        return publish(topic, event, *more)

    await shop.office.pool.execute("UPDATE orchestrator.runs SET due_at = NULL WHERE id = $1", run["id"])
    monkeypatch.setattr(bus, "publish", lossy)
    await shop.office.boss.Confirm(id=refund.id)
    await shop.ended(run)
    assert (len(lost), len(shop.sent)) == (1, 1)


async def test_a_step_is_judged_by_todays_grants(shop):
    run, refund = await held(shop)
    shop.agent["tools"] = {"order": {}}
    await shop.apply()
    assert "no longer has the flow returns" in (await shop.office.boss.Confirm(id=refund.id)).error
    await shop.ended(run)
    assert shop.done == ["order", "book"]


async def test_a_rejected_step_stops_the_flow_and_says_what_stands(shop):
    run, refund = await held(shop)
    await shop.office.boss.Reject(id=refund.id)
    await shop.ended(run)
    error = (await shop.calls(run))["returns"].error
    assert "Step refund (refund) did not succeed" in error
    assert "stay done: order, book" in error
    assert shop.sent == []


async def test_cancelling_the_run_ends_the_step_and_the_flow(shop):
    shop.flows["returns"]["steps"][2]["on_error"] = "continue"
    run, _ = await held(shop)
    await shop.cancel(run)
    unfinished = "SELECT count(*) = 0 FROM gateway.calls WHERE run_id = $1 AND outcome IS NULL"
    await until(lambda: shop.office.pool.fetchval(unfinished, run["id"]))
    calls = await shop.calls(run)
    assert (state(calls["refund"]), state(calls["returns"])) == ("REJECTED", "ERROR")
    assert (REPLY in calls, shop.done) == (False, ["order", "book"])


async def test_newer_mail_makes_a_held_step_stale_and_a_second_try_repeats_nothing(shop):
    shop.flows["returns"]["steps"][2]["on_error"] = "continue"
    run, refund = await held(shop, Message_ID="<stale@client.example>")
    await shop.office.handle(RETURN, RETURN, In_Reply_To="<stale@client.example>", body="Hurry, please.")

    async def again():
        newest = (await shop.calls(run))["refund"]
        return newest.id != refund.id and state(newest) == "WAITING_CONFIRMATION" and newest

    second = await until(again)
    assert "Newer mail arrived" in (await shop.office.boss.GetCall(id=refund.id)).error
    assert shop.sent == []
    await shop.office.boss.Confirm(id=second.id)
    await shop.ended(run)
    assert shop.done == ["order", "book", "order", "refund"]
    assert "return R-1" in shop.sent[0]["body"]


async def test_limits_count_steps_and_a_flow_can_go_on_after_an_error(shop):
    shop.config["policy"] = {"limits": [{"tool": "book", "max": 0}]}
    shop.flows["returns"] = flow(step("book", on_error="continue", order="1"), result="{{ errors.book }}")
    await shop.apply()
    assert "limit of 0" in (await shop.office.service.invoke("returns")).result_json
    assert shop.done == []


async def test_no_flow_goes_past_a_step_whose_outcome_is_unknown(shop):
    async def cut_off(request):
        request.transport.abort()
        return web.Response()

    shop.back.answers["book"] = cut_off
    shop.flows["returns"]["steps"][1]["on_error"] = "continue"
    await shop.apply()
    assert (await shop.office.service.invoke("returns", {"number": "17"})).error_kind == "unknown_outcome"
    assert shop.done == ["order", "book"]


async def test_a_missing_value_stops_the_flow_and_names_the_step(shop):
    shop.back.answers["order"] = {"total": 1}
    await shop.apply()
    error = (await shop.office.service.invoke("returns", {"number": "17"})).error
    assert "Step book: Cannot work out `{{ steps.order.id }}`: id is missing" in error


async def test_a_service_calls_nested_flows_once_for_a_key_and_is_told_of_a_hold(shop):
    shop.tools["refund"]["approval"] = "required"
    shop.flows["pay"] = flow(step("refund", order="{{ inputs.order }}"), inputs=["order"])
    shop.flows["returns"] = flow(step("book", order="1"), step("pay", order="{{ steps.book.rma }}"))
    await shop.apply()
    service, boss = shop.office.service, shop.office.boss
    preview = await service.invoke("returns", dry_run=True)
    assert (json.loads(preview.result_json)["plan"]["steps"], shop.done) == (["book: book", "pay: pay"], [])
    waiting = await service.invoke("returns", idempotency_key="nested")
    assert (state(waiting), "waits for a person" in waiting.explanation[-1]) == ("RUNNING", True)
    [refund] = [
        it
        for it in (await boss.ListCalls(run_id=waiting.run_id, limit=5)).calls
        if it.tool == "refund" and it.created_at.ToNanoseconds() > waiting.created_at.ToNanoseconds()
    ]
    await boss.Confirm(id=refund.id)
    *_, ended = [it async for it in service.WatchCall(id=waiting.id)]
    assert json.loads(ended.result_json) == {"ok": True}
    assert (await service.invoke("returns", idempotency_key="nested")).id == ended.id
    assert [it["body"] for it in shop.back.requests] == [{"order": "1"}, {"order": "R-1"}]


async def test_a_flow_that_only_reads_is_a_reading_tool_over_mcp_in_read_only_mode(shop):
    shop.flows["returns"] = flow(step("order", number="{{ inputs.number }}"), inputs=["number"])
    shop.config["policy"] = {"read_only": True}
    await shop.apply()
    headers = {"Authorization": f"Bearer {shop.office.service.token}", "Accept": "application/json"}
    async with httpx.AsyncClient(trust_env=False, headers=headers, timeout=60) as http:

        async def ask(method, **params):
            message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
            return (await http.post(f"{shop.office.hosted.url}/mcp", json=message)).json()["result"]

        listed = (await ask("tools/list"))["tools"][0]
        answer = await ask("tools/call", name="returns", arguments={"number": "17"})
    assert (listed["name"], listed["annotations"]["readOnlyHint"]) == ("returns", True)
    assert answer["structuredContent"] == ORDER


async def test_a_stranger_s_mail_holds_a_write_in_a_flow_as_it_would_anywhere(shop):
    del shop.tools["refund"]["approval"]
    await shop.apply()
    calls = await shop.calls(await shop.office.handle(RETURN))
    assert "text from outside" in reasons(calls["refund"])
    assert shop.done == ["order", "book"]


async def test_shadow_and_draft_mode_reach_each_step(shop):
    shop.flows["returns"] = flow(
        step("order", number="1"), step("tell", REPLY, body="{{ steps.order.item }}")
    )
    drafts = len(shop.office.org.mailbox("support@acme.example").messages("drafts"))
    for mode, made in (("shadow", 0), ("draft", 1)):
        shop.agent["mode"] = mode
        await shop.apply()
        calls = await shop.calls(await shop.office.handle(Call("returns", {})))
        assert [state(it) for it in calls.values()] == ["DONE"] * 3
        assert len(shop.office.org.mailbox("support@acme.example").messages("drafts")) == drafts + made
    assert (shop.sent, shop.done) == ([], ["order", "order"])
