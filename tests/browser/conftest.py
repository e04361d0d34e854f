import pytest

from tests.browser.chromium import open_chromium
from tests.console.conftest import desk, things  # noqa: F401


@pytest.fixture(scope="module")
async def chromium():
    async with open_chromium() as browser:
        yield browser
