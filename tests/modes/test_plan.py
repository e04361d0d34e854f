"""`deskhand apply --plan`, over calls that an agent really made."""

import asyncio
import copy
import json
from datetime import UTC, datetime, timedelta

import pytest
import yaml
from aiohttp import web
from typer.testing import CliRunner

from deskhand.catalog.config import Config
from deskhand_cli.main import app
from deskhand_gateway.rehearsal.plan import plan_of
from deskhand_sandbox.model import Call
from tests.modes.stage import REPLYING
from tests.modes.test_every_tool import REMINDER, TICKET
from tests.modes.test_shadow import STRAY
from tests.outlook.workplace import INTERNAL, result_of
from tests.support.world import BOSS, SECRET_KEYS, TENANT

# The gateway may still be following up on a call that was really held.
FOLLOW_UP = ("gateway.requests", "gateway.notices")
REPLY = "mailbox_messages.reply:me"


@pytest.fixture
def plan(stage):
    """Plans a change to a copy of the configuration, over this test's calls."""
    since = datetime.now(UTC)

    async def planned(change, most=200):
        change(config := copy.deepcopy(stage.config))
        async with stage.changing_nothing(but=FOLLOW_UP):
            return await plan_of(stage.world.runtime, Config.model_validate(config), "refuse", since, most)

    return planned


@pytest.fixture
def apply(stage, tmp_path):
    settings = stage.world.settings
    env = {
        "DESKHAND_DATABASE_URL": settings.database_url.get_secret_value(),
        "DESKHAND_SECRET_KEYS": SECRET_KEYS,
        "DESKHAND_GRAPH_URL": settings.graph_url,
        "DESKHAND_LOGIN_URL": settings.login_url,
    }

    async def run(config, *options):
        (file := tmp_path / "acme.yaml").write_text(yaml.safe_dump(config))
        words = ["apply", str(file), *options]
        return await asyncio.to_thread(CliRunner().invoke, app, words, env=env, catch_exceptions=False)

    return run


def support(**changes):
    return lambda config: config["agents"]["support"].update(changes)


def outcomes(planned):
    return {it.call_id: (it.before.verdict, it.after.verdict, it.after.mode) for it in planned.replay.changed}


async def test_it_lists_what_would_be_decided_differently_and_why(stage, plan):
    reply, ticket = await stage.calls(await stage.handle(REPLYING, Call("tickets_create", TICKET)))
    stray = await stage.call_of(STRAY)

    def change(config):
        agent = config["agents"]["support"]
        agent["recipients"] = ["eve@evil.example"]
        config["mailboxes"]["support@acme.example"]["audience"] = ["organization", "eve@evil.example"]
        agent["tools"][REPLY] = {"approval": "required"}
        del agent["tools"]["tickets.create"]

    planned = await plan(change)

    assert outcomes(planned) == {reply.id: ("allow", "hold", "live"), ticket.id: ("allow", "deny", "live")}
    assert "always needs a person's approval" in planned.replay.changed[0].after.reasons[0].reason
    # What the run had read keeps its label, and the plan says so.
    assert (planned.replay.same, stray.verdict) == (1, "hold")
    assert "labelled as it was then" in planned.warnings[-1]


async def test_what_has_happened_since_does_not_confuse_it(stage, plan):
    stage.config["policy"]["limits"] = [{"tool": REPLY, "max": 2, "per": "sender"}]
    await stage.save()
    run = await stage.handle(REPLYING, Call(REPLYING.name, {"body": "Again."}), sender="keen@client.example")
    first, repeated = await stage.calls(run)
    second, third = [await stage.call_of(REPLYING, sender="keen@client.example") for _ in range(2)]
    caller = await stage.caller("invoke", agents=["support"])
    by_token = await caller.invoke("tickets.create", TICKET)
    catalog = stage.world.runtime.catalog
    await catalog.store.revoke_token(TENANT, (await catalog.authenticate(f"Bearer {caller.token}")).name)
    assert [it.verdict for it in (first, repeated, second, third)] == ["allow", "deny", "allow", "deny"]

    def limited(most):
        return lambda config: config["policy"]["limits"][0].update(max=most)

    assert (await plan(support(instructions="Be brief."))).replay.same == 5
    assert outcomes(await plan(limited(1))) == {second.id: ("allow", "deny", "live")}
    assert outcomes(await plan(limited(3))) == {third.id: ("deny", "allow", "live")}
    assert outcomes(await plan(support(mode="draft"))) == {
        it.id: ("allow", "allow", "draft") for it in (first, second)
    }
    assert outcomes(await plan(support(mode="shadow")))[by_token.id] == ("allow", "allow", "shadow")
    newest = (await plan(support(instructions="Be brief."), most=2)).replay
    assert (newest.same, newest.truncated) == (2, True)


