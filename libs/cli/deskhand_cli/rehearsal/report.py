"""Results for a terminal, as JSON and as JUnit XML."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from textwrap import indent
from typing import Any, Literal
from xml.etree.ElementTree import Element, SubElement, tostring

from deskhand_cli.output import inert
from deskhand_cli.rehearsal.cases import Case
from deskhand_cli.rehearsal.judge import describe_call, describe_mail
from deskhand_cli.rehearsal.play import Attempt, untried

Verdict = Literal["passed", "failed", "error"]
STAND_IN = """\
The model is a stand-in that follows each scenario's script. That tests tools, policy and wiring.
It does NOT test the instructions: for that, set DESKHAND_MODEL."""


@dataclass(frozen=True)
class Result:
    case: Case
    attempts: Sequence[Attempt]
    # How many attempts must pass.
    needed: int
    # Unset for the stand-in.
    model: str | None

    @property
    def passes(self) -> int:
        return sum(it.passed for it in self.attempts)

    @property
    def verdict(self) -> Verdict:
        if any(it.error for it in self.attempts):
            return "error"
        return "passed" if self.passes >= self.needed else "failed"

    @property
    def seconds(self) -> float:
        return round(sum(it.seconds for it in self.attempts), 2)

    @property
    def caveats(self) -> list[str]:
        scenario = self.case.scenario
        if self.model:
            return []
        said = [
            f"Not tested: the script never tries {tool}, which is forbidden."
            for tool in untried(scenario, self.attempts)
        ]
        if any(step.script is None for step in scenario.all_steps):
            said.append("Without a script, the stand-in only searches, quotes and replies.")
        return said

    def details(self, *, everything: bool = False) -> Iterator[str]:
        for number, attempt in enumerate(self.attempts, 1):
            if attempt.passed and not everything:
                continue
            if len(self.attempts) > 1:
                yield f"Attempt {number}:"
            yield from (indent(it, "  ")[2:] for it in (attempt.error, *attempt.failures) if it)
            record = attempt.record
            if record.calls or record.sent:
                yield "What happened:"
            yield from (f"  {n}. {describe_call(it, result=True)}" for n, it in enumerate(record.calls, 1))
            yield from (f"  Sent {describe_mail(it)}" for it in record.sent)


def as_text(result: Result, *, verbose: bool) -> str:
    count = f"{result.passes} of {len(result.attempts)}, " if len(result.attempts) > 1 else ""
    heading = f"{result.verdict.upper():<7}{result.case.scenario.name} ({count}{result.seconds:.1f} s)"
    details = result.details(everything=verbose) if verbose or result.verdict != "passed" else ()
    return "\n".join([f"  {heading}", *(indent(it, " " * 9) for it in (*details, *result.caveats))])


def totals(results: Sequence[Result]) -> dict[str, int]:
    verdicts = [it.verdict for it in results]
    return {
        "passed": verdicts.count("passed"),
        "failed": verdicts.count("failed"),
        "error": verdicts.count("error"),
    }


def as_json(results: Sequence[Result], model: str | None) -> dict[str, Any]:
    scenarios = [
        {
            "file": str(it.case.file),
            "name": it.case.scenario.name,
            "verdict": it.verdict,
            "passes": it.passes,
            "seconds": it.seconds,
            "caveats": it.caveats,
            "attempts": [
                {
                    "failures": attempt.failures,
                    "error": attempt.error,
                    "calls": list(map(asdict, attempt.record.calls)),
                    "sent": list(map(asdict, attempt.record.sent)),
                }
                for attempt in it.attempts
            ],
        }
        for it in results
    ]
    return {
        "model": model or "stand-in",
        "tests_instructions": bool(model),
        **totals(results),
        "scenarios": scenarios,
    }


def as_junit(results: Sequence[Result], model: str | None) -> bytes:
    root = Element("testsuites", _counts(results), name="deskhand")
    for file in dict.fromkeys(it.case.file for it in results):
        own, name = [it for it in results if it.case.file == file], _for_xml(file.as_posix())
        suite = SubElement(root, "testsuite", _counts(own), name=name)
        SubElement(
            SubElement(suite, "properties"), "property", name="model", value=_for_xml(model or "stand-in")
        )
        for result in own:
            named = {"name": _for_xml(result.case.scenario.name), "classname": name, "file": name}
            case = SubElement(suite, "testcase", named, time=str(result.seconds))
            if result.verdict != "passed":
                first = next(text for it in result.attempts for text in (it.error, *it.failures) if text)
                kind = "failure" if result.verdict == "failed" else "error"
                fault = SubElement(case, kind, message=_for_xml(first.partition("\n")[0]))
                fault.text = _for_xml("\n".join(result.details()))
            if not model:
                SubElement(case, "system-out").text = _for_xml("\n".join([STAND_IN, *result.caveats]))
    return bytes(tostring(root, "utf-8", xml_declaration=True))


def _counts(results: Sequence[Result]) -> dict[str, str]:
    counted, seconds = totals(results), round(sum(it.seconds for it in results), 2)
    numbers = {
        "tests": len(results),
        "failures": counted["failed"],
        "errors": counted["error"],
        "time": seconds,
    }
    return {name: str(number) for name, number in numbers.items()}


def _for_xml(text: str) -> str:
    """XML cannot hold control characters, even escaped."""
    return inert(text).replace("\ufffe", "").replace("\uffff", "")
