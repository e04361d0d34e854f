import copy

import pytest

from tests.inputs.counter import Counter
from tests.support.office import open_office
from tests.support.world import open_world


@pytest.fixture(scope="package")
async def shared_office(new_database, tmp_path_factory):
    async with (
        open_world(await new_database(), tmp_path_factory.mktemp("inputs")) as world,
        open_office(world) as office,
    ):
        office.m365.throttle.max_requests = 10**9
        yield office, copy.deepcopy(office.agent)


@pytest.fixture
async def counter(shared_office):
    office, agent = shared_office
    office.config["agents"]["support"] = office.agent = copy.deepcopy(agent)
    office.config |= {"tools": {}, "variables": {}, "flows": {}}
    office.back.requests.clear()
    office.back.answers.clear()
    async with Counter.at(office) as opened:
        yield opened