async def test_an_input_is_filled_from_the_output_that_the_call_had(stage, plan):
    stage.agent["tools"]["conv_tagger"] = {"inputs": {"tags": {"value": "{{ outputs.triage.tag }}"}}}
    tags = iter(["order", "no such tag"])

    async def triage(request):
        return web.json_response({"tag": next(tags)})

    stage.back.answers["triage"] = triage
    await stage.add_tool("triage", stage.back.tool("triage", "q", method="GET"))
    turns = (Call("triage", {"q": "a"}), Call("conv_tagger", {}), Call("triage", {"q": "b"}))
    calls = await stage.calls(await stage.handle(*turns, **INTERNAL))

    replay = (await plan(support(instructions="Be brief."))).replay

    assert ([it.verdict for it in calls], replay.same) == (["allow"] * 3, 3)


async def test_calls_from_shadow_mode_show_what_going_live_would_do(stage, plan):
    await stage.switch("shadow")
    reply = await stage.call_of(REPLYING)

    [changed] = (await plan(support(mode="live"))).replay.changed

    assert (changed.call_id, changed.before.mode, changed.after.mode) == (reply.id, "shadow", "live")


async def test_it_says_what_could_not_be_replayed(stage, plan):
    soon = datetime.now(UTC) + timedelta(seconds=2)
    reminder = REMINDER | {"trigger_in_hours": None, "trigger_at": str(soon)}
    timed = await stage.call("scheduled_actions.create", reminder)
    await stage.ask("scheduled_actions.update", {"reminder_id": result_of(timed)["reminder_id"]})
    gone = await stage.call_of(REPLYING)
    stage.box.remove(stage.box.message(json.loads(gone.plan_json)["message_id"]))
    await asyncio.sleep((soon - datetime.now(UTC)).total_seconds())

    replay = (await plan(support(instructions="Be brief."))).replay
    whys = {it.call_id: it.why for it in replay.not_replayed}
    assert (replay.changed, "not in the mailbox" in whys[gone.id], "trigger_at" in whys[timed.id]) == (
        (),
        True,
        True,
    )

    # Some changes decide a call whatever its mail was.
    removed = await plan(lambda config: config["agents"]["support"]["tools"].pop(REPLY))
    assert outcomes(removed) == {gone.id: ("allow", "deny", "live")}

    stage.m365.inject("error", method="GET", path="/messages/", status=503, times=100)
    down = (await plan(support(instructions="Be brief."))).replay
    assert "unavailable" in down.not_replayed[-1].why


async def test_the_command_prints_the_diff_without_secrets_and_stores_nothing(stage, apply):
    reply = await stage.call_of(REPLYING)
    config = copy.deepcopy(stage.config)
    config["connections"]["linkup"]["api_key"]["value"] = "NEW-SECRET"
    config["connections"]["more"] = {"url": "https://more.example", "api_key": {"value": "MORE-SECRET"}}
    del config["connections"]["hubspot"], config["connectors"]["hubspot"]
    del config["agents"]["support"]["tools"]["hubspot_tickets.create"]
    config["agents"]["support"] |= {"mode": "draft", "manager": BOSS, "instructions": "Answer.\nBe brief."}
    versions = await stage.world.runtime.catalog.store.versions()

    async with stage.changing_nothing(but=FOLLOW_UP):
        text, document = [
            (await apply(config, "--plan", "--calls", "1", *it)).stdout for it in ([], ["--json"])
        ]

    assert await stage.world.runtime.catalog.store.versions() == versions
    for line in ('+ agents.support.mode: "draft"', "~ connections.linkup.api_key.value: the secret changes"):
        assert f"  {line}\n" in text
    assert "      +Be brief.\n" in text and "  - connections.hubspot: " in text
    assert f"{reply.id} {REPLY}" in text and "allow -> allow as a draft" in text
    assert json.loads(document)["replay"]["changed"][0]["call_id"] == reply.id
    for secret in ("NEW-SECRET", "MORE-SECRET", stage.linkup.key, stage.hubspot.secret):
        assert secret not in text + document
    assert "is up to date" in (await apply(stage.config, "--plan")).stdout


async def test_the_command_refuses_as_apply_would(stage, apply):
    config = copy.deepcopy(stage.config)
    config["agents"]["support"]["tools"]["tickets.craete"] = {}

    planned, applied = await apply(config, "--plan"), await apply(config)

    assert (planned.exit_code, planned.output) == (1, applied.output)
    assert "no tool tickets.craete" in planned.output
