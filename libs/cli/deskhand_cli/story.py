"""A run from the REST API, told in steps."""

import textwrap
from typing import Any

from deskhand_cli.output import one_line

Json = dict[str, Any]

ENDED = ("completed", "failed", "joined", "cancelled")
_UNDER_WAY = ("CREATED", "CONFIRMED", "RUNNING")
_WIDTH = 100
_LONGEST_TEXT = 4000


def steps(run: Json) -> list[str]:
    """What has happened so far. A step, once told, keeps its words."""
    told = [_opening(run)]
    for number, call in enumerate(run["calls"], 1):
        if call["state"] not in _UNDER_WAY:
            told.append(_call(number, call))
    if run["state"] == "joined":
        told.append(f"It joined run {run['joined_run']}.")
    elif run["state"] == "cancelled":
        told.append(f"The run was cancelled. {one_line(run['note'])}".strip())
    elif run["state"] in ENDED:
        told.append(f"The run {run['state']}. {one_line(run['note'])}".strip())
    elif run["note"]:
        told.append(f"The run is delayed. {one_line(run['note'])}")
    if run["undelivered"]:
        told.append("A mail that it sent was not delivered.")
    return told


def standing(call: Json) -> str:
    """Its state. That of a shadow call would read as if it had happened."""
    if call.get("mode") == "shadow":
        return f"SHADOW ({call['verdict']})"
    return f"{call['state']} (draft mode)" if call.get("mode") == "draft" else str(call["state"])


def explanation(call: Json) -> list[str]:
    """Why a call was allowed, held or denied."""
    lines = [one_line(sentence, _LONGEST_TEXT) for sentence in call["explanation"]]
    read = one_line(call["had_read"], _LONGEST_TEXT) or "only public data"
    return [*lines, f"The run had read: {read}."]


def _opening(run: Json) -> str:
    by_mail = run["origin"] == "mail"
    if run["withheld"]:
        what = f"Mail to {run['mailbox']}" if by_mail else f"A {run['origin']} for agent {run['agent']}"
        return f"{what}. This token may not read what the run has read."
    head = f"Mail from {run['sender']} ({run['trust']}) to {run['mailbox']}"
    if not by_mail:
        head = f"A {run['origin']} for agent {run['agent']}, on behalf of {run['sender']} ({run['trust']})"
        head += f", from run {run['parent']}" if run["parent"] else ""
    return "\n".join([head, *_field("subject", run["subject"]), *_field("text", run["text"])])


def _call(number: int, call: Json) -> str:
    lines = [f"{number}. {call['tool']}: {standing(call)}"]
    arguments = call.get("arguments") or {}
    for name, value in arguments.items() if isinstance(arguments, dict) else [("arguments", arguments)]:
        lines += _field(name, value)
    result = call.get("result")
    if isinstance(result, dict) and isinstance(found := result.get("references"), list):
        titles = (it.get("title") or it.get("document_id") for it in found if isinstance(it, dict))
        lines += _field("found", [str(title) for title in titles] or "nothing")
    else:
        lines += _field("model was told" if call.get("mode") == "shadow" else "result", one_line(result))
    lines += _field("error", call.get("error"))
    waits = call["state"].startswith("WAITING")
    if waits or (call.get("mode"), call.get("verdict")) == ("shadow", "hold"):
        for finding in call.get("findings", ()):
            lines += _field("held", finding["reason"])
    if waits:
        lines += _field("decide", f"deskhand approvals show {call['id']}")
    return "\n".join(lines)


def _field(name: str, value: object) -> list[str]:
    """Lines of someone's text stand behind a bar, so that they cannot pass for steps."""
    if not (text := value.strip() if isinstance(value, str) else one_line(value)):
        return []
    if "\n" not in text and len(text) < _WIDTH - 20:
        return [f"   {one_line(name)}: {text}"]
    cut = text if len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]}..."
    wrapped = (part for line in cut.splitlines() for part in textwrap.wrap(line, _WIDTH - 5) or [""])
    return [f"   {one_line(name)}:", *(f"   | {part}".rstrip() for part in wrapped)]
