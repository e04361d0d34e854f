"""A client is given a write neither in shadow mode, nor in draft mode before a person has agreed."""

from deskhand_sandbox.model import Call
from tests.authoring.test_client_tools import LOCATE, PRINT, TASK, answer, held, retell
from tests.support.office import reasons, scripted, state
from tests.support.world import COLLEAGUE

PRINTING = Call("print", {})


async def start(studio, mode, *turns, **task):
    tools = {"locate": LOCATE, "print": PRINT}
    agent = {"tools": {"locate": {}, "print": {"approval": "auto"}}, "mode": mode}
    await studio.configure(agent, client_tools=tools)
    studio.office.model.brain = scripted(*turns, retell)
    client = await studio.client("invoke", agents=["support"], subject=COLLEAGUE)
    return client, await client.json("POST", "runs", TASK | task)


async def test_in_shadow_mode_the_client_is_asked_only_to_read(studio):
    client, run = await start(studio, "shadow", PRINTING, Call("locate", {"why": "weather"}))
    assert [it["tool"] for it in run["client_calls"]] == ["locate"]
    assert (await answer(client, run, result={"city": "Oslo"}))["state"] == "completed"
    printed, located = await studio.office.calls(run)
    assert (state(printed), printed.mode, "Oslo" in located.result_json) == ("DONE", "shadow", True)


async def test_in_draft_mode_a_write_waits_for_a_person(studio):
    _, run = await start(studio, "draft", PRINTING, wait_seconds=0)
    assert "draft mode" in reasons(await held(studio, run))
    assert not (await studio.admin.json("GET", f"runs/{run['id']}/status"))["client_calls"]
