import pytest

from tests.console.desk import open_desk
from tests.console.things import furnish, state_of


@pytest.fixture(scope="module")
async def desk(new_database, tmp_path_factory):
    async with open_desk(await new_database(), tmp_path_factory.mktemp("desk")) as opened:
        yield opened


@pytest.fixture(scope="module")
async def things(desk):
    return await furnish(desk)


@pytest.fixture
async def untouched(desk, things):
    before = await state_of(desk)
    yield
    assert await state_of(desk) == before
