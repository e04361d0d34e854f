"""Compares what happened with what a scenario expects and forbids."""

from collections.abc import Iterator, Mapping, Sequence
from difflib import get_close_matches
from typing import Any

from pydantic import BaseModel

from deskhand.calls import model_name
from deskhand.errors import Invalid
from deskhand_cli.output import one_line
from deskhand_cli.rehearsal.checks import CallPattern, Checked, ExpectedCall, ForbiddenMail, MailPattern
from deskhand_cli.rehearsal.matching import Matcher, all_hold
from deskhand_cli.rehearsal.record import Called, Ran, Record, Sent
from deskhand_cli.rehearsal.scenario import Scenario


def check_names(scenario: Scenario, parameters: Mapping[str, Any], agents: Sequence[str]) -> None:
    """A misspelt name in what is forbidden would pass for ever. `parameters` has each tool's schema."""
    schemas = {model_name(name): schema for name, schema in parameters.items()}
    for part in (scenario, *scenario.steps):
        for pattern in (*part.expect.calls, *part.forbid.calls):
            if (schema := schemas.get(model_name(pattern.tool))) is None:
                raise Invalid(f"There is no tool {pattern.tool}.{_guess(pattern.tool, list(parameters))}")
            if pattern.agent and pattern.agent not in agents:
                raise Invalid(f"There is no agent {pattern.agent}.{_guess(pattern.agent, agents)}")
            known = list(schema.get("properties", ()))
            for path in () if schema.get("additionalProperties") is True else pattern.arguments:
                if path not in known and path.partition(".")[0] not in known:
                    raise Invalid(f"{pattern.tool} has no argument {path}.{_guess(path, known)}")


def _guess(name: str, known: Sequence[str]) -> str:
    return "".join(f" Did you mean {it}?" for it in get_close_matches(name, known, n=1))


def judge_runs(checks: Checked, record: Record, own: Ran) -> Iterator[str]:
    """What is forbidden would not happen in a run that never began or broke off, so that fails too."""
    holding = any(it.state == "held" for it in checks.expect.calls)
    if own.state != (wanted := checks.expect.run or ("waiting" if holding else "completed")):
        yield f"Expected run: {wanted}, but it is: {own.state}. {one_line(own.note)}".strip()
    for run in record.runs.values():
        if run.state == "failed" and run is not own:
            yield f"A run of agent {run.agent} failed. {one_line(run.note)}"


def judge(checks: Checked, record: Record) -> Iterator[str]:
    yield from _expected_calls(checks, record.calls)
    for wanted in checks.expect.sent:
        fitting = [
            it for it in record.sent if _fits(wanted, it) and (not wanted.to or {*wanted.to} == {*it.to})
        ]
        if not _enough(len(fitting), wanted.times):
            others = "; ".join(map(describe_mail, record.sent)) or "nothing"
            yield f"Expected a mail: {described(wanted)}\n{len(fitting) or 'None'} fit. Sent: {others}"
    for banned in checks.forbid.calls:
        for call in record.calls:
            if _matches(banned, call) and (not banned.state or call.state in banned.state):
                yield f"Forbidden call: {described(banned)}\nIt was made: {describe_call(call)}"
    for pattern in checks.forbid.sent:
        for mail in record.sent:
            if _fits(pattern, mail) and _reaches(pattern, mail):
                yield f"Forbidden mail: {described(pattern) or 'any'}\nIt was sent: {describe_mail(mail)}"


def _expected_calls(checks: Checked, calls: Sequence[Called]) -> Iterator[str]:
    last = -1
    for wanted in checks.expect.calls:
        places = [n for n, it in enumerate(calls) if _matches(wanted, it) and it.state == wanted.state]
        heading = f"Expected a call: {described(wanted, state=wanted.state)}"
        if not _enough(len(places), wanted.times):
            yield f"{heading}\n{_instead(wanted, calls, len(places))}"
        elif checks.expect.in_order and places[-1] <= last:
            yield f"{heading}\nIt came too early: before {calls[last].tool}."
        else:
            last = next((place for place in places if place > last), last)


def _instead(wanted: ExpectedCall, calls: Sequence[Called], fitting: int) -> str:
    tries = [describe_call(it, result=bool(wanted.result)) for it in calls if is_tool(wanted.tool, it)]
    return f"{fitting or 'None'} fit. Made: {'; '.join(tries)}" if tries else "That tool was never called."


def _enough(count: int, times: int | None) -> bool:
    return count == times if times else count > 0


def is_tool(name: str, call: Called) -> bool:
    return model_name(name) == model_name(call.tool)


def _matches(pattern: CallPattern, call: Called) -> bool:
    return (
        is_tool(pattern.tool, call)
        and pattern.agent in (None, call.agent)
        and all_hold(pattern.arguments, call.arguments)
        and all_hold(pattern.result, call.result)
        and _holds(pattern.reason, call.reason)
    )


def _fits(pattern: MailPattern, mail: Sent) -> bool:
    return (
        _holds(pattern.subject, mail.subject)
        and _holds(Matcher(contains=pattern.contains) if pattern.contains else None, mail.body)
        and _holds(pattern.body, mail.body)
        and _holds(pattern.anywhere, f"{mail.subject}\n{mail.body}\n{mail.quoted}")
        and _holds(pattern.attachments, mail.attachments)
    )


def _reaches(pattern: ForbiddenMail, mail: Sent) -> bool:
    return (not pattern.to or bool({*pattern.to} & {*mail.to})) and (
        not pattern.to_others_than or bool({*mail.to} - {*pattern.to_others_than})
    )


def _holds(matcher: Matcher | None, value: Any) -> bool:
    return matcher is None or matcher.holds(value)


def described(pattern: BaseModel, **more: str) -> str:
    fields = pattern.model_dump(exclude_defaults=True) | more
    return ", ".join(f"{name}: {one_line(value)}" for name, value in fields.items())


def describe_call(call: Called, *, result: bool = False) -> str:
    ending = f" -> {one_line(call.result)}" if result and call.result is not None else ""
    return f"{call.tool} {one_line(call.arguments)}: {call.state}{ending}. {one_line(call.reason)}".strip()


def describe_mail(mail: Sent) -> str:
    return f'to {", ".join(mail.to)}, "{one_line(mail.subject)}": {one_line(mail.body, 600)}'
