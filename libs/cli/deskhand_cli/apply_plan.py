"""The plan of an apply, told in lines."""

from collections.abc import Iterator
from difflib import unified_diff

from deskhand.values import to_json
from deskhand_cli.output import one_line
from deskhand_gateway.rehearsal.diff import Difference
from deskhand_gateway.rehearsal.plan import ApplyPlan
from deskhand_gateway.rehearsal.replay import Judgement, Replay, Replayed

_MODES = {"live": "", "draft": " as a draft", "shadow": " in shadow"}


def lines(plan: ApplyPlan) -> Iterator[str]:
    yield (
        f"Tenant {plan.tenant} would change:" if plan.differences else f"Tenant {plan.tenant} is up to date."
    )
    for difference in plan.differences:
        yield from _difference(difference)
    if plan.replay:
        yield from _replay(plan.replay)
    yield ""
    yield from (f"Warning: {warning}" for warning in plan.warnings)
    yield "Nothing was applied."


def _difference(it: Difference) -> Iterator[str]:
    before, after = (one_line(to_json(value).decode()) for value in (it.before, it.after))
    texts = [value for value in (it.before, it.after) if isinstance(value, str)]
    if it.change == "secret changed":
        yield f"  ~ {it.path}: the secret changes"
    elif it.change != "changed":
        yield f"  + {it.path}: {after}" if it.change == "added" else f"  - {it.path}: {before}"
    elif len(texts) == 2 and any("\n" in text or len(text) > 80 for text in texts):
        yield f"  ~ {it.path}:"
        edits = list(unified_diff(texts[0].splitlines(), texts[1].splitlines(), lineterm="", n=1))
        yield from (f"      {line}" for line in edits[2:])
    elif (
        isinstance(it.before, list) and isinstance(it.after, list) and (moves := _moves(it.before, it.after))
    ):
        yield f"  ~ {it.path}:"
        yield from moves
    else:
        yield f"  ~ {it.path}: {before} -> {after}"


def _moves(before: list[object], after: list[object]) -> list[str]:
    sides = (("-", before, after), ("+", after, before))
    return [f"      {sign}{one_line(it)}" for sign, own, other in sides for it in own if it not in other]


def _replay(replay: Replay) -> Iterator[str]:
    total = replay.same + len(replay.changed) + len(replay.not_replayed)
    which = "the newest calls" if replay.truncated else "all calls"
    yield f"\nOf {which} since {replay.since:%Y-%m-%d %H:%M} UTC ({total}):"
    yield f"  {replay.same} would be decided the same"
    yield f"  {len(replay.changed)} would be decided differently"
    for call in replay.changed:
        yield f"{_heading(call)}: {_verdict(call.before)} -> {_verdict(call.after)}"
        for when, judgement in (("was", call.before), ("now", call.after)):
            yield from (f"      {when}, {it.check}: {one_line(it.reason)}" for it in judgement.reasons)
    yield f"  {len(replay.not_replayed)} could not be replayed"
    yield from (f"{_heading(it)}: {one_line(it.why)}" for it in replay.not_replayed)


def _heading(call: Replayed) -> str:
    return f"    {call.call_id} {one_line(call.tool)}, by {call.agent} for {one_line(call.requester)}"


def _verdict(judgement: Judgement) -> str:
    return judgement.verdict + _MODES[judgement.mode]
