import shlex
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from deskhand_cli.output import say

app = typer.Typer()


class ReadyAgent(StrEnum):
    SUPPORT = "support"
    SCHEDULING = "scheduling"
    INFORMATION = "information"
    TRIAGE = "triage"
    RESEARCH = "research"
    EXECUTIVE = "executive"
    FINANCE = "finance"


class Kind(StrEnum):
    CONFIGURATION = "configuration"
    SCENARIOS = "scenarios"


@app.command()
def init(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]", help="Where to write.")] = Path(),
    agent: Annotated[
        ReadyAgent, typer.Option(case_sensitive=False, metavar="NAME", help=f"{', '.join(ReadyAgent)}.")
    ] = ReadyAgent.SUPPORT,
    domain: Annotated[str, typer.Option(metavar="NAME", help="Of your mail addresses.")] = "acme.example",
) -> None:
    """Write a configuration with a ready agent, a scenario that tests it, and schemas for your editor."""
    from deskhand_cli.starter.files import starter_files, write_new

    write_new(folder, files := starter_files(agent, domain))
    for name in files:
        say(f"Wrote {folder / name}")
    say(f"\nTest it, with no account and no key: deskhand test {shlex.quote(str(folder / 'tests'))}")


@app.command()
def schema(kind: Annotated[Kind, typer.Argument(case_sensitive=False)] = Kind.CONFIGURATION) -> None:
    """Print the JSON Schema of a configuration or of a scenario file."""
    from deskhand_cli.starter.files import schema_text

    say(schema_text(kind))
