"""The gateway's network is the operator's. An edit or an import opens only the hosts that they list."""

from collections.abc import Iterator
from typing import NamedTuple

from yarl import URL

from deskhand.catalog.config import Config
from deskhand.catalog.config.own_tools import HttpTool
from deskhand.errors import Invalid
from deskhand.hosts import Hosts
from deskhand.settings import Settings
from deskhand_gateway.connections.guard import is_public
from deskhand_gateway.tools.http import templates
from deskhand_gateway.tools.sql.family import server_of

_PRIVATE = "allow_private_address needs"
# A database's driver resolves the name itself, and SQL Server may send it on to any other host.
_DATABASE = "a database needs"


class _Opening(NamedTuple):
    host: str
    port: int | None
    # How much of that server is open.
    extent: tuple[str, ...]
    need: str = _PRIVATE


def check(settings: Settings, stored: Config, given: Config) -> None:
    """What is open already may stay, since a file or the list allowed it. Raises Invalid."""
    hosts, known = Hosts(settings.private_hosts or ""), {it for _, it in _openings(stored)}
    for where, it in _openings(given):
        if it not in known and not hosts.has(it.host, it.port):
            raise Invalid(
                f"{where}: {it.need} the operator's consent. They can add {it.host} to "
                "DESKHAND_PRIVATE_HOSTS on the gateway, or set this up with `deskhand apply`."
            )


def is_listed_and_private(settings: Settings, url: str) -> bool:
    """Whether it is private on its face, so that whoever typed it meant that."""
    host = (address := URL(url)).raw_host or ""
    try:
        private = host == "localhost" or not is_public(host)
    except ValueError:
        return False
    return private and Hosts(settings.private_hosts or "").has(host, address.port)


def _openings(config: Config) -> Iterator[tuple[str, _Opening]]:
    for name, connection in config.connections.items():
        if connection.allow_private_address:
            yield from ((f"connections.{name}", _at(server)) for server in sorted(connection.servers))
            if oauth := connection.oauth:
                yield f"connections.{name}", _at(oauth.token_url, "token", oauth.token_url)
    for where, request in _requests(config):
        if request and request.allow_private_address:
            yield where, _at(request.url, request.method, request.url)
    for name, database in config.databases.items():
        server = server_of(name, database)
        login = (server.dialect, server.user, server.catalog)
        yield f"databases.{name}", _Opening(server.host or "", server.port, login, _DATABASE)


def _requests(config: Config) -> Iterator[tuple[str, HttpTool | None]]:
    for name, tool in config.tools.items():
        yield f"tools.{name}", (templates.instance(config, name, tool) if tool.type else tool).http
    for name, imported in config.imports.items():
        yield from ((f"imports.{name}", it) for it in imported.tools.values())


def _at(url: str, *extent: str) -> _Opening:
    address = URL(url)
    return _Opening(address.raw_host or "", address.port, extent)
