"""The user's configuration, with stand-ins in place of every server and secret that it names."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from deskhand.catalog.config import Config
from deskhand.catalog.config.connections import origin
from deskhand.catalog.config.own_tools import RemoteTool
from deskhand.catalog.secrets import split_secrets, with_secrets
from deskhand.errors import Invalid
from deskhand_cli.config_file import each_text
from deskhand_cli.rehearsal.canned import TOKEN, Canned
from deskhand_cli.rehearsal.world import World
from deskhand_gateway.connections.link import joined
from deskhand_gateway.tools.http import templates
from deskhand_gateway.tools.plugins.family import installed
from deskhand_sandbox.vendors.quickbooks import QuickBooks

Json = dict[str, Any]


@dataclass(frozen=True)
class StandIns:
    sandbox_url: str
    # The section of that name.
    microsoft: Json
    # Audience entries for groups that are named by id, which the sandbox names by address.
    groups: Mapping[str, str]
    canned: Canned
    quickbooks: QuickBooks
    # URLs by name.
    databases: Mapping[str, str]


def redirected(config: Config, tenant: str, world: World, to: StandIns) -> Config:
    config = _without_types(config)
    document, secrets = split_secrets(config)
    document = each_text(_as_lists(document), lambda text, _: to.groups.get(text, text))
    document |= {"tenant": tenant, "microsoft": to.microsoft, "mcp_servers": {}}
    tools = document.setdefault("tools", {})
    secrets = dict.fromkeys(secrets, TOKEN)

    for agent in document.get("agents", {}).values():
        agent.pop("schedules", None)
        if agent.get("mode") == "shadow":  # Nothing here is real, and a shadow's calls never really succeed.
            del agent["mode"]
    if teams := document.get("people", {}).get("teams"):
        teams["service_url"] = f"{to.sandbox_url}/teams"
    for account in document.get("connectors", {}).get("linkedin", {}).values():
        account.pop("image_sources", None)
    for name, url in to.databases.items():
        document["databases"][name] |= {"encrypt": False, "ca_file": None}
        secrets[f"/databases/{name}/url"] = url
    for plugin in installed():
        if plugin.name not in world.python_tools and plugin.connection in (None, *config.connections):
            tools.setdefault(plugin.name, {})["active"] = False

    _redirect_connections(document, to)
    requests = {name: it["http"] for name, it in tools.items() if "http" in it}
    for imported in document.get("imports", {}).values():
        requests |= imported["tools"]
    for name, request in requests.items():
        _redirect_request(name, request, config, to.canned)
    for name, request in _for_mcp_tools(config, world, to.canned).items():
        tools.setdefault(name, {})["http"] = request
    if unknown := world.answers.keys() - to.canned.names:
        raise Invalid(f"world.answers: {min(unknown)} is no HTTP tool, MCP tool or connection.")
    return with_secrets(document, secrets)


def _as_lists(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _as_lists(item) for key, item in value.items()}
    return [_as_lists(item) for item in value] if isinstance(value, list | tuple) else value


def _without_types(config: Config) -> Config:
    """A type's address is known only once it is filled in."""
    tools = dict(config.tools)
    for name, settings in config.tools.items():
        if settings.type and (request := (filled := templates.instance(config, name, settings)).http):
            if filled.input_schema is not None:
                request = request.model_copy(update={"parameters": {}})
            plain: Json = {"http": request, "type": None, "additional_info": {}, "secret_key": None}
            tools[name] = filled.model_copy(update=plain)
    return config.model_copy(update={"tools": tools, "tool_types": {}})


def _redirect_connections(document: Json, to: StandIns) -> None:
    books = document.get("connectors", {}).get("quickbooks", {})
    for name, connection in document.get("connections", {}).items():
        url = to.quickbooks.url if name in books else to.canned.for_connection(name)
        connection |= {"url": url, "other_servers": [to.canned.url], "allow_private_address": True}
        connection.pop("redirect_hosts", None)
        if oauth := connection.get("oauth"):
            oauth |= {it: f"{to.canned.url}/token" for it in ("token_url", "authorize_url") if it in oauth}
        if name in books:
            books[name]["realm_id"] = to.quickbooks.realm
            if not oauth:
                connection |= {"api_key": {"value": TOKEN}, "basic": None}


def _redirect_request(name: str, request: Json, config: Config, canned: Canned) -> None:
    url = request["url"]
    if connection := config.connections.get(request.get("connection", "")):
        url = joined(connection.url, url) if url.startswith("/") else url
        if origin(url) not in connection.servers:
            raise Invalid(f"tools.{name}: its url is on none of the servers of its connection.")
    elif "connection" not in request:
        request["allow_private_address"] = True
    request["url"] = canned.for_tool(name, url)


def _for_mcp_tools(config: Config, world: World, canned: Canned) -> Json:
    """HTTP tools under the same terms. Only the server knows what they take, unless the scenario says."""
    named = {
        *config.tools,
        *world.mcp_tools,
        *(it for agent in config.agents.values() for it in agent.offered),
    }
    requests = {}
    for prefix, server in config.mcp_servers.items():
        unlisted = (it.removeprefix(f"{prefix}.") for it in named if it.startswith(f"{prefix}."))
        offered = dict.fromkeys(unlisted, RemoteTool()) if server.tools is None else server.tools
        for remote, terms in offered.items():
            said, pinned = world.mcp_tools.get(name := f"{prefix}.{remote}"), terms.pinned_to_requester
            anything = {
                "type": "object",
                "properties": {it: {"type": "string"} for it in pinned},
                "required": list(pinned),
                "additionalProperties": True,
            }
            requests[name] = terms.model_dump() | {
                "connection": server.connection,
                "url": canned.for_tool(name, ""),
                "description": said.description if said else f"The tool {remote} of {prefix}.",
                "parameters": (said and said.input_schema) or anything,
            }
    if unknown := world.mcp_tools.keys() - requests.keys():
        raise Invalid(f"world.mcp_tools: no MCP server has {min(unknown)}.")
    return requests
