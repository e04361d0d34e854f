import copy
import json
from contextlib import asynccontextmanager

import httpx
import pytest

from deskhand.catalog.config import Config
from deskhand_gateway import setup
from tests.console.desk import Client
from tests.support.office import open_office
from tests.support.world import open_world


class Studio:
    """An office with a console, whose configuration passes the checks of `apply`."""

    def __init__(self, office, http):
        self.office, self.world, self.pool, self._http = office, office.world, office.pool, http
        self._first = copy.deepcopy(office.config)

    async def configure(self, agent=(), **sections):
        """The first configuration, with these changes."""
        config = copy.deepcopy(self._first) | sections
        config["agents"]["support"] |= agent
        tenant = await setup.apply(self.world.runtime, Config.model_validate(config))
        await self.world.refresh()
        return tenant

    async def client(self, *scopes, **grants):
        return Client(self._http, await self.world.token(*scopes, **grants))

    async def results(self, run):
        """What the run's model was told of each call."""
        return [json.loads(it["text"]) for it in await self.office.told(run) if it["role"] == "tool"]

    async def brief(self, run):
        return await self.pool.fetchrow(
            "SELECT instructions, tools FROM orchestrator.briefs WHERE id = "
            "(SELECT brief FROM orchestrator.runs WHERE id = $1)",
            run["id"],
        )

    async def offered(self, run):
        return [tool["name"] for tool in (await self.brief(run))["tools"]]


@asynccontextmanager
async def open_studio(database_url, folder):
    async with open_world(database_url, folder) as world, open_office(world, knowledge=True) as office:
        office.m365.throttle.max_requests = 10**9
        others = dict.fromkeys(
            ("gateway_address", "knowledge_address", "orchestrator_address"), office.hosted.grpc_address
        )
        async with (
            world.running("console", **others) as console,
            httpx.AsyncClient(base_url=f"{console.url}/api/v1", trust_env=False, timeout=90) as http,
        ):
            studio = Studio(office, http)
            studio.admin = await studio.client("admin")
            yield studio


@pytest.fixture(scope="module")
async def shared_studio(new_database, tmp_path_factory):
    async with open_studio(await new_database(), tmp_path_factory.mktemp("studio")) as studio:
        yield studio


@pytest.fixture
async def studio(shared_studio):
    shared_studio.office.m365.sent.clear()
    yield shared_studio
    assert await shared_studio.pool.fetch("SELECT topic, error FROM bus.dead_letters") == []
