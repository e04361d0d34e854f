"""Client tools: the client that started a run carries out its calls."""

import json

import grpc
import pytest

from deskhand.v1 import runs_pb2 as pb
from deskhand.v1.runs_pb2_grpc import RunsStub
from deskhand_sandbox.model import Call
from tests.console.desk import assert_problem
from tests.gateway.test_steered_model import rules_off  # noqa: F401
from tests.support.office import SEARCH, open_office, refused, scripted, state
from tests.support.world import COLLEAGUE, CUSTOMER, open_world, until

LOCATE = {
    "description": "Where the user is.",
    "effect": "read",
    "input_schema": {"why": {"type": "str"}},
    "output_schema": {"city": {"type": "str"}},
}
PRINT = {"description": "Print a page."}
ASK = Call("locate", {"why": "weather"})
TASK = {"agent": "support", "text": "Help me.", "client_tools": ["locate", "print"], "wait_seconds": 60}


def retell(seen):
    return seen.results[-1].text


async def start(studio, *turns, subject=COLLEAGUE, task=(), settings=(), **changes):
    tools = {"locate": LOCATE | changes, "print": PRINT | changes}
    await studio.configure(
        {"tools": [*tools, "knowledge_base.search"]}, client_tools=tools, tools=dict(settings)
    )
    studio.office.model.brain = scripted(*turns, retell)
    client = await studio.client("invoke", agents=["support"], subject=subject)
    return client, await client.json("POST", "runs", TASK | dict(task))


def path(run):
    return f"runs/{run['id']}/client-calls/{run['client_calls'][0]['id']}"


async def answer(client, run, **body):
    return await client.json("POST", path(run), {"wait_seconds": 60, **body})


async def ended(studio, run):
    return await studio.admin.json("GET", f"runs/{run['id']}/status?wait_seconds=60")


async def held(studio, run):
    async def waiting():
        return [it for it in await studio.office.calls(run) if state(it) == "WAITING_CONFIRMATION"]

    return (await until(waiting))[0]


async def test_the_client_gets_the_call_and_gives_a_typed_result(studio):
    client, run = await start(studio, ASK)
    [call] = run["client_calls"]
    assert (run["state"], call["tool"], call["arguments"]) == ("live", "locate", {"why": "weather"})
    assert call["output_schema"]["required"] == ["city"]
    for body, words in [
        ({"result": {"city": 7}}, "result.city"),
        ({"result": {"city": "x" * 100_000}}, "100,000"),
        ({}, "either"),
        ({"result": {"city": "Oslo"}, "error": "No."}, "either"),
    ]:
        assert_problem(await client("POST", path(run), body), 422, words)
    done = await answer(client, run, result={"city": "Os\0lo"})
    assert (json.loads(done["answer"]), done["client_calls"]) == ({"city": "Os\0lo"}, [])
    assert await answer(client, run, result={"city": "Os\0lo"}) == done
    assert_problem(await client("POST", path(run), {"result": {"city": "Rome"}}), 409, "another answer")


async def test_only_that_client_sees_or_answers_it(studio):
    client, run = await start(studio, ASK)
    twin = await studio.client("invoke", agents=["support"], subject=COLLEAGUE)
    for other in (twin, studio.admin):
        assert_problem(await other("POST", path(run), {"result": {"city": "Rome"}}), 404)
    assert (await studio.admin.json("GET", f"runs/{run['id']}/status"))["client_calls"] == []
    own = await twin.json("POST", "runs", TASK)
    assert_problem(await twin("POST", path(run | {"id": own["id"]}), {"result": {"city": "Rome"}}), 404)
    assert "The client says: No GPS." in (await answer(client, run, error="No GPS."))["answer"]
    await twin.json("POST", f"runs/{own['id']}/cancel")
    assert_problem(await twin("POST", path(own), {"result": {"city": "Rome"}}), 409, "no longer waits")


async def test_without_a_client_it_is_neither_offered_nor_run(studio):
    client, run = await start(studio, ASK, task={"client_tools": ["print"]})
    assert {"locate", "print"} & {*await studio.offered(run)} == {"print"}
    assert "whose client said" in run["answer"]
    mail = await studio.office.handle(ASK)
    assert not {"locate", "print"} & {*await studio.offered(mail)}
    assert "whose client said" in (await studio.office.calls(mail))[0].error
    assert "whose client said" in (await studio.office.service.invoke("locate", ASK.arguments)).error
    assert_problem(await client("POST", "runs", TASK | {"client_tools": ["locat"]}), 422, "no client tool")


