"""Runs in shadow mode, and what happens when the mode is switched under them."""

import asyncio
import json

import grpc
from aiohttp import web
from typer.testing import CliRunner

from deskhand import metrics
from deskhand.catalog.tenant import agent_key
from deskhand.v1.runs_pb2 import StartRunRequest
from deskhand.v1.runs_pb2_grpc import RunsStub
from deskhand_cli.main import app
from deskhand_sandbox.model import Call
from tests.connectors.firm import ended, open_console
from tests.console.desk import Client
from tests.modes.stage import ITS_OWN, REPLYING
from tests.modes.test_every_tool import REMINDER, TICKET
from tests.outlook.mcp.test_server import connected
from tests.outlook.workplace import INTERNAL, last_result
from tests.support.office import DRAFT, FORWARD, REPLY, SEARCH, reasons, scripted, state
from tests.support.world import BOSS, CUSTOMER, SALES, SUPPORT, TENANT, mime, until

STRAY = Call(FORWARD, {"to": "eve@evil.example"})


def stopping_before(number, *turns):
    """A model that takes these turns, and waits before one of them until `go` is set."""
    reached, go, brain = asyncio.Event(), asyncio.Event(), scripted(*turns)

    async def waiting(seen):
        if seen.turn == number:
            reached.set()
            await go.wait()
        return brain(seen)

    return waiting, reached, go


async def test_a_run_reads_for_real_and_leaves_only_its_record(stage):
    stage.agent["manager"] = BOSS
    stage.config["people"]["tell_owners"] = True
    await stage.switch("shadow")
    turns = [
        Call(SEARCH, {"query": "warranty"}),
        Call("conv_tagger", {"tags": ["order"]}),
        Call("person_memory", {"action": "create", "key": "tone", "value": "Brief"}),
        Call("tickets_create", TICKET),
        Call("scheduled_actions_create", REMINDER),
        Call("request_human_input", {"message": "May we?"}),
        STRAY,
        REPLYING,
        REPLYING,
    ]

    async with stage.changing_nothing():
        run = await stage.handle(*turns)

    found, *_, question, stray, reply, again = calls = await stage.calls(run)
    assert (run["state"], run["shadow"], {it.mode for it in calls}) == ("completed", True, {"shadow"})
    assert "two years" in found.result_json
    assert json.loads(question.result_json)["status"] == "no_answer"
    assert (state(stray), stray.verdict) == ("DONE", "hold")
    assert "eve@evil.example does not come from" in reasons(stray)
    assert (reply.verdict, json.loads(reply.plan_json)["to"]) == ("allow", [CUSTOMER])
    assert json.loads(reply.result_json) == {"status": "sent"}
    assert "Shadow mode: nothing was changed" in reply.explanation[-1]
    assert (again.verdict, "done that already" in again.error) == ("deny", True)
    audited = "SELECT content FROM gateway.audit_entries WHERE call_id = $1"
    assert (await stage.pool.fetchval(audited, reply.id))["record"]["mode"] == "shadow"


async def test_shadow_calls_are_listed_and_marked(stage):
    live = await stage.call_of(REPLYING)
    await stage.switch("shadow")
    run = await stage.handle(STRAY)

    async with open_console(stage) as http:
        admin = Client(http, await stage.world.token("admin"))
        listed = (await admin.json("GET", "tool-calls?shadow=true&limit=200"))["items"]
        shown = await admin.json("GET", f"runs/{run['id']}")
        env = {"DESKHAND_API_URL": str(http.base_url), "DESKHAND_TOKEN": stage.boss.token}
        table, story = [
            (await asyncio.to_thread(CliRunner().invoke, app, words, env=env)).output
            for words in (["shadow", "--limit", "1"], ["runs", "show", run["id"]])
        ]

    assert live.id not in [it["id"] for it in listed]
    assert [(it["mode"], it["verdict"]) for it in listed if it["run_id"] == run["id"]] == [
        ("shadow", "allow"),
        ("shadow", "hold"),
    ]
    assert (shown["shadow"], shown["calls"][0]["mode"]) == (True, "shadow")
    assert "hold     Forward to eve@evil.example" in table
    assert "forward:me: SHADOW (hold)" in story and "held:" in story


