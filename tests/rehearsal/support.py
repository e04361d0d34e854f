import asyncio
import os
from pathlib import Path

import yaml

from deskhand_cli.rehearsal.cases import load_cases
from deskhand_cli.starter.files import AGENTS
from tests.cli.running import DESKHAND

ROOT = Path(__file__).parents[2]
EXAMPLES, SHOP = ROOT / "examples/agents", Path(__file__).with_name("shop")
SUPPORT = AGENTS / "support/deskhand.yaml"
MAIL = {"from": "cy@client.example", "subject": "Hello", "body": "A word from the customer."}
REPLY = "mailbox_messages.reply:me"


def written(folder, *scenarios, config=SUPPORT, **more):
    """A scenario file. Each scenario has a name and a mail unless it gives its own."""
    full = [
        {"name": f"Scenario {n}", **({} if "steps" in it else {"mail": MAIL}), **it}
        for n, it in enumerate(scenarios)
    ]
    file = folder / "some.test.yaml"
    file.write_text(yaml.safe_dump({"config": str(config), "scenarios": full, **more}, sort_keys=False))
    return file


def case_of(folder, scenario, **more):
    [case] = load_cases([written(folder, scenario, **more)])
    return case


async def shell(command, **variables):
    """The exit code, and all that it printed."""
    env = os.environ | variables | {"PATH": f"{DESKHAND.parent}{os.pathsep}{os.environ['PATH']}"}
    pipes = {"stdout": asyncio.subprocess.PIPE, "stderr": asyncio.subprocess.STDOUT}
    process = await asyncio.create_subprocess_exec("sh", "-ec", command, env=env, **pipes)
    output, _ = await process.communicate()
    return process.returncode, output.decode()
