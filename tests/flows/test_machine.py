"""Properties of a flow's state machine, for any flow and any outcomes of its steps."""

from hypothesis import given
from hypothesis import strategies as st

from deskhand.calls import Outcome
from deskhand.catalog.config.flows import Flow
from deskhand.expressions import fill
from deskhand.flow.labels import Label, Source
from deskhand_gateway.tools.flows.machine import Begin, Wait, next_move

KINDS = ["denied", "invalid", "failed", "rejected", "unknown_outcome"]


@st.composite
def plays(draw):
    """A flow, what each step would answer, and whether newer mail waits."""
    steps, outcomes = [], {}
    for number in range(draw(st.integers(1, 7))):
        name, earlier = f"s{number}", draw(st.sampled_from([None, *outcomes]))
        conditions = [None, "false", *([f"steps.{earlier}", f"errors.{earlier}"] if earlier else [])]
        steps.append(
            {
                "name": name,
                "tool": "any",
                "when": draw(st.sampled_from(conditions)),
                "arguments": {"from": [f"{{{{ steps.{earlier} }}}}"]} if earlier else {},
                "on_error": draw(st.sampled_from(["stop", "continue"])),
            }
        )
        label = Label.of(Source(name=name, readers=frozenset({name})), outside=draw(st.booleans()))
        kind = draw(st.sampled_from([""] * 10 + KINDS))
        said = {"error": "No.", "error_kind": kind} if kind else {"result": draw(st.booleans())}
        outcomes[name] = Outcome(label=label, **said)
    return Flow(description="Any.", steps=steps), outcomes, draw(st.booleans())


def move(flow, started, stale):
    return next_move(flow, {}, started, lambda tool, name, *template: fill(*template), stale=stale)


def play(flow, outcomes, stale):
    """Each step that it began, and how it ended. Every look starts from nothing but the stored rows."""
    started, begun = {}, []
    while isinstance(step := move(flow, started, stale), Begin):
        assert step.step.name not in started
        assert move(flow, started, stale) == step, "a crash before the step's row is stored changes nothing"
        assert move(flow, started | {step.step.name: None}, stale) == Wait(step.step)
        started[step.step.name] = outcomes[step.step.name]
        begun.append(step)
    assert move(flow, started, stale) == step
    return begun, step


def straight_through(flow, outcomes, stale):
    """The same flow as an ordinary program: the steps that it runs, and whether it reaches its end."""
    ran = []
    for step in flow.steps:
        if step.when:
            kind, _, name = step.when.partition(".")
            if not (name in ran and (outcomes[name].result if kind == "steps" else outcomes[name].error)):
                continue
        ran.append(step.name)
        kind = outcomes[step.name].error_kind
        if kind and (step.on_error == "stop" or kind == "unknown_outcome" or (stale and kind == "rejected")):
            return ran, False
    return ran, True


@given(plays())
def test_it_runs_what_a_plain_program_would_and_each_step_once(case):
    begun, end = play(*case)
    assert ([it.step.name for it in begun], not end.error) == straight_through(*case)


@given(plays())
def test_each_step_and_the_end_carry_all_that_was_read_before(case):
    (begun, end), outcomes = play(*case), case[1]
    for count, label in enumerate([*(it.label for it in begun), end.label]):
        before = [it.step.name for it in begun[:count]]
        assert [source.name for source in label.sources] == before
        assert label.outside == any(outcomes[name].label.outside for name in before)


@given(plays())
def test_an_error_never_says_that_nothing_happened_when_something_did(case):
    (begun, end), outcomes = play(*case), case[1]
    kinds = [outcomes[it.step.name].error_kind for it in begun]
    assert (end.error_kind == "unknown_outcome") == ("unknown_outcome" in kinds)
    if "" in kinds:
        assert end.error_kind in ("", "failed", "unknown_outcome")


@given(plays())
def test_newer_mail_does_not_reopen_a_step_that_the_flow_has_gone_past(case):
    flow, outcomes, _ = case
    if begun := play(flow, outcomes, stale=False)[0]:
        started = {it.step.name: outcomes[it.step.name] for it in begun} | {begun[-1].step.name: None}
        assert move(flow, started, stale=True) == Wait(begun[-1].step)
