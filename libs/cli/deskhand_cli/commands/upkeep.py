"""The audit log, the keys and dead letters."""

from typing import Annotated, Any

import typer

from deskhand_cli.commands.shared import ListsByDefault, TenantOption
from deskhand_cli.folder import new_key
from deskhand_cli.output import DataOption, JsonOption, say, show

audit = typer.Typer(no_args_is_help=True, help="Check the audit log.")
keys = typer.Typer(no_args_is_help=True, help="Make and rotate the keys that seal secrets.")
dead_letters = typer.Typer(cls=ListsByDefault, help="List and replay events that kept failing.")


@audit.command()
def verify(tenant: TenantOption = None, data: DataOption = None, as_json: JsonOption = False) -> None:
    """Find edited or removed entries, for one tenant or all. Exits with 1 if there are any."""
    from deskhand_cli.installation import Installation, operate
    from deskhand_gateway.audit.verify import verify

    async def job(installation: Installation) -> list[dict[str, Any]]:
        runtime = installation.runtime
        reports = []
        for name in [tenant] if tenant else sorted(await runtime.catalog.every_tenant()):
            report = await verify(runtime.database, await installation.tenant(name))
            fields = {
                field: getattr(report, field) for field in ("entries", "erased", "blocks", "head", "problems")
            }
            reports.append({"tenant": name, "intact": not report.problems, **fields})
        return reports

    reports = operate(data, job)
    show(reports, as_json, ("tenant", "intact", "entries", "erased", "blocks", "head"))
    problems = [f"{report['tenant']}: {problem}" for report in reports for problem in report["problems"]]
    if problems:
        if not as_json:
            say("\n".join(problems))
        raise typer.Exit(1)


@keys.command()
def new() -> None:
    """Print a key for DESKHAND_SECRET_KEYS."""
    say(new_key())


@keys.command()
def rotate(data: DataOption = None, as_json: JsonOption = False) -> None:
    """Seal every secret anew with the first key, so that the others can be dropped."""
    from deskhand_cli.installation import Installation, operate

    async def job(installation: Installation) -> list[str]:
        catalog = installation.runtime.catalog
        tenants = await catalog.every_tenant()
        for tenant in tenants.values():
            await catalog.store.save(tenant)
        return sorted(tenants)

    show({"resealed": operate(data, job)}, as_json)


@dead_letters.command("list")
def list_letters(data: DataOption = None, as_json: JsonOption = False) -> None:
    """List dead letters, the newest first."""
    from deskhand.bus.dead_letters import list_dead_letters
    from deskhand_cli.installation import operate

    letters = operate(data, lambda installation: list_dead_letters(installation.runtime.database))
    show(letters, as_json, ("id", "tenant", "consumer", "topic", "failures", "error"))


@dead_letters.command()
def replay(ids: Annotated[list[str], typer.Argument(metavar="ID...")], data: DataOption = None) -> None:
    """Hand events to their service again. One that fails again stays listed."""
    from deskhand.bus.dead_letters import request_replay
    from deskhand_cli.installation import Installation, operate

    async def job(installation: Installation) -> None:
        for letter in ids:
            await request_replay(installation.runtime.database, letter)
            say(f"{letter} will be replayed.")

    operate(data, job)
