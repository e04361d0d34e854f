from itertools import islice
from typing import Annotated

import typer

from deskhand.errors import Forbidden
from deskhand_cli import story
from deskhand_cli.client import connect, segment
from deskhand_cli.commands.shared import IdArgument, LimitOption, ListsByDefault
from deskhand_cli.output import DataOption, JsonOption, say, show

app = typer.Typer(cls=ListsByDefault, help="List, start, show, explain, cancel or retry runs.")

_EXPLAINED = ("id", "tool", "state", "mode", "requester", "approver", "findings", "explanation", "had_read")


@app.command("list")
def list_runs(
    state: Annotated[
        str | None, typer.Option(help="queued, live, joined, completed, failed or cancelled.")
    ] = None,
    agent: Annotated[str | None, typer.Option(metavar="NAME")] = None,
    limit: LimitOption = 50,
    data: DataOption = None,
    as_json: JsonOption = False,
) -> None:
    """List runs, the newest first."""
    with connect(data) as api:
        runs = list(islice(api.items("runs", {"state": state, "agent": agent}), limit))
    show(runs, as_json, ("id", "received_at", "origin", "agent", "state", "shadow", "sender", "subject"))


@app.command()
def start(
    text: Annotated[str, typer.Argument(metavar="TEXT")],
    agent: Annotated[str, typer.Option(metavar="NAME", help="Needed if there are several.")] = "",
    conversation: Annotated[str, typer.Option(metavar="NAME", help="Go on with the chat of this name.")] = "",
    mailbox: Annotated[str, typer.Option(metavar="ADDRESS", help="Needed if the agent has several.")] = "",
    wait: Annotated[float, typer.Option(metavar="SECONDS", min=0, max=300)] = 60,
    data: DataOption = None,
    as_json: JsonOption = False,
) -> None:
    """Give an agent a task, and print its answer."""
    asked = {"text": text, "agent": agent, "conversation": conversation, "mailbox": mailbox}
    with connect(data) as api:
        show(api.post("runs", {**asked, "wait_seconds": wait}), as_json)


@app.command()
def cancel(run_id: IdArgument, data: DataOption = None, as_json: JsonOption = False) -> None:
    """End a run, with its waiting calls, its reminders and what it delegated."""
    with connect(data) as api:
        show(api.post(f"runs/{segment(run_id)}/cancel"), as_json)


@app.command()
def retry(run_id: IdArgument, data: DataOption = None, as_json: JsonOption = False) -> None:
    """Let a failed or cancelled run go on. Nothing that it did is done again."""
    with connect(data) as api:
        show(api.post(f"runs/{segment(run_id)}/retry"), as_json)


@app.command("show")
def show_run(run_id: IdArgument, data: DataOption = None, as_json: JsonOption = False) -> None:
    """Show a run step by step. With --json, the whole transcript too."""
    with connect(data) as api:
        run = api.get(f"runs/{segment(run_id)}")
    if as_json:
        show(run, as_json)
    else:
        say("\n\n".join(story.steps(run)))


@app.command()
def explain(run_id: IdArgument, data: DataOption = None, as_json: JsonOption = False) -> None:
    """Say why each call of a run was allowed, held or denied."""
    with connect(data) as api:
        run = api.get(f"runs/{segment(run_id)}")
    if run["withheld"]:
        raise Forbidden("That needs scope admin, or a token whose subject may read all that the run read.")
    if as_json:
        return show([{name: call[name] for name in _EXPLAINED} for call in run["calls"]], as_json)
    how = "" if run["origin"] == "mail" else f", by a {run['origin']}"
    how += f" from run {run['parent']}" if run["parent"] else ""
    say(f"{run['sender']} ({run['trust']}) asked agent {run['agent']}{how}. The run is {run['state']}.")
    for number, call in enumerate(run["calls"], 1):
        say("\n   ".join([f"\n{number}. {call['tool']}: {story.standing(call)}", *story.explanation(call)]))
