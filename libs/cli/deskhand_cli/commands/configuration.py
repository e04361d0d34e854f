from pathlib import Path
from typing import Annotated, Literal

import typer

from deskhand.errors import Unavailable
from deskhand_cli.commands.shared import TenantOption
from deskhand_cli.output import DataOption, JsonOption, say, show

app = typer.Typer()


@app.command()
def apply(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="YAML, in which ${NAME} is a variable.")],
    console_edits: Annotated[
        Literal["refuse", "keep", "overwrite"],
        typer.Option(help="What to do where the file differs from an object that the console has changed."),
    ] = "refuse",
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
    warnings: list[str] = []

    async def job(installation: Installation) -> list[dict[str, str]]:
        folder = installation.folder
        if folder and folder.sandbox.exists() and not folder.running():
            raise Unavailable("The demo's Microsoft 365 runs only with it. Start `deskhand up --demo` first.")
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
