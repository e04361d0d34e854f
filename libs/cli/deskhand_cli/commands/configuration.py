from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from deskhand.errors import Unavailable
from deskhand_cli.commands.shared import TenantOption
from deskhand_cli.output import DataOption, JsonOption, say, show

if TYPE_CHECKING:
    from deskhand.catalog.config import Config
    from deskhand_cli.installation import Installation
    from deskhand_gateway.workshop.ownership import ConsoleEdits

app = typer.Typer()


@app.command()
def apply(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="YAML, in which ${NAME} is a variable.")],
    console_edits: Annotated[
        Literal["refuse", "keep", "overwrite"],
        typer.Option(help="What to do where the file differs from an object that the console has changed."),
    ] = "refuse",
    plan: Annotated[
        bool, typer.Option("--plan", help="Apply nothing. Show the diff, and replay recent calls under it.")
    ] = False,
    days: Annotated[
        float, typer.Option(min=0, max=3650, metavar="N", help="With --plan: how far back to replay.")
    ] = 7,
    calls: Annotated[
        int, typer.Option(min=0, max=10_000, metavar="N", help="With --plan: replay at most this many.")
    ] = 200,
    data: DataOption = None,
    as_json: JsonOption = False,
) -> None:
    """Check a tenant's configuration, verify its grants with Microsoft, and put it in force."""
    from deskhand.catalog.applications import APPLICATIONS
    from deskhand.graph.consent import authorize_url
    from deskhand_cli.config_file import read_config
    from deskhand_cli.installation import Installation, operate
    from deskhand_gateway.people.approvers import unattended
    from deskhand_gateway.workshop.ownership import overruled

    config = read_config(file)
    if plan:
        return _plan(config, console_edits, days, calls, data, as_json)
    warnings: list[str] = []

    async def job(installation: Installation) -> list[dict[str, str]]:
        _require_microsoft(installation)
        tenant = await installation.apply(config, console_edits)
        warnings.extend(overruled(tenant))
        warnings.extend(unattended(tenant))
        return [
            {
                "application": name,
                **tenant.authorization(name).model_dump(include={"state", "detail"}),
                "authorize_url": authorize_url(installation.runtime.settings, tenant, name),
            }
            for name in APPLICATIONS
            if tenant.registration(name)
        ]

    grants = operate(data, job)
    if as_json:
        return show({"tenant": config.tenant, "authorizations": grants, "warnings": warnings}, as_json)
    say(f"Applied tenant {config.tenant}.")
    for grant in grants:
        say(f"{grant['application']}: {grant['state']}. {grant['detail']}".strip())
        if grant["state"] == "missing":
            say(f"  Authorize it at {grant['authorize_url']}")
    for warning in warnings:
        say(f"Warning: {warning}")


def _plan(
    config: "Config", edits: "ConsoleEdits", days: float, calls: int, data: Path | None, as_json: bool
) -> None:
    from deskhand_cli.apply_plan import lines
    from deskhand_cli.installation import operate
    from deskhand_gateway.rehearsal.plan import ApplyPlan, plan_of

    async def job(installation: "Installation") -> ApplyPlan:
        _require_microsoft(installation)
        since = datetime.now(UTC) - timedelta(days=days)
        return await plan_of(installation.runtime, config, edits, since, calls)

    plan = operate(data, job)
    if as_json:
        show(plan.model_dump(mode="json"), as_json)
    else:
        say("\n".join(lines(plan)))


def _require_microsoft(installation: "Installation") -> None:
    folder = installation.folder
    if folder and folder.sandbox.exists() and not folder.running():
        raise Unavailable("The demo's Microsoft 365 runs only with it. Start `deskhand up --demo` first.")


@app.command()
def export(tenant: TenantOption = None, data: DataOption = None, as_json: JsonOption = False) -> None:
    """Print a tenant's configuration without its secrets. It can be applied again."""
    from deskhand_cli.config_file import exported, to_yaml
    from deskhand_cli.installation import operate

    document = exported(operate(data, lambda installation: installation.tenant(tenant)).config)
    if as_json:
        show(document, as_json)
    else:
        say(to_yaml(document).removesuffix("\n"))
