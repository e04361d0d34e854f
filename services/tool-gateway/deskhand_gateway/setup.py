"""Applies a configuration, after the checks that need to know the tools."""

from collections.abc import Iterator
from dataclasses import replace

from deskhand.calls import COMPLETE
from deskhand.catalog.config import Config
from deskhand.catalog.objects import changes_between
from deskhand.catalog.secrets import keep_stored
from deskhand.catalog.store import revised
from deskhand.catalog.tenant import Authorization, Tenant
from deskhand.errors import Invalid
from deskhand.graph.consent import authorize_url, changed_grants
from deskhand.runtime import Runtime
from deskhand_gateway.inputs.problems import problems_in
from deskhand_gateway.policy.badges import badges_of
from deskhand_gateway.tools.finder.fitting import LONGEST_NAME
from deskhand_gateway.tools.flows import references
from deskhand_gateway.tools.kit import open_kit
from deskhand_gateway.tools.remote.consent import first_accepted
from deskhand_gateway.tools.spelling import no_such_tool
from deskhand_gateway.tools.strict import strict_schema
from deskhand_gateway.tools.tool import AnyTool
from deskhand_gateway.tools.toolbox import Toolbox
from deskhand_gateway.workshop.ownership import ConsoleEdits, beside_console
from deskhand_gateway.zones import with_zones

# The author of what a file changes.
APPLY = "deskhand apply"


async def apply(runtime: Runtime, config: Config, edits: ConsoleEdits = "refuse") -> Tenant:
    """All or nothing. Raises Invalid, naming each wrong field."""
    return await put_in_force(runtime, *await proposed(runtime, config, edits))


async def proposed(
    runtime: Runtime, config: Config, edits: ConsoleEdits = "refuse"
) -> tuple[Tenant, Tenant | None]:
    """The tenant as a file would leave it, and as it stands. Stores nothing."""
    previous = await runtime.catalog.store.load(config.tenant)
    if not previous:
        return revised(None, keep_stored(config, None)), None
    config, edited = beside_console(_keep_imports(config, previous.config), previous, edits)
    return replace(revised(previous, keep_stored(config, previous.config)), edited=edited), previous


async def put_in_force(
    runtime: Runtime, tenant: Tenant, previous: Tenant | None, author: str = APPLY
) -> Tenant:
    """Raises Conflict if the tenant was changed since `previous`."""
    tenant, grants = await checked(runtime, tenant, previous)
    changes = changes_between(previous, tenant, author)
    await runtime.catalog.store.save(await with_zones(runtime, tenant), grants, changes)
    await runtime.catalog.refresh()
    return await runtime.catalog.tenant(tenant.name)


async def checked(
    runtime: Runtime, tenant: Tenant, previous: Tenant | None
) -> tuple[Tenant, dict[str, Authorization]]:
    """With the grants that have changed. Raises Invalid, and stores nothing."""
    async with open_kit(runtime) as kit:
        tenant = replace(tenant, mcp_tools=await first_accepted(kit.hub, tenant))
        tools = {tool.name: tool for tool in Toolbox(kit).of(tenant).values()}
    _refuse(
        [
            *_unknown_names(tenant, tools),
            *references.problems(tenant.config, tools),
            *problems_in(tenant.config, tools),
            *_not_strict(tenant.config, tools),
            *_no_account(tenant.config, tools),
        ]
    )
    grants = await changed_grants(runtime.graph, tenant)
    tenant = replace(tenant, authorizations=tenant.authorizations | grants)
    _refuse(list(_badged_assignments(runtime, tenant, previous, tools)))
    return tenant, grants


def _refuse(problems: list[str]) -> None:
    if problems:
        raise Invalid("\n".join(problems))


def _keep_imports(config: Config, stored: Config) -> Config:
    """A file neither removes an import by leaving it out, nor undoes one that came after its export."""
    for name in config.imports.keys() & stored.imports.keys():
        if config.imports[name].revision != stored.imports[name].revision:
            raise Invalid(
                f"imports.{name}: it was imported again since this file was exported. Export again, "
                "or take it out of the file, which keeps the stored one."
            )
    return config.model_copy(update={"imports": stored.imports | config.imports})


def _not_strict(config: Config, tools: dict[str, AnyTool]) -> Iterator[str]:
    for name, tool in tools.items():
        if tool.strict or (name in config.tools and config.tools[name].strict):
            try:
                strict_schema(tool.parameters)
            except Invalid as error:
                yield f"tools.{name}.strict: in strict mode every value has a fixed shape, but {error}."


def _no_account(config: Config, tools: dict[str, AnyTool]) -> Iterator[str]:
    """Ignoring the setting would give each user all that the tool's own login can reach."""
    for name, settings in config.tools.items():
        if settings.credentials == "user" and name in tools and not tools[name].connection:
            yield f"tools.{name}.credentials: a user's credentials need a connection."


def _unknown_names(tenant: Tenant, tools: dict[str, AnyTool]) -> Iterator[str]:
    config = tenant.config
    # These cannot list their tools until someone has signed in.
    unlisted = tuple(f"{server}." for server in config.mcp_servers if server not in tenant.mcp_tools)
    named = [("tools", name) for name in config.tools]
    named += [(f"agents.{agent}.tools", name) for agent, it in config.agents.items() for name in it.tools]
    named += [
        (f"tool_sets.{title}.tools", name) for title, it in config.tool_sets.items() for name in it.tools
    ]
    named += [(f"policy.limits.{n}.tool", it.tool) for n, it in enumerate(config.policy.limits) if it.tool]
    named += references.tools_named(config)
    for where, name in named:
        if name not in tools and not name.startswith(unlisted):
            yield f"{where}: there is {no_such_tool(name, tools)}"
    for title, agent in config.agents.items():
        for name in sorted(it for it in agent.offered if len(it) > LONGEST_NAME):
            yield f"agents.{title}: {name} is longer than the {LONGEST_NAME} characters that providers take."
    for title, tool_set in config.tool_sets.items():
        for name in sorted(set(tool_set.imports) - config.imports.keys()):
            yield f"tool_sets.{title}.imports: there is no import {name}."
    for title, agent in config.agents.items():
        for name in sorted(set(agent.core_tools) - agent.offered - {COMPLETE}):
            yield f"agents.{title}.core_tools: the agent has no tool {name}."
    if (settings := config.tools.get(COMPLETE)) and not settings.active:
        yield f"tools.{COMPLETE}: every agent needs it, so it cannot be inactive."


def _badged_assignments(
    runtime: Runtime, tenant: Tenant, previous: Tenant | None, tools: dict[str, AnyTool]
) -> Iterator[str]:
    """An assignment that is there already stays, so that a revocation does not block every other change."""
    for where, name in sorted(_uses(tenant.config) - (_uses(previous.config) if previous else set())):
        if not (tool := tools.get(name)):
            continue
        # Nobody can sign in to a connection before it is applied.
        for badge in (it for it in badges_of(tenant, tool) if it.kind != "connection"):
            application = tool.application if badge.kind == "authorization" else None
            link = application and authorize_url(runtime.settings, tenant, application)
            advice = f" Authorize it at {link}" if link else ""
            yield f"{where}: {name} cannot be assigned. {badge.label}{advice}"


def _uses(config: Config) -> set[tuple[str, str]]:
    """Each tool that an agent or a flow has, with its place."""
    assigned = {
        (f"agents.{name}.tools", it) for name, agent in config.agents.items() for it in agent.assigned
    }
    return assigned | {
        (f"flows.{name}.steps", it) for name, flow in config.flows.items() for it in flow.tools
    }
