"""Viewers and approvers read a call's plan, so it has neither the tool's address nor its fixed arguments."""

import json

from deskhand_sandbox.model import Call
from tests.support.office import state

KEY = "a-key-typed-in-the-wrong-place"


async def test_a_plan_hides_them_and_an_approval_still_depends_on_them(bench):
    office = bench.office

    async def point_at(path):
        http = {
            "description": "Tells.",
            "url": f"{bench.back.url}/{path}?key={KEY}",
            "parameters": {"text": {"type": "str"}},
            "fixed": {"token": KEY},
            "allow_private_address": True,
        }
        await bench.apply(assign=["tell"], tools={"tell": {"http": http}})

    await point_at("first")
    held = await office.call_of(Call("tell", {"text": "Hello"}))
    assert (state(held), KEY in str(held)) == ("WAITING_CONFIRMATION", False)
    assert json.loads(held.plan_json)["body"] == {"text": "Hello", "token": "(hidden)"}
    assert KEY in (await bench.call("tell", for_real=False, text="a"))["result"]["plan"]["url"]

    await point_at("second")
    assert state(await office.boss.Confirm(id=held.id)) == "WAITING_CONFIRMATION"
    assert state(await office.boss.Confirm(id=held.id)) == "DONE"
    assert [it["body"] for it in bench.back.received("second")] == [{"text": "Hello", "token": KEY}]
