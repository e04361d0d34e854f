import json
from pathlib import Path
from typing import Annotated, Any

import typer

from deskhand.errors import Invalid
from deskhand_cli.client import connect, segment
from deskhand_cli.commands.shared import IdArgument, ListsByDefault
from deskhand_cli.output import DataOption, JsonOption, say, show

app = typer.Typer(cls=ListsByDefault, help="Decide on the calls that wait for a person.")

SetOption = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="NAME=TEXT", help="Or NAME:=JSON for a list or a number. Repeatable."),
]
_WAITING: dict[str, dict[str, object]] = {
    "confirm": {"state": "WAITING_CONFIRMATION"},
    "submit": {"state": "WAITING_INPUT"},
    "release": {"unknown_outcome": True},
}
_CARD = (
    "id",
    "run_id",
    "tool",
    "state",
    "mode",
    "agent",
    "requester",
    "approver",
    "expires_at",
    "had_read",
    "error",
)


@app.command("list")
def list_approvals(data: DataOption = None, as_json: JsonOption = False) -> None:
    """List held calls, open forms, and sends whose outcome is unknown."""
    with connect(data) as api:
        calls = [
            call | {"needs": action, "reason": call["error"] or [it["reason"] for it in call["findings"]]}
            for action, query in _WAITING.items()
            for call in api.items("tool-calls", query)
        ]
    show(calls, as_json, ("id", "needs", "tool", "requester", "reason"))


@app.command("show")
def show_call(call_id: IdArgument, data: DataOption = None, as_json: JsonOption = False) -> None:
    """Show exactly what a call would do, and why it waits."""
    with connect(data) as api:
        call = api.get(f"tool-calls/{segment(call_id)}")
    show(call, as_json, _CARD)
    if as_json:
        return
    for finding in call["findings"]:
        show({finding["verdict"]: finding["reason"]}, as_json)
    for name in ("arguments", "plan", "form_schema"):
        if call[name]:
            say(f"{name}: {json.dumps(call[name], indent=2, ensure_ascii=False)}")
    if call["state"] == "WAITING_CONFIRMATION":
        say(
            f"\nTo confirm this plan: deskhand approvals confirm {call['id']} --plan-hash {call['plan_hash']}"
        )


@app.command()
def confirm(
    call_id: IdArgument,
    plan_hash: Annotated[str, typer.Option(metavar="HASH", help="Only if this is still the plan.")] = "",
    edits: SetOption = None,
    data: DataOption = None,
    as_json: JsonOption = False,
) -> None:
    """Let a held call run. --set changes its arguments first."""
    _decide(call_id, "confirm", {"plan_hash": plan_hash, "edits": _values(edits)}, data, as_json)


@app.command()
def reject(
    call_id: IdArgument,
    comment: Annotated[str, typer.Option(metavar="TEXT", help="The agent is told this.")] = "",
    data: DataOption = None,
    as_json: JsonOption = False,
) -> None:
    """Refuse a waiting call."""
    _decide(call_id, "reject", {"comment": comment}, data, as_json)


@app.command()
def submit(
    call_id: IdArgument, values: SetOption = None, data: DataOption = None, as_json: JsonOption = False
) -> None:
    """Fill in the form that a call waits for."""
    _decide(call_id, "submit", {"values": _values(values)}, data, as_json)


@app.command()
def release(call_id: IdArgument, data: DataOption = None, as_json: JsonOption = False) -> None:
    """Lift the hold that a send of unknown outcome put on its thread."""
    _decide(call_id, "release", None, data, as_json)


def _decide(call_id: str, action: str, body: object, data: Path | None, as_json: bool) -> None:
    with connect(data) as api:
        call = api.post(f"tool-calls/{segment(call_id)}/{action}", body)
    show(call, as_json, ("id", "tool", "state", "approver", "error"))


def _values(assignments: list[str] | None) -> dict[str, Any]:
    values = {}
    for assignment in assignments or ():
        name, equals, text = assignment.partition("=")
        if not (equals and name.strip(": ")):
            raise Invalid("--set takes NAME=TEXT or NAME:=JSON.")
        try:
            values[name.strip(": ")] = json.loads(text) if name.endswith(":") else text
        except ValueError as error:
            raise Invalid(f"--set {name}= is not followed by JSON: {error}") from None
    return values
