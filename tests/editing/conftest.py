import pytest

from tests.console.desk import open_desk
from tests.console.pages import visits


@pytest.fixture(scope="package")
async def desk(new_database, tmp_path_factory):
    async with open_desk(await new_database(), tmp_path_factory.mktemp("editing")) as opened:
        yield opened


@pytest.fixture(scope="package")
async def people(desk):
    async with visits(desk) as made:
        yield made
