from pathlib import Path
from typing import Annotated

import typer

from deskhand.errors import DeskhandError, Invalid
from deskhand_cli.local.errors import LocalServerError
from deskhand_cli.output import JsonOption, say

app = typer.Typer()


@app.command()
def test(
    paths: Annotated[
        list[Path], typer.Argument(metavar="PATH...", help="Scenario files, or folders with *.test.yaml.")
    ],
    config: Annotated[Path | None, typer.Option(metavar="FILE", help="Test this configuration.")] = None,
    only: Annotated[
        list[str] | None,
        typer.Option("--only", "-k", metavar="TEXT", help="Only scenarios whose name has this. Repeatable."),
    ] = None,
    repeat: Annotated[int, typer.Option(min=1, max=1000, metavar="N", help="Play each so often.")] = 1,
    need: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="So many repeats must pass.", show_default="all")
    ] = None,
    stand_in: Annotated[bool, typer.Option("--stand-in", help="Ignore DESKHAND_MODEL.")] = False,
    timeout: Annotated[
        float | None,
        typer.Option(
            min=0.1, metavar="SECONDS", help="For one scenario.", show_default="60; 600 with a model"
        ),
    ] = None,
    junit: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write JUnit XML.")] = None,
    log: Annotated[Path | None, typer.Option(metavar="FILE", help="Keep the services' log.")] = None,
    verbose: Annotated[
        bool, typer.Option("--verbose", "-v", help="Show what passing ones did, too.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Play scenarios against the sandbox. Exits with 1 if one fails, and with 2 if one cannot run."""
    from deskhand_cli.rehearsal.cases import load_cases

    try:
        if need and need > repeat:
            raise Invalid("--need cannot be more than --repeat.")
        for output in filter(None, (junit, log)):
            _clear(output)
        cases = load_cases(paths, config)
        if only:
            words = [it.strip().casefold() for it in only]
            cases = [it for it in cases if any(word in it.scenario.name.casefold() for word in words)]
        if not cases:
            raise Invalid("No scenario's name has what --only asks for.")

        import uvloop

        from deskhand_cli.rehearsal.stage import real_model
        from deskhand_cli.rehearsal.suite import Options, run_suite

        model = None if stand_in else real_model()
        options = Options(model, repeat, need or repeat, timeout, junit, log, as_json, verbose)
        code = uvloop.run(run_suite(cases, options))
    except BrokenPipeError:
        raise
    except (DeskhandError, LocalServerError, OSError) as error:
        say(f"Error: {error}", err=True)
        code = 2
    raise typer.Exit(code)


def _clear(output: Path) -> None:
    """An earlier run's report must not pass for this one's."""
    if output.suffix.lower() in (".yaml", ".yml", ".eml"):
        raise Invalid(f"{output} would be overwritten. --junit and --log take the name of a file to write.")
    output.parent.mkdir(parents=True, exist_ok=True)
    output.write_bytes(b"")
