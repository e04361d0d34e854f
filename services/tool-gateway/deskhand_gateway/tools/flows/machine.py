"""What a flow does next. It follows from the flow and its steps' outcomes alone, so any replica can tell."""

from collections.abc import Callable, Mapping, Set
from dataclasses import dataclass
from typing import Any

from deskhand.calls import ErrorKind, Outcome
from deskhand.catalog.config.flows import Flow, Step
from deskhand.errors import Invalid
from deskhand.expressions import Variables, as_markdown, fill
from deskhand.flow.labels import Label
from deskhand.modes import Mode, stricter

# By name, the steps that have been started, each with its outcome once it has one.
Started = Mapping[str, Outcome | None]


@dataclass(frozen=True)
class Begin:
    step: Step
    arguments: dict[str, Any]
    # All that the earlier steps have read, not only what is passed on: a condition can tell a secret too.
    label: Label
    mode: Mode


@dataclass(frozen=True)
class Wait:
    step: Step


def next_move(
    flow: Flow,
    given: Variables,
    started: Started,
    in_markdown: Callable[[str], Set[str]],
    *,
    stale: bool = False,
) -> Begin | Wait | Outcome:
    """`in_markdown` names a tool's arguments that are Markdown. `stale` says that newer mail waits."""
    label, last = Label(), None
    mode: Mode = "live"
    results, errors = dict.fromkeys(it.name for it in flow.steps), dict.fromkeys(it.name for it in flow.steps)
    reached = max((number for number, it in enumerate(flow.steps, 1) if it.name in started), default=0)
    for step in (it for it in flow.steps[:reached] if it.name in started):
        if (outcome := started[step.name]) is None:
            return Wait(step)
        label, mode = label & outcome.label, stricter(mode, outcome.mode)
        if outcome.error and step is flow.steps[reached - 1] and _stops(step, outcome, stale):
            why = f"Step {step.name} ({step.tool}) did not succeed: {outcome.error}"
            return _stopped(why, flow, started, label, outcome.error_kind, outcome.fatal)
        last = results[step.name] = outcome.result
        errors[step.name] = outcome.error or None
    variables, where = {**given, "steps": results, "errors": errors}, ""
    try:
        for step in flow.steps[reached:]:
            where = f"Step {step.name}"
            if step.when is None or step.when.holds(variables):
                return Begin(step, _arguments(step, variables, in_markdown(step.tool)), label, mode)
        where = "The result"
        return Outcome(result=last if flow.result is None else fill(flow.result, variables), label=label)
    except Invalid as error:
        return _stopped(f"{where}: {error}", flow, started, label, "failed")


def _stops(step: Step, outcome: Outcome, stale: bool) -> bool:
    """No setting lets a flow go past what may have happened, or past a decision that nobody got to make."""
    undecided = stale and outcome.error_kind == "rejected"
    return (
        step.on_error == "stop" or outcome.error_kind == "unknown_outcome" or bool(outcome.fatal) or undecided
    )


def _arguments(step: Step, variables: Variables, in_markdown: Set[str]) -> dict[str, Any]:
    filled = {
        name: fill(shape, variables, as_markdown if name in in_markdown and name not in step.markup else str)
        for name, shape in step.arguments.items()
    }
    return {name: value for name, value in filled.items() if value is not None}


def _stopped(
    why: str, flow: Flow, started: Started, label: Label, kind: ErrorKind, fatal: str = ""
) -> Outcome:
    done = [it.name for it in flow.steps if (outcome := started.get(it.name)) and not outcome.error]
    stands = f" These steps were done, and stay done: {', '.join(done)}." if done else ""
    # The other kinds promise a caller that nothing has happened.
    kind = "failed" if done and kind != "unknown_outcome" else kind
    return Outcome(error=why + stands, error_kind=kind, label=label, fatal=fatal)
