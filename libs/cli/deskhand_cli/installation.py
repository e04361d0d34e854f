"""How operator commands reach the database: by the settings, or through a data folder."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import uvloop

from deskhand.bus.memory import MemoryBus
from deskhand.catalog.config import Config
from deskhand.catalog.tenant import Tenant
from deskhand.catalog.tokens import Token, hash_secret
from deskhand.errors import Invalid, NotFound
from deskhand.runtime import Runtime, open_runtime
from deskhand.settings import Settings
from deskhand_cli.client import choose_tenant
from deskhand_cli.folder import LOCAL_TOKEN, DataFolder
from deskhand_cli.local.postgres import local_postgres
from deskhand_cli.process import load_settings

if TYPE_CHECKING:
    from deskhand_gateway.workshop.ownership import ConsoleEdits

_T = TypeVar("_T")


@dataclass(frozen=True)
class Installation:
    runtime: Runtime
    # Unset for a cluster.
    folder: DataFolder | None

    async def tenant(self, wanted: str | None) -> Tenant:
        catalog = self.runtime.catalog
        return await catalog.tenant(choose_tenant([*await catalog.tenants(), *catalog.unloadable], wanted))

    async def apply(self, config: Config, edits: "ConsoleEdits" = "refuse") -> Tenant:
        from deskhand_gateway.setup import apply

        tenant = await apply(self.runtime, config, edits)
        if self.folder:
            await kept_token(self.runtime, self.folder, local_token(config.tenant))
        return tenant


async def kept_token(runtime: Runtime, folder: DataFolder, token: Token) -> str:
    """A token whose secret the folder keeps. Whoever can read that has the database too."""
    secret = folder.tokens().get(token.tenant, {}).get(token.name, "")
    if hash_secret(secret) not in (await runtime.catalog.tenant(token.tenant)).tokens:
        with suppress(NotFound):
            await runtime.catalog.store.revoke_token(token.tenant, token.name)
        secret = await runtime.catalog.store.create_token(token)
        folder.keep_token(token.tenant, token.name, secret)
    return secret


def local_token(tenant: str) -> Token:
    """It cannot approve, since an approval needs a person's name."""
    return Token(tenant=tenant, name=LOCAL_TOKEN, scopes=("admin",))


def operate(data: Path | None, job: Callable[[Installation], Awaitable[_T]]) -> _T:
    async def run() -> _T:
        async with locate(data) as (settings, folder), open_runtime(settings, MemoryBus()) as runtime:
            return await job(Installation(runtime, folder))

    return uvloop.run(run())


@asynccontextmanager
async def locate(data: Path | None) -> AsyncIterator[tuple[Settings, DataFolder | None]]:
    """A named data folder comes first, then DESKHAND_DATABASE_URL, then the default folder."""
    settings, folder = load_settings(), DataFolder(data)
    if settings.database_url and not data:
        yield settings, None
        return
    if not folder.has_database:
        raise Invalid(
            f"There is no database in {folder.path}. Set DESKHAND_DATABASE_URL, "
            "or name the folder of `deskhand up` with --data."
        )
    keys = settings.secret_keys or folder.keys()
    if running := folder.running():
        yield load_settings(secret_keys=keys, **running["settings"]), folder
    else:
        async with local_postgres(folder.postgres) as url:
            yield load_settings(secret_keys=keys, database_url=url), folder
