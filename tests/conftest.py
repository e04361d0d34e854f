"""Real servers, each started once for a test process."""

import uuid

import asyncpg
import pytest
from hypothesis import settings as hypothesis_settings

from deskhand.db import open_database
from deskhand.db.migrate import migrate
from deskhand_cli.local.postgres import local_postgres
from deskhand_cli.process import tune_collector
from tests.support.clock import open_clock, shadow_now
from tests.support.kafka import local_kafka
from tests.support.office import open_office
from tests.support.world import open_world

hypothesis_settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis_settings.load_profile("seeded")

# Tests that crash a server start their own. This one holds a database for each test, and would spend more
# on syncing and vacuuming them than on the tests.
_SHARED_SERVER = {"fsync": "off", "autovacuum": "off"}


def pytest_collection_finish():
    tune_collector()


@pytest.fixture(scope="session")
async def postgres(tmp_path_factory):
    async with local_postgres(tmp_path_factory.mktemp("postgres"), _SHARED_SERVER) as url:
        yield url


@pytest.fixture(scope="session")
async def new_database(postgres):
    """Makes a database, migrated unless asked otherwise, and returns its URL."""

    async def create(migrated=True):
        name = f"test_{uuid.uuid4().hex}"
        connection = await asyncpg.connect(postgres)
        source = template if migrated else "template0"
        await connection.execute(f"CREATE DATABASE {name} TEMPLATE {source} STRATEGY FILE_COPY")
        await connection.close()
        return f"{postgres.rpartition('/')[0]}/{name}"

    async with open_database(url := await create(migrated=False)) as database:
        await migrate(database)
    template = url.rpartition("/")[2]
    return create


@pytest.fixture
async def database(new_database):
    async with open_database(await new_database()) as opened:
        yield opened


@pytest.fixture
async def world_database(new_database, request):
    url = await new_database()
    if "clock" in request.fixturenames:
        await shadow_now(url)
    return url


@pytest.fixture
async def clock(world_database):
    async with open_clock(world_database) as opened:
        yield opened


@pytest.fixture
async def world(world_database, tmp_path):
    async with open_world(world_database, tmp_path) as opened:
        yield opened


@pytest.fixture
async def office(world):
    async with open_office(world, send_watch_seconds=2) as opened:
        yield opened


@pytest.fixture
async def library(world):
    """An office with the knowledge service too."""
    async with open_office(world, knowledge=True) as opened:
        yield opened


@pytest.fixture(scope="session")
def kafka(tmp_path_factory):
    with local_kafka(tmp_path_factory.mktemp("kafka")) as broker:
        yield broker
