from collections.abc import Iterable

from deskhand.catalog.config.sql import SqlDatabase
from deskhand.catalog.tenant import Tenant
from deskhand.errors import Invalid
from deskhand_gateway.tools.kit import Kit
from deskhand_gateway.tools.sql.postgres import Postgres
from deskhand_gateway.tools.sql.query import SqlQuery
from deskhand_gateway.tools.sql.server import Server, bad_url
from deskhand_gateway.tools.tool import AnyTool


def tools(kit: Kit, tenant: Tenant) -> Iterable[AnyTool]:
    servers = {name: server_of(name, database) for name, database in tenant.config.databases.items()}
    for name, settings in tenant.config.tools.items():
        if definition := settings.sql:
            if definition.database not in servers:
                raise Invalid(f"tools.{name}.sql.database: there is no database {definition.database}.")
            yield SqlQuery(name, definition, servers[definition.database])


def server_of(name: str, database: SqlDatabase) -> Server:
    scheme = database.url.get_secret_value().strip().partition("://")[0].lower()
    if scheme in ("postgresql", "postgres"):
        return Postgres(name, database)
    if scheme in ("sqlserver", "mssql"):
        from deskhand_gateway.tools.sql.sql_server import SqlServer

        return SqlServer(name, database)
    raise bad_url(name)
