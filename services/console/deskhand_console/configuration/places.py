"""Where an object's pages are."""

from urllib.parse import quote

from deskhand.catalog.objects import Key
from deskhand_console.configuration.guides import ABOUT

# The sidebar's entry, for kinds that have pages beyond their form.
_HOMES = {"agents": "/agents"} | dict.fromkeys(
    ("tools", "prompts", "client_tools", "flows", "mcp_servers"), "/tools"
)


def home(kind: str) -> tuple[str, str]:
    """The title and path of the list that it is found in."""
    path = _HOMES.get(kind)
    return (path[1:].capitalize(), path) if path else (ABOUT[kind].title, f"/configuration/{kind}")


def form_of(key: Key) -> str:
    return f"/configuration/{key.kind}/{quote(key.name, safe='@:')}"


def page_of(key: Key) -> str:
    if key.kind == "mcp_servers":
        return f"/tools?source=mcp&q={key.name}."
    return f"{_HOMES[key.kind]}/{quote(key.name, safe=':')}" if key.kind in _HOMES else home(key.kind)[1]
