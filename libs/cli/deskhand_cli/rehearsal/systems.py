"""Stand-ins for a scenario's databases and books, and the sign-ins that its connections need."""

import sqlite3
from contextlib import AsyncExitStack, closing
from pathlib import Path
from urllib.parse import quote

import asyncpg

from deskhand.catalog.store import GrantKey
from deskhand.catalog.tenant import Tenant
from deskhand.errors import Invalid
from deskhand.runtime import Runtime
from deskhand.settings import required
from deskhand_cli.rehearsal.canned import TOKEN
from deskhand_cli.rehearsal.cases import Case
from deskhand_gateway.connections.oauth import Tokens
from deskhand_sandbox.vendors.quickbooks import QuickBooks
from deskhand_sandbox.vendors.sql_server import SqlServer

_GRANT = """
INSERT INTO catalog.grants (tenant, connection, subject, identity, sealed, connected_by)
VALUES ($1, $2, $3, $4, $5, '')
"""


async def open_books(stack: AsyncExitStack, case: Case) -> QuickBooks:
    books = QuickBooks()
    books.access_token = TOKEN
    for entity, records in case.world.quickbooks.items():
        for record in records:
            books.add(entity, **record)
    return await stack.enter_async_context(books.serve()) if case.config.connectors.quickbooks else books


async def open_databases(
    stack: AsyncExitStack, runtime: Runtime, folder: Path, tenant: str, case: Case
) -> dict[str, str]:
    """By name, the URL of a new database that holds only what the scenario put there."""
    urls = {}
    for number, (name, database) in enumerate(case.config.databases.items()):
        own_name, statements = f"{tenant}-{number}", case.world.databases.get(name, "")
        try:
            if database.url.get_secret_value().strip().lower().startswith(("sqlserver:", "mssql:")):
                urls[name] = await _sql_server(stack, folder / f"{own_name}.sqlite", statements)
            else:
                urls[name] = await _postgres(runtime, own_name, statements)
        except (asyncpg.PostgresError, sqlite3.Error) as error:
            raise Invalid(f"world.databases.{name}: {error}") from None
    return urls


async def _postgres(runtime: Runtime, name: str, statements: str) -> str:
    """Under a login that is no superuser, so that its SQL reaches no file and no other server."""
    await runtime.database.pool.execute(f"""CREATE ROLE "{name}" LOGIN PASSWORD '{TOKEN}'""")
    await runtime.database.pool.execute(f'CREATE DATABASE "{name}" OWNER "{name}" TEMPLATE template0')
    server = required(runtime.settings.database_url, "database_url").rpartition("@")[2].partition("/")[0]
    url = f"postgresql://{name}:{TOKEN}@{server}/{name}"
    connection = await asyncpg.connect(url, ssl=False)
    try:
        await connection.execute(f"{statements}\n;SELECT")
    finally:
        await connection.close()
    return url


async def _sql_server(stack: AsyncExitStack, file: Path, statements: str) -> str:
    with closing(sqlite3.connect(file)) as database:
        database.executescript(statements)
    server = await stack.enter_async_context(SqlServer(file).serve())
    return f"sqlserver://{server.user}:{quote(server.password, safe='')}@127.0.0.1:{server.port}/scenario"


async def sign_in(runtime: Runtime, tenant: Tenant, case: Case) -> None:
    """An administrator and every sender have connected each OAuth connection."""
    tokens = Tokens(access=TOKEN, refresh=TOKEN).model_dump_json()
    grants = [
        (*key, connection.identity, runtime.keyring.seal(tokens, key.place))
        for name, connection in tenant.config.connections.items()
        if connection.needs_person
        for key in {GrantKey(tenant.name, name, it) for it in ("", *(it.sender for it in case.letters))}
    ]
    if grants:
        async with runtime.catalog.store.changing(tenant.name) as transaction:
            await transaction.executemany(_GRANT, grants)
