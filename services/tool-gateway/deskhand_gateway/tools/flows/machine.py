"""What a flow does next. It follows from the flow and its steps' outcomes alone, so any replica can tell."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from deskhand.calls import Outcome
from deskhand.catalog.config.flows import Flow, Step
from deskhand.errors import Invalid
from deskhand.expressions import Variables, fill
from deskhand.flow.labels import Label
from deskhand.modes import Mode, stricter

# By name, the steps that have been started, each with its outcome once it has one.
Started = Mapping[str, Outcome | None]
# Fills a template as this tool needs it for this argument.
Filler = Callable[[str, str, Any, Variables], Any]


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
    filler: Filler,
    *,
    stale: bool = False,
) -> Begin | Wait | Outcome:
    """`stale` says that newer mail waits."""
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
            return _stopped(why, flow, started, label, outcome)
        last = results[step.name] = outcome.result
        errors[step.name] = outcome.error or None
    variables, where = {**given, "steps": results, "errors": errors}, ""
    try:
        for step in flow.steps[reached:]:
            where = f"Step {step.name}"
            if step.when is None or step.when.holds(variables):
                return Begin(step, _arguments(step, variables, filler), label, mode)
        where = "The result"
        return Outcome(result=last if flow.result is None else fill(flow.result, variables), label=label)
    except Invalid as error:
        return _stopped(f"{where}: {error}", flow, started, label, Outcome(error_kind="failed"))


def _stops(step: Step, outcome: Outcome, stale: bool) -> bool:
    """No setting lets a flow go past what may have happened, or past a decision that nobody got to make."""
    undecided = stale and outcome.error_kind == "rejected"
    return (
        step.on_error == "stop" or outcome.error_kind == "unknown_outcome" or bool(outcome.fatal) or undecided
    )


def _arguments(step: Step, variables: Variables, filler: Filler) -> dict[str, Any]:
    filled = {
        name: fill(shape, variables) if name in step.markup else filler(step.tool, name, shape, variables)
        for name, shape in step.arguments.items()
    }
    return {name: value for name, value in filled.items() if value is not None}


def _stopped(why: str, flow: Flow, started: Started, label: Label, cause: Outcome) -> Outcome:
    done = [it.name for it in flow.steps if (outcome := started.get(it.name)) and not outcome.error]
    stands = f" These steps were done, and stay done: {', '.join(done)}." if done else ""
    # The other kinds promise a caller that nothing has happened.
    kind = "failed" if done and cause.error_kind != "unknown_outcome" else cause.error_kind
    acted = any(it.partly_done or (it.acts and not it.error) for it in started.values() if it)
    return Outcome(
        error=why + stands,
        error_kind=kind,
        label=label,
        fatal=cause.fatal,
        doubt=cause.doubt,
        partly_done=acted,
        response=cause.response,
    )
