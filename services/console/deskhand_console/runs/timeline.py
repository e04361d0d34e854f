"""A run's turns and calls, in the order and the groups in which a person reads them."""

from dataclasses import dataclass
from typing import Any

from deskhand_console.api.remote import json_or_text
from deskhand_console.runs.schemas import RunDetail, Turn
from deskhand_console.tools.schemas import CallSummary


@dataclass(frozen=True)
class Unsent:
    """A call that the gateway has no row for: the orchestrator refused it, or it is on its way."""

    id: str
    tool: str
    arguments: Any
    refusal: str


@dataclass(frozen=True)
class Step:
    turn: Turn
    # Since the last thing that it could have waited for.
    seconds: float
    # Mail that joined, memory and reminders, apart from the results of calls.
    told: list[str]
    said: str
    # The topic that took this turn in place of the model.
    topic: str
    calls: list[CallSummary | Unsent]


def steps_of(run: RunDetail) -> list[Step]:
    by_id, steps, ready = {call.id: call for call in run.calls}, [], run.received_at
    for turn in run.turns:
        calls = [by_id.get(it["id"]) or _unsent(it) for it in turn.requests]
        steps.append(
            Step(
                turn,
                seconds=(turn.created_at - ready).total_seconds(),
                told=[it["text"] for it in turn.messages if it["role"] == "user"],
                said="".join(it["text"] for it in turn.messages if it["role"] == "assistant"),
                topic=next((it["topic"] for it in turn.requests if "topic" in it), ""),
                calls=calls,
            )
        )
        ends = [it.updated_at for it in calls if isinstance(it, CallSummary) and it.updated_at]
        ready = max([turn.created_at, *ends])
    return steps


def other_calls(run: RunDetail) -> list[CallSummary]:
    """Those that neither a turn nor a flow names, as after an erasure."""
    named = {it["id"] for turn in run.turns for it in turn.requests}
    return [call for call in run.calls if call.id not in named and not call.parent]


def _unsent(request: dict[str, Any]) -> Unsent:
    arguments = json_or_text(request.get("arguments", ""))
    return Unsent(request["id"], request.get("tool", ""), arguments, request.get("refusal", ""))