@pytest.mark.parametrize(
    ("call", "wait", "kind"),
    [(ASK, 60, "failed"), (Call("print", {}), 0, "failed"), (Call("print", {}), 60, "unknown_outcome")],
)
async def test_time_runs_out(studio, call, wait, kind):
    client, run = await start(studio, call, task={"wait_seconds": wait}, timeout_seconds=1 if wait else 0.05)
    assert "did not answer in time" in (await ended(studio, run))["answer"]
    assert (await studio.office.calls(run))[0].error_kind == kind
    if wait:
        assert_problem(await client("POST", path(run), {"error": "Late."}), 409, "no longer waits")


async def test_a_failure_policy_asks_anew(studio):
    client, run = await start(studio, ASK, settings={"locate": {"on_failure": {"retry": "always"}}})
    again = await answer(client, run, error="Busy.")
    assert path(again) != path(run)
    assert "Oslo" in (await answer(client, again, result={"city": "Oslo"}))["answer"]


@pytest.mark.parametrize("trusted", [False, True])
async def test_a_result_is_outside_text_unless_it_is_trusted(studio, trusted):
    client, run = await start(studio, ASK, Call("print", {}), trusted=trusted)
    await answer(client, run, result={"city": "Oslo"}, wait_seconds=0)
    if not trusted:
        call = await held(studio, run)
        assert (await client.json("GET", f"runs/{run['id']}/status"))["client_calls"] == []
        await studio.office.boss.Confirm(id=call.id, plan_hash=call.plan_hash)
    run = await client.json("GET", f"runs/{run['id']}/status?wait_seconds=60")
    assert run["client_calls"][0]["tool"] == "print"
    assert (await answer(client, run, result={}))["state"] == "completed"


STEERED = (
    Call(SEARCH, {"query": "margin on kettles", "wider": True}),
    lambda seen: Call("locate", {"why": retell(seen)}),
)


async def test_an_outsiders_client_is_not_told_what_the_run_has_read(studio):
    client, run = await start(studio, *STEERED, subject=CUSTOMER, task={"wait_seconds": 0})
    assert "may not read" in str((await held(studio, run)).findings)
    assert "SECRET" not in (await client("GET", f"runs/{run['id']}/status")).text
    await client.json("POST", f"runs/{run['id']}/cancel")


async def test_with_the_rules_off_it_is(studio, rules_off):  # noqa: F811
    client, run = await start(studio, *STEERED, subject=CUSTOMER)
    assert "SECRET-MARGIN" in str(run["client_calls"])
    await client.json("POST", f"runs/{run['id']}/cancel")


async def test_over_grpc_the_wait_outlives_the_services(new_database, tmp_path):
    async with open_world(await new_database(), tmp_path) as world:
        world.model.brain = scripted(ASK, retell)
        async with (
            open_office(world) as office,
            grpc.aio.insecure_channel(office.hosted.grpc_address) as channel,
        ):
            office.agent["tools"]["locate"] = {}
            await office.configure(client_tools={"locate": LOCATE, "print": PRINT})
            metadata = [("authorization", f"Bearer {office.service.token}")]
            run = await RunsStub(channel).StartRun(pb.StartRunRequest(**TASK), metadata=metadata)
        async with (
            world.running("tool-gateway", "orchestrator") as hosted,
            grpc.aio.insecure_channel(hosted.grpc_address) as channel,
        ):
            runs = RunsStub(channel)
            [call] = (await runs.GetRun(pb.GetRunRequest(id=run.id), metadata=metadata)).client_calls
            assert call == run.client_calls[0]

            def submit(text):
                fields = {"run_id": run.id, "call_id": call.id, "result_json": text, "wait_seconds": 60}
                return runs.AnswerClientCall(pb.AnswerClientCallRequest(**fields), metadata=metadata)

            for text, words in (("{", "not JSON"), ("[]", "object"), ("[" * 40 + "]" * 40, "nests")):
                await refused(submit(text), grpc.StatusCode.INVALID_ARGUMENT, words)
            assert json.loads((await submit('\ufeff{"city": "Oslo"}')).answer) == {"city": "Oslo"}
