import copy

import grpc
import pytest

from deskhand.v1.runs_pb2_grpc import RunsStub
from tests.flows.shop import Shop
from tests.support.office import open_office
from tests.support.world import open_world


@pytest.fixture(scope="package")
async def shared(new_database, tmp_path_factory):
    async with (
        open_world(await new_database(), tmp_path_factory.mktemp("flows")) as world,
        open_office(world) as office,
        grpc.aio.insecure_channel(office.hosted.grpc_address) as channel,
    ):
        office.m365.throttle.max_requests = 10**9
        yield office, RunsStub(channel), copy.deepcopy(office.config)


@pytest.fixture
def shop(shared):
    """The one office, with its first configuration and nothing in its back office's log."""
    office, runs, config = shared
    office.config.clear()
    office.config |= copy.deepcopy(config)
    office.agent = office.config["agents"]["support"]
    office.back.requests.clear()
    return Shop(office, runs)
