"""What ingest does for one mail or one prompt does not depend on how much else waits."""

import asyncio
from contextlib import ExitStack

from deskhand.v1.events_pb2 import TimerFired
from deskhand_ingest.mailboxes import Mailboxes, Report
from deskhand_ingest.mails import Mails
from deskhand_ingest.priority import Priority
from deskhand_sandbox.model import Call
from tests.support.office import REPLY, open_office, scripted
from tests.support.world import SUPPORT, TENANT, until


async def prompt_now(world):
    now = await world.pool.fetchval("SELECT extract(epoch FROM now())::float8")
    return TimerFired(tenant=TENANT, subject=SUPPORT, fired_at=now)


async def test_prompts_that_were_repeated_while_they_waited_cause_one_turn(world):
    mailboxes = Mailboxes(world.runtime)
    first, second, third = [await prompt_now(world) for _ in range(3)]

    turn = await mailboxes.begin_turn(first)
    assert await mailboxes.begin_turn(second) is None
    await mailboxes.end_turn(turn, Report())
    assert await mailboxes.begin_turn(third) is None

    assert await world.pool.fetchval("SELECT due_at FROM ingest.mailboxes") is None
    assert await mailboxes.begin_turn(await prompt_now(world))


async def test_a_prompt_that_is_newer_than_the_turn_under_way_gets_another(world):
    mailboxes = Mailboxes(world.runtime)
    turn = await mailboxes.begin_turn(await prompt_now(world))
    assert await mailboxes.begin_turn(await prompt_now(world)) is None
    await mailboxes.end_turn(turn, Report())

    assert await world.pool.fetchval("SELECT due_at <= now() FROM ingest.mailboxes")


async def test_mail_is_read_while_more_turns_wait_than_there_is_room_for_events(world):
    others = [world.org.add_user(f"desk{number}@acme.example").address for number in range(8)]
    world.config["mailboxes"] |= {it: {"agent": "support"} for it in others}
    await world.apply()
    stall = world.m365.inject("stall", path=r"desk\d@acme.example/mailFolders", times=None)
    async with world.running("ingest", events_in_flight=4):
        await until(lambda: stall.hits >= 4 and len(world.m365.subscriptions) == 9)
        world.deliver()
        await until(lambda: world.pool.fetchval("SELECT true FROM ingest.mails WHERE state = 'accepted'"))
        world.m365.clear_faults()


async def test_a_proven_senders_mail_costs_no_look_at_the_mailboxs_own_entry(world):
    await world.apply()
    async with world.running("ingest"):
        await until(lambda: world.pool.fetchval("SELECT synced_at FROM ingest.mailboxes"))
        world.m365.requests.clear()
        world.deliver()
        await until(lambda: world.pool.fetchval("SELECT true FROM ingest.mails WHERE state = 'accepted'"))

    asked = [it.query["$filter"] for it in world.m365.requests if "$filter" in it.query]
    assert len(asked) == 2
    assert not any(SUPPORT in it for it in asked)


async def test_a_flood_of_events_begins_a_few_in_each_round_and_none_waits_for_another_to_end():
    begun, release = [], asyncio.Event()

    async def handler(event):
        begun.append(event)
        await release.wait()

    handle = Priority().after_requests(handler)
    flood = asyncio.gather(*map(handle, range(100)))
    while (before := len(begun)) < 100:
        await asyncio.sleep(0)
        assert len(begun) - before <= 16
    release.set()
    await flood


async def test_an_agents_own_reply_is_not_read_back(world):
    await world.apply()
    world.model.brain = scripted(Call(REPLY, {"body": "Thank you."}))
    async with open_office(world) as office:
        world.m365.inject("drop_notifications", times=None)
        office.deliver()
        await world.pool.execute("UPDATE scheduler.timers SET fire_at = now()")
        await until(lambda: office.sent)
        reply = await world.pool.fetchval("SELECT draft_id FROM gateway.sends")
        await Mails(world.runtime).notice(TENANT, SUPPORT, reply)
        skipped = "SELECT reason FROM ingest.mails WHERE message_id = $1 AND state = 'skipped'"
        assert "An agent sent it" in await until(lambda: world.pool.fetchval(skipped, reply))

    assert not [it for it in world.m365.requests if it.method == "GET" and reply in it.path]


async def test_an_event_waits_for_a_crowd_of_requests_but_not_for_ever(monkeypatch):
    priority = Priority()
    handle = priority.after_requests(asyncio.sleep)
    with ExitStack() as crowd:
        for _ in range(100):
            crowd.enter_context(priority.request())
        await handle(0)

        monkeypatch.setattr("deskhand_ingest.priority._LONGEST_DEFERRAL_SECONDS", 600)
        event = asyncio.create_task(handle(0))
        await asyncio.sleep(0.05)
        assert not event.done()
    await event
