from itertools import islice
from typing import Annotated

import typer

from deskhand_cli.client import connect
from deskhand_cli.commands.shared import LimitOption
from deskhand_cli.output import DataOption, JsonOption, show

app = typer.Typer()


@app.command()
def shadow(
    agent: Annotated[str | None, typer.Option(metavar="NAME")] = None,
    limit: LimitOption = 50,
    data: DataOption = None,
    as_json: JsonOption = False,
) -> None:
    """List what agents in shadow mode would have done, the newest first."""
    with connect(data) as api:
        listed = api.items("tool-calls", {"shadow": True})
        wanted = (it for it in listed if it["tool"] != "complete" and agent in (None, it["agent"]))
        calls = [
            call
            | {"would": (call["plan"] or {}).get("summary"), "why": [it["reason"] for it in call["findings"]]}
            for call in islice(wanted, limit)
        ]
    show(calls, as_json, ("id", "run_id", "agent", "tool", "verdict", "would", "why"))
