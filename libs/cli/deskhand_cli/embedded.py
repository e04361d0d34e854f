"""The embedded shape: every service in this process, on a PostgreSQL of its own."""

import logging
import shlex
import shutil
import sys
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path
from typing import Any

from deskhand.bus.memory import MemoryBus
from deskhand.catalog.config import Config
from deskhand.db import open_database
from deskhand.db.migrate import migrate
from deskhand.errors import Conflict
from deskhand.settings import required
from deskhand.telemetry import exporting, log_to
from deskhand_cli.folder import DataFolder
from deskhand_cli.host import SERVICES, Hosted, host
from deskhand_cli.installation import Installation, kept_token, local_token
from deskhand_cli.local.postgres import local_postgres
from deskhand_cli.output import say
from deskhand_cli.process import load_settings
from deskhand_gateway.workshop.ownership import overruled


@asynccontextmanager
async def up(folder: DataFolder, port: int | None, config: Config | None) -> AsyncIterator[None]:
    if folder.sandbox.exists():
        raise Conflict(f"{folder.path} holds the demo. Add --demo, or name another folder with --data.")
    log_to(logging.StreamHandler())
    async with own_database(folder) as database, all_services(database | ports(port)) as hosted:
        tenants = await hosted.runtime.catalog.tenants()
        for name in tenants:
            await kept_token(hosted.runtime, folder, local_token(name))
        # A restart with the same file must not depend on Microsoft being reachable.
        if config and config not in [tenant.config for tenant in tenants.values()]:
            # An edit in the console must not keep it from starting.
            for warning in overruled(await Installation(hosted.runtime, folder).apply(config, "keep")):
                say(f"Warning: {warning}")
        with announced(folder, hosted):
            say(f"Deskhand is ready. REST: {hosted.url}/api/v1  gRPC: {hosted.grpc_address}")
            if not (tenants or config):
                say(f"It has no tenant yet. Add one with: {command_line(folder, 'apply FILE')}")
            yield


def ports(port: int | None) -> dict[str, Any]:
    """Settings for --port, where 0 frees the gRPC port as well."""
    return {} if port is None else {"http_port": port} | ({} if port else {"grpc_port": 0})


@asynccontextmanager
async def own_database(folder: DataFolder) -> AsyncIterator[dict[str, Any]]:
    """Claims the folder, and yields the settings that open its database."""
    settings, first_start = load_settings(), not folder.has_database
    if settings.database_url or settings.kafka_bootstrap:
        say("`up` has its own database and bus. Yours are for `deskhand serve`.", err=True)
    if first_start:
        say(f"Setting up {folder.path}. This may download PostgreSQL and an embedding model.", err=True)
    async with local_postgres(folder.postgres) as url:
        async with open_database(url) as database:
            await migrate(database)
            # A new key in place of a lost one would only hide the loss.
            if not (settings.secret_keys or await database.pool.fetchval("SELECT true FROM catalog.tenants")):
                folder.create_keys()
        yield {"database_url": url, "secret_keys": settings.secret_keys or folder.keys(), "data": folder.path}


@asynccontextmanager
async def all_services(
    overrides: dict[str, Any], *, own_url_is_public: bool = False
) -> AsyncIterator[Hosted]:
    if load_settings().private_hosts is None:  # Here a tenant's admin is the operator.
        overrides = {"private_hosts": "*"} | overrides
    settings = load_settings(
        **overrides, gateway_address=None, knowledge_address=None, orchestrator_address=None
    )
    with exporting("deskhand"):
        async with host(settings, SERVICES, MemoryBus(), own_url_is_public=own_url_is_public) as hosted:
            yield hosted


@contextmanager
def announced(folder: DataFolder, hosted: Hosted) -> Iterator[None]:
    """Lets the other commands find this process."""
    settings = hosted.runtime.settings
    for_doctor = {"model", "model_url", "model_api", "model_tool_calls", "qdrant_url"}
    shared = settings.model_dump(include={"graph_url", "login_url", "public_url", "http_port", *for_doctor})
    shared["database_url"] = required(settings.database_url, "database_url")
    with folder.announcing({"api_url": hosted.url, "settings": shared}):
        yield


def command_line(folder: DataFolder, words: str) -> str:
    """A command for this folder, as it can be pasted into another terminal."""
    script = Path(sys.argv[0]).absolute()
    program = "deskhand" if shutil.which("deskhand") == str(script) else shlex.quote(_short(script))
    data = "" if folder.path == Path(".deskhand").resolve() else f" --data {shlex.quote(_short(folder.path))}"
    return f"{program} {words}{data}"


def _short(path: Path) -> str:
    return str(path.relative_to(Path.cwd()) if path.parent.parent.is_relative_to(Path.cwd()) else path)
