"""Plays scenarios one after another, and reports on them."""

import logging
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from deskhand.telemetry import log_to
from deskhand_cli.output import say, show
from deskhand_cli.rehearsal import report
from deskhand_cli.rehearsal.cases import Case
from deskhand_cli.rehearsal.play import Attempt, play
from deskhand_cli.rehearsal.report import Result
from deskhand_cli.rehearsal.stage import open_stage

_STAND_IN_SECONDS, _MODEL_SECONDS = 60, 600


@dataclass(frozen=True)
class Options:
    # Unset for the stand-in.
    model: str | None
    repeat: int
    needed: int
    seconds: float | None
    junit: Path | None
    log: Path | None
    as_json: bool
    verbose: bool


async def run_suite(cases: Sequence[Case], options: Options) -> int:
    """Returns the exit code."""
    began, model = time.monotonic(), options.model
    seconds = options.seconds or (_MODEL_SECONDS if model else _STAND_IN_SECONDS)
    log_to(logging.FileHandler(options.log, "w", "utf-8") if options.log else logging.NullHandler())
    results: list[Result] = []

    def tell(text: str) -> None:
        if not options.as_json:
            say(text)

    tell(f"Model: {model}" if model else report.STAND_IN)
    async with open_stage(stand_in=not model) as stage:
        for case in cases:
            if not results or results[-1].case.file != case.file:
                tell(f"\n{case.file}")
            attempts: list[Attempt] = []
            while len(attempts) < options.repeat and not (attempts and attempts[-1].error):
                attempts.append(await play(stage, case, seconds))
            results.append(Result(case, attempts, options.needed, model))
            tell(report.as_text(results[-1], verbose=options.verbose))

    totals = report.totals(results)
    counts = f"{totals['passed']} passed, {totals['failed']} failed"
    counts += f", {totals['error']} could not run" if totals["error"] else ""
    on = model or "the stand-in model, which does not test instructions"
    tell(f"\n{counts} in {time.monotonic() - began:.0f} s, on {on}.")
    if options.as_json:
        show(report.as_json(results, model), as_json=True)
    if options.junit:
        options.junit.write_bytes(report.as_junit(results, model))
    return 2 if totals["error"] else 1 if totals["failed"] else 0
