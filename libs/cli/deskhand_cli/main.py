"""The `deskhand` command."""

import gc
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from deskhand.errors import DeskhandError
from deskhand_cli import YOUNG_OBJECTS
from deskhand_cli.commands import (
    agents,
    approvals,
    configuration,
    demo,
    mcp,
    own_tools,
    privacy,
    running,
    runs,
    sandbox,
    shadow,
    sign_in,
    tickets,
    tokens,
    tools,
    upkeep,
)
from deskhand_cli.doctor import command as doctor
from deskhand_cli.knowledge import commands as knowledge
from deskhand_cli.local.errors import LocalServerError
from deskhand_cli.output import say
from deskhand_cli.rehearsal import command as rehearsal
from deskhand_cli.starter import commands as starter


class _Commands(TyperGroup):
    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # Typer ends quietly, as `deskhand runs | head` should.
        except (DeskhandError, LocalServerError, OSError) as error:
            say(f"Error: {str(error) or type(error).__name__}", err=True)
            raise typer.Exit(1) from None


# Typer's own tracebacks can show local variables, and so secrets.
app = typer.Typer(cls=_Commands, no_args_is_help=True, pretty_exceptions_enable=False)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        say(f"deskhand {version('deskhand')}")
        raise typer.Exit


@app.callback()
def main(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """AI agents that work Microsoft 365 mailboxes. `deskhand up --demo` shows one at work."""
    gc.set_threshold(YOUNG_OBJECTS)  # Before a command's imports, which make many objects and no garbage.


app.add_typer(starter.app)
app.add_typer(rehearsal.app)
app.add_typer(running.app)
app.add_typer(configuration.app)
app.add_typer(doctor.app)
app.add_typer(mcp.app)
app.add_typer(tools.app)
app.add_typer(tools.tools, name="tools")
app.add_typer(own_tools.connections, name="connections")
app.add_typer(sign_in.app)
app.add_typer(shadow.app)
app.add_typer(runs.app, name="runs")
app.add_typer(agents.app, name="agents")
app.add_typer(agents.sending, name="sending")
app.add_typer(agents.reminders, name="reminders")
app.add_typer(approvals.app, name="approvals")
app.add_typer(tickets.app, name="tickets")
app.add_typer(tools.authorizations, name="authorizations")
app.add_typer(knowledge.app, name="knowledge")
app.add_typer(privacy.app)
app.add_typer(upkeep.audit, name="audit")
app.add_typer(tokens.app, name="tokens")
app.add_typer(upkeep.keys, name="keys")
app.add_typer(upkeep.dead_letters, name="dead-letters")
app.add_typer(demo.app, name="demo")
app.add_typer(sandbox.app, name="sandbox")