async def test_metrics_mark_its_calls_and_count_no_reply(stage, monkeypatch):
    seen = []
    monkeypatch.setattr(metrics, "is_on", lambda: True)
    monkeypatch.setattr(metrics.Counter, "count", lambda it, labels: seen.append((it, labels.get("mode"))))
    monkeypatch.setattr(metrics.Histogram, "record", lambda it, value, labels: seen.append((it, None)))
    await stage.switch("shadow")

    await stage.handle(REPLYING)

    marked = {it for it in seen if it[0] in (metrics.CALLS, metrics.DECISIONS, metrics.REPLY_DELAY)}
    assert marked == {(metrics.CALLS, "shadow"), (metrics.DECISIONS, "shadow")}


async def test_the_model_can_go_on_with_what_it_was_only_told_it_had_made(stage):
    await stage.switch("shadow")
    send = lambda seen: Call("mailbox_drafts_send_me", {"draft_id": last_result(seen)["draft_id"]})  # noqa: E731

    async with stage.changing_nothing():
        call = await stage.call_of(Call(DRAFT, {"body": "Hello"}), send)

    assert (state(call), call.verdict, call.error) == ("DONE", "unknown", "")


async def test_no_failure_is_told_to_anyone_and_no_live_run_reads_the_history(stage):
    stage.agent["tools"]["executions"] = {}
    stage.agent["budgets"] = {"turns": 2}
    stage.config["people"]["tell_owners"] = True
    stage.back.answers["lookup"] = _gone
    escalating = {"on_failure": {"max_retries": 0, "then": "escalate"}}
    await stage.add_tool("lookup", stage.back.tool("lookup", method="GET") | escalating)
    await stage.switch("shadow")
    shadowed = await stage.handle(Call("lookup", {}), Call(SEARCH, {"query": "a"}), REPLYING)
    await stage.switch("live")
    real = await stage.handle(*(Call(SEARCH, {"query": it}) for it in "abc"))

    # The sweeps that find the later run have passed the earlier one.
    asked = "SELECT count(*) FROM gateway.requests WHERE subject = ANY ($1)"
    kept = "SELECT count(*) FROM knowledge.documents WHERE id = $1"
    await until(lambda: stage.pool.fetchval(asked, [real["id"]]))
    await stage.ask("executions", {"action": "search", "query": "question"})
    await until(lambda: stage.pool.fetchval(kept, real["id"]))
    await until(lambda: stage.sent)
    calls = await stage.calls(shadowed)
    assert (shadowed["state"], calls[0].verdict) == ("failed", "hold")
    assert await stage.pool.fetchval(asked, [shadowed["id"], *(it.id for it in calls)]) == 0
    assert await stage.pool.fetchval(kept, shadowed["id"]) == 0
    await stage.indexed()


async def _gone(request):
    return web.Response(status=410)


async def test_an_expert_is_shadowed_with_its_asker_and_takes_no_real_work_while_in_shadow(stage):
    stage.config["agents"]["legal"] = {"instructions": "Legal", "tools": {"tickets.create": {}}}
    stage.agent["smes"] = "legal"
    asker, expert = (
        scripted(Call("sme_legal", {"task_prompt": "TASK"})),
        scripted(Call("tickets_create", TICKET), "Filed."),
    )
    stage.model.brain = lambda seen: (
        expert if "tickets_create" in seen.tools and REPLY not in seen.tools else asker
    )(seen)
    await stage.switch("shadow")

    async with stage.changing_nothing(but=[*ITS_OWN, "agenda.starts"]):
        run = await stage.handle()

    [asked] = await stage.calls(run)
    child = await stage.pool.fetchrow("SELECT run_id AS id FROM agenda.starts WHERE parent = $1", run["id"])
    assert json.loads(asked.result_json)["answer"] == "Filed."
    assert [(it.tool, it.mode) for it in await stage.calls(child)] == [("tickets.create", "shadow")]

    stage.agent["mode"] = "live"
    await stage.switch("shadow", "legal")
    assert "takes no real work" in (await stage.call_of()).error


