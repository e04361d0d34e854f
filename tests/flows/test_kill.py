"""`deskhand up`, with no model configured, is killed between the steps of a classic agent's flow."""

import asyncio
import json
import signal
from pathlib import Path

import asyncpg
import yaml
from aiohttp import web

from tests.cli.conftest import clean_environment
from tests.cli.running import running
from tests.flows.shop import back_office, returns
from tests.support.office import BackOffice
from tests.support.world import CUSTOMER, until

__all__ = ["clean_environment"]

# A flow notes its next step in this row before it starts it.
_BLOCK_THE_NEXT_STEP = "SELECT FROM gateway.flows FOR UPDATE"
_IS_BLOCKED = "SELECT true FROM pg_locks WHERE NOT granted AND pg_backend_pid() = ANY (pg_blocking_pids(pid))"
_STATES = "SELECT request ->> 'tool', state FROM gateway.calls"


async def test_a_flow_survives_kill_9_between_steps_and_repeats_none(world):
    reached, go_on = asyncio.Event(), asyncio.Event()

    async def book(request):
        reached.set()
        await go_on.wait()
        return web.json_response({"rma": "R-1"})

    async with BackOffice().serving() as back:
        topic = {"flow": "returns", "phrases": "send back", "inputs": {"number": "17"}}
        agents = {"support": {"classic": True, "topics": {"return": topic}}}
        config = world.config | {
            "tools": back_office(back),
            "flows": {"returns": returns()},
            "agents": agents,
        }
        back.answers["book"] = book
        Path("acme.yaml").write_text(yaml.dump(config))
        command = ("up", "--port", 0, "--config", "acme.yaml")
        settings = world.settings.model_dump(include={"graph_url", "login_url"})
        settings |= {"poll_seconds": "0.2", "lease_seconds": "2"}

        async with running(*command, **settings) as up:
            await up.prints("Deskhand is ready")
            world.deliver(body="I want to send back my kettle.")
            await until(reached.is_set)
            database = await asyncpg.connect(_database_url())
            await database.execute(f"BEGIN; {_BLOCK_THE_NEXT_STEP}")
            go_on.set()
            await until(lambda: database.fetchval(_IS_BLOCKED))
            states = dict(map(tuple, await database.fetch(_STATES)))
            up.process.send_signal(signal.SIGKILL)
            assert await up.process.wait() == -signal.SIGKILL
            database.terminate()
        assert states == {"returns": "RUNNING", "order": "DONE", "book": "DONE"}
        assert ([it["name"] for it in back.requests], world.m365.sent) == (["order", "book"], [])

        async with running(*command, **settings) as up:
            await up.prints("Deskhand is ready")
            database = await asyncpg.connect(_database_url())
            await until(lambda: database.fetchval("SELECT state = 'completed' FROM orchestrator.runs"))
            await database.close()
            assert await up.stop() == 0
        assert [it["name"] for it in back.requests] == ["order", "book", "refund"]
        [mail] = world.m365.sent
        assert (mail["to"], "is return R-1" in mail["body"]) == ([CUSTOMER], True)


def _database_url():
    return json.loads(Path(".deskhand/running.json").read_text())["settings"]["database_url"]
