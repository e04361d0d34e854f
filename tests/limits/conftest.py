import sys

import pytest

from tests.limits.capped import open_product


@pytest.fixture(scope="module")
async def started(tmp_path_factory):
    if sys.platform != "linux":
        pytest.skip("Only Linux can cap a process that is already running.")
    async with open_product(tmp_path_factory.mktemp("limits")) as product:
        yield product


@pytest.fixture
async def product(started):
    """After each test it must still be the same process, and serve a call."""
    started.cap()
    yield started
    await started.assert_serving()