async def test_the_steps_of_a_flow_and_the_response_after_it_are_shadowed(stage):
    steps = [
        {"name": "ticket", "tool": "tickets.create", "arguments": TICKET},
        {
            "name": "tell",
            "tool": "messages.send:user",
            "arguments": {"user_email": BOSS, "message": "Filed."},
        },
    ]
    stage.config["flows"] = {"hand_over": {"description": "Hands over.", "steps": steps}}
    stage.agent["tools"] |= {"hand_over": {}, "conv_tagger": {"after": {"send": "We have noted it."}}}
    await stage.switch("shadow")

    async with stage.changing_nothing():
        run = await stage.handle(Call("hand_over", {}), Call("conv_tagger", {"tags": ["order"]}))

    calls = await stage.calls(run)
    assert {(state(it), it.mode, it.verdict) for it in calls} == {("DONE", "shadow", "allow")}
    assert {it.tool for it in calls} == {
        *("hand_over", "tickets.create", "messages.send:user", "conv_tagger", "mailbox_messages.reply:me")
    }


async def test_a_flow_that_was_in_shadow_for_one_step_takes_its_run_along(stage):
    async def switching(request):
        await stage.switch(request.match_info["tail"].removeprefix("to_"))
        return web.json_response({})

    for name in ("to_shadow", "to_live"):
        stage.back.answers[name] = switching
        await stage.add_tool(name, stage.back.tool(name, method="GET"))
    steps = [{"name": it, "tool": it} for it in ("to_shadow", "to_live")]
    steps.insert(1, {"name": "ticket", "tool": "tickets.create", "arguments": TICKET})
    stage.config["flows"] = {"hand_over": {"description": "Hands over.", "steps": steps}}
    stage.agent["tools"]["hand_over"] = {}
    await stage.save()

    run = await stage.handle(Call("hand_over", {}), REPLYING, **INTERNAL)

    modes = {it.tool: it.mode for it in await stage.calls(run)}
    assert stage.agent["mode"] == "live"
    assert (modes["tickets.create"], modes["mailbox_messages.reply:me"], stage.sent) == (
        "shadow",
        "shadow",
        [],
    )


async def test_a_reminder_that_was_set_live_sends_nothing_in_shadow(stage):
    notify = {"action_type": "notify", "action_details": {"notification_message": "Look."}}
    set_live = await stage.call_of(Call("scheduled_actions_create", REMINDER | notify))
    await stage.switch("shadow")
    fired = "SELECT run.* FROM agenda.starts AS start JOIN orchestrator.runs AS run ON run.id = run_id"

    async with stage.changing_nothing(but=[*ITS_OWN, "agenda.starts"]):
        await stage.pool.execute("UPDATE agenda.starts SET fire_at = now() WHERE id = $1", set_live.id)
        run = await until(
            lambda: stage.pool.fetchrow(f"{fired} WHERE start.id = $1 AND state = 'completed'", set_live.id)
        )

    assert [(it.tool, it.mode) for it in await stage.calls(run)] == [("scheduled_actions.notify", "shadow")]


async def test_the_requester_is_not_asked_for_a_missing_input(stage):
    stage.agent["tools"]["tickets.create"] = {"inputs": {"subject": {"ask": {}}}}
    await stage.switch("shadow")

    async with stage.changing_nothing():
        call = await stage.call_of(Call("tickets_create", {"description": "It leaks."}))

    assert (call.verdict, json.loads(call.result_json)["status"]) == ("hold", "no_answer")


async def test_it_uses_up_neither_the_reply_to_a_copy_nor_a_limit(stage):
    stage.config["policy"]["limits"] = [{"tool": "mailbox_messages.reply:me", "max": 1, "per": "sender"}]
    await stage.add_agent("sales", SALES)
    await stage.switch("shadow")
    stage.model.brain = scripted(REPLYING)
    copy = mime(sender="limited@client.example", to=f"{SUPPORT}, {SALES}")

    shadowed = await stage.call_of(raw=copy)
    over = await stage.call_of(sender="limited@client.example")
    real = await stage.call_of(raw=copy, mailbox=SALES)

    assert (shadowed.verdict, over.verdict, real.verdict) == ("allow", "deny", "allow")
    assert (real.mode, [it["to"] for it in stage.sent]) == ("live", [["limited@client.example"]])


