"""Searching a tenant's tools, a page at a time."""

from deskhand.catalog.config import Config
from deskhand.catalog.tenant import Tenant
from deskhand.errors import Invalid, NotFound
from deskhand.v1 import configuration_pb2 as pb
from deskhand_gateway.policy.badges import badges_of
from deskhand_gateway.policy.case import NO_SETTINGS
from deskhand_gateway.rpc import listing
from deskhand_gateway.tools.spelling import no_such_tool
from deskhand_gateway.tools.tool import AnyTool
from deskhand_gateway.tools.toolbox import Toolbox

# The caller's permissions. None for an admin, who sees every tool.
Held = frozenset[str] | None

_BUILT_IN = ("built-in", "")
# The sections in which each object is one tool.
_SOURCES = {"prompts": "prompt", "client_tools": "client", "flows": "flow"}
_PAGE, _LARGEST_PAGE = 50, 200


def named(toolbox: Toolbox, tenant: Tenant, name: str, permissions: Held = None) -> AnyTool:
    tool, seen = toolbox.find(tenant, name := name[:200]), _seen(toolbox, tenant, permissions)
    if tool and tool in seen:
        return tool
    raise NotFound(f"There is {no_such_tool(name, (it.name for it in seen))}")


def _seen(toolbox: Toolbox, tenant: Tenant, permissions: Held) -> list[AnyTool]:
    tools = toolbox.of(tenant).values()
    return [it for it in tools if permissions is None or listing.visible(tenant, it, permissions)]


def find(
    toolbox: Toolbox, tenant: Tenant, asked: pb.FindToolsRequest, permissions: Held
) -> pb.FindToolsResponse:
    config, words = tenant.config, asked.search.casefold().split()
    if not (agent := config.agents.get(asked.agent)) and asked.agent:
        raise NotFound(f"There is no agent {asked.agent[:100]}.")
    if asked.cursor[:2] not in ("", "0:", "1:", "2:"):
        raise Invalid("cursor: give the `next` of an earlier page.")
    tools = (
        [named(toolbox, tenant, asked.name, permissions)]
        if asked.name
        else _seen(toolbox, tenant, permissions)
    )
    sources = _sources(tenant)
    found = {
        _place(tenant, tool): tool
        for tool in tools
        if asked.source in ("", sources.get(tool.name, _BUILT_IN)[0])
        and (not agent or listing.assigned(agent, tool))
        and _mentions(config, tool, words)
    }
    rest, limit = sorted(it for it in found if it > asked.cursor), min(asked.limit or _PAGE, _LARGEST_PAGE)
    answer = pb.FindToolsResponse(total=len(found), next=rest[limit - 1] if len(rest) > limit else "")
    for tool in (found[it] for it in rest[:limit]):
        source, defined_by = sources.get(tool.name, _BUILT_IN)
        shown = listing.listed(toolbox.kit.runtime, tenant, tool, admin=permissions is None)
        answer.tools.add(tool=shown, source=source, defined_by=defined_by, connection=tool.connection or "")
    return answer


def _place(tenant: Tenant, tool: AnyTool) -> str:
    """Its place in the order, which also serves as the cursor."""
    active = tenant.config.tools.get(tool.name, NO_SETTINGS).active
    return f"{2 if not active else 1 if badges_of(tenant, tool) else 0}:{tool.name}"


def _mentions(config: Config, tool: AnyTool, words: list[str]) -> bool:
    settings = config.tools.get(tool.name, NO_SETTINGS)
    text = f"{tool.name} {settings.display_name} {settings.description or tool.description}".casefold()
    return all(word in text for word in words)


def _sources(tenant: Tenant) -> dict[str, tuple[str, str]]:
    """For each tool that the configuration defines: what sort it is, and the object that does."""
    config, found = tenant.config, {}
    for name, settings in config.tools.items():
        if settings.sql or settings.http or settings.type:
            found[name] = ("sql" if settings.sql else "http", f"tools.{name}")
    for section, source in _SOURCES.items():
        found |= {name: (source, f"{section}.{name}") for name in getattr(config, section)}
    for source, imported in config.imports.items():
        found |= dict.fromkeys(imported.tools, ("openapi", f"imports.{source}"))
    for server, accepted in tenant.mcp_tools.items():
        found |= {f"{server}.{it}": ("mcp", f"mcp_servers.{server}") for it in accepted.definitions}
    return found
