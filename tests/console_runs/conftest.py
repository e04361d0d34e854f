import pytest

from tests.people.conftest import desk  # noqa: F401
from tests.people.desk import open_desk
from tests.support.clock import open_clock, shadow_now
from tests.support.world import open_world

PRICED = {
    "input_price": 2,
    "output_price": 10,
    "currency": "EUR",
    "trace_url": "https://t.example/{trace_id}",
}


@pytest.fixture(scope="module")
async def shared_desk(new_database, tmp_path_factory):
    await shadow_now(url := await new_database())
    async with open_clock(url) as clock, open_world(url, tmp_path_factory.mktemp("runs")) as world:
        world.settings = world.settings.model_copy(update=PRICED)
        async with open_desk(world, clock) as opened:
            yield opened
