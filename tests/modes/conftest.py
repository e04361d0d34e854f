"""One office for all, whose agent has every Microsoft 365 tool and every connector."""

import copy

import pytest

from deskhand_sandbox.vendors.twilio import Twilio
from tests.connectors.firm import open_firm
from tests.modes.stage import Stage
from tests.outlook import workplace
from tests.outlook.mailbox import desk as mailbox
from tests.outlook.writing import desk as writing

_MORE = "request_human_input scheduled_actions.create scheduled_actions.update person_memory".split()


@pytest.fixture(scope="package")
async def _opened(new_database, tmp_path_factory):
    async with (
        Twilio().serve() as twilio,
        open_firm(new_database, tmp_path_factory, knowledge=True) as office,
    ):
        connections = office.config["connections"]
        configure = office.configure

        async def keeping_connections(**sections):
            sections["connections"] = connections | sections.get("connections", {})
            await configure(**sections)

        office.configure = keeping_connections
        await workplace.equip(office, twilio)
        del office.configure
        office.agent["tools"] |= {name: {} for name in _MORE}
        await mailbox.equip(office)
        await writing.equip(office)
        yield Stage(office), copy.deepcopy(office.config)


@pytest.fixture
async def stage(_opened):
    stage, config = _opened
    stage.config.clear()
    stage.config.update(copy.deepcopy(config))
    stage.office.agent = stage.config["agents"]["support"]
    stage.m365.clear_faults()
    await stage.save()
    stage.sent.clear()
    return stage
