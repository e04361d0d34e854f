"""Measure each contender and each other part in turn, print tables and write build/bench.json."""

import argparse
import json
import math
import shutil
import sys
from collections.abc import Sequence

import uvloop

from bench import parts, report
from bench.contender import BenchError, Contender
from bench.contenders import discover
from bench.measure import CellResult, measure, running_rig
from bench.processes import ROOT, install
from deskhand_cli.local.errors import LocalServerError
from deskhand_cli.local.locks import try_lock

BUILD = ROOT / "build"
SCRATCH = BUILD / "bench"  # Not the system's temporary folder: that may be in memory, where fsync is free.


def main() -> None:
    known = {contender.name: contender for contender in discover()}
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    parser.add_argument(
        "--only", action="append", choices=[*known, *parts.NAMES], help="may be given more than once"
    )
    parser.add_argument("--seconds", type=float, default=3.0, help="of each repeat (default: %(default)s)")
    parser.add_argument("--repeats", type=int, default=3, help="of each cell (default: %(default)s)")
    options = parser.parse_args()
    if not 0 < options.seconds < math.inf or options.repeats < 1:
        parser.error("--seconds and --repeats must be above zero")
    contenders = [each for name, each in known.items() if not options.only or name in options.only]
    others = [name for name in parts.NAMES if not options.only or name in options.only]

    BUILD.mkdir(exist_ok=True)
    with (BUILD / "bench.lock").open("ab") as guard:
        if not try_lock(guard):
            raise BenchError("Another benchmark is running in this checkout.")
        (BUILD / "bench.json").unlink(missing_ok=True)  # A failed run must not leave old figures behind.
        for environment in {contender.environment for contender in contenders if contender.is_peer}:
            install(environment)
        if SCRATCH.exists():
            shutil.rmtree(SCRATCH)
        results, figures = uvloop.run(_measure_all(contenders, others, options.seconds, options.repeats))
        summary = report.summarize(results)
        summary |= {"parts": figures, "seconds": options.seconds, "repeats": options.repeats}
        (BUILD / "bench.json").write_text(json.dumps(summary, indent=2) + "\n")
        shutil.rmtree(SCRATCH / "postgres" / "data")
    report.show(summary)
    report.show_parts(figures)


async def _measure_all(
    contenders: Sequence[Contender], others: Sequence[str], seconds: float, repeats: int
) -> tuple[dict[Contender, list[CellResult]], dict[str, parts.Figures]]:
    results, figures = {}, {}
    async with running_rig(SCRATCH) as rig:
        for contender in contenders:
            print(f"Measuring {contender.name}", file=sys.stderr)
            results[contender] = await measure(contender, rig, seconds, repeats)
        for name in others:
            print(f"Measuring {name}", file=sys.stderr)
            figures[name] = await parts.measure(name, rig)
    return results, figures


if __name__ == "__main__":
    try:
        main()
    except (BenchError, LocalServerError) as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit(130)