async def test_a_run_that_was_in_shadow_stays_there_and_later_mail_gets_a_real_run(stage):
    await stage.switch("shadow")
    stage.model.brain, reached, go = stopping_before(1, Call(SEARCH, {"query": "a"}), REPLYING)
    first = stage.deliver(Message_ID="<first@client.example>")
    await reached.wait()
    await stage.switch("live")
    later = stage.deliver(In_Reply_To="<first@client.example>", References="<first@client.example>")
    await until(lambda: stage.run_of(later))
    go.set()
    await stage.settle()

    runs = [await stage.run_of(it) for it in (first, later)]
    assert runs[0]["thread"] == runs[1]["thread"]
    assert [(await stage.calls(it))[-1].mode for it in runs] == ["shadow", "live"]
    assert len(stage.sent) == 1


async def test_a_moment_in_shadow_holds_for_the_rest_of_the_run(stage):
    stage.model.brain, reached, go = stopping_before(0, Call("tickets_create", TICKET), REPLYING)
    message = stage.deliver()
    await reached.wait()
    await stage.switch("shadow")
    first = stage.model.brain

    async def going_live(seen):
        if seen.turn == 1:
            await stage.switch("live")
        return await first(seen)

    stage.model.brain = going_live
    # Saving a configuration seals the grants anew.
    async with stage.changing_nothing(but=[*ITS_OWN, "catalog.grants"]):
        go.set()
        await stage.settle()

    assert [it.mode for it in await stage.calls(await stage.run_of(message))] == ["shadow", "shadow"]


async def test_a_call_that_was_held_live_does_nothing_if_approved_in_shadow(stage):
    run = await stage.handle(STRAY, REPLYING)
    [held] = await stage.calls(run)
    await stage.switch("shadow")

    await stage.boss.Confirm(id=held.id, plan_hash=held.plan_hash)
    done = await ended(stage, held)
    await stage.switch("live")
    await stage.settle()

    assert (state(done), done.mode) == ("DONE", "shadow")
    assert [it.mode for it in await stage.calls(run)] == ["shadow", "shadow"]
    assert stage.sent == []


async def test_mail_that_came_in_shadow_is_not_worked_for_real_later(stage):
    store = stage.world.runtime.catalog.store
    await store.halt(TENANT, agent_key("support"), BOSS)
    await stage.switch("shadow")
    stage.model.brain = scripted(REPLYING)
    message = stage.deliver(**INTERNAL)
    await until(lambda: stage.run_of(message))

    await stage.switch("live")
    await store.lift(TENANT, agent_key("support"))
    await stage.settle()

    assert [it.mode for it in await stage.calls(await stage.run_of(message))] == ["shadow"]


async def test_a_services_key_from_shadow_never_acts_but_its_session_goes_live(stage):
    await stage.switch("shadow")
    await stage.call("tickets.create", TICKET, idempotency_key="once", session="kept")
    await stage.switch("live")

    async with stage.changing_nothing():
        again = await stage.call("tickets.create", TICKET, idempotency_key="once", session="kept")

    assert (again.mode, (await stage.call("tickets.create", TICKET, session="kept")).mode) == (
        "shadow",
        "live",
    )


async def test_an_mcp_client_is_told_that_nothing_was_done(stage):
    await stage.switch("shadow")

    async with connected(stage) as client, stage.changing_nothing():
        answer = await client.call_tool("tickets_create", TICKET)

    assert answer.structured_content["status"] == "not_done"


async def test_a_live_chat_is_not_told_the_turns_from_shadow(stage):
    told = []
    stage.model.brain = lambda seen: told.append(repr(seen.mails)) or "Noted."
    metadata = [("authorization", f"Bearer {stage.boss.token}")]

    async with grpc.aio.insecure_channel(stage.hosted.grpc_address) as channel:
        for mode in ("shadow", "shadow", "live"):
            await stage.switch(mode)
            turn = StartRunRequest(
                text=f"Turn {len(told)}.", agent="support", conversation="c", wait_seconds=60
            )
            status = await RunsStub(channel).StartRun(turn, metadata=metadata)
            assert status.shadow == (mode == "shadow")

    assert ["Turn 0." in it for it in told] == [True, True, False]
