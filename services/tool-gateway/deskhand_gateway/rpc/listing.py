"""Tools as they are listed to people and services, and offered to models."""

from collections.abc import Collection, Iterable, Set
from functools import partial

from deskhand.calls import COMPLETE
from deskhand.catalog.config.agents import FIND_TOOLS, USE_TOOL, Agent, Assignment
from deskhand.catalog.config.inputs import inputs_of
from deskhand.catalog.tenant import Tenant
from deskhand.errors import NotFound
from deskhand.graph.consent import authorize_url, issue_state
from deskhand.rpc import Rpc, unary
from deskhand.runtime import Runtime
from deskhand.v1 import gateway_pb2 as pb
from deskhand.v1.gateway_pb2_grpc import ToolboxServicer
from deskhand_gateway.inputs.offering import open_parameters, rules_for
from deskhand_gateway.policy.arguments import ASKS_APPROVAL
from deskhand_gateway.policy.badges import badges_of
from deskhand_gateway.policy.case import NO_SETTINGS, approval_mode
from deskhand_gateway.rpc.messages import json_text
from deskhand_gateway.tools.finder.fitting import fitted
from deskhand_gateway.tools.strict import strict_schema
from deskhand_gateway.tools.tool import AnyTool, Json, model_name
from deskhand_gateway.tools.toolbox import Toolbox

_ASKING = {"type": "boolean", "description": "Set this if a person should approve the call before it runs."}


def assigned(agent: Agent, tool: AnyTool) -> bool:
    return tool.name in agent.offered or tool.name == COMPLETE


def visible(tenant: Tenant, tool: AnyTool, permissions: Set[str]) -> bool:
    return permissions >= set(tenant.config.tools.get(tool.name, NO_SETTINGS).required_permissions)


def listed(runtime: Runtime, tenant: Tenant, tool: AnyTool, *, admin: bool, agent: str = "") -> pb.Tool:
    """For one agent, without the inputs that configuration fills in."""
    settings = tenant.config.tools.get(tool.name, NO_SETTINGS)
    badges = [pb.Badge(kind=it.kind, name=it.name, label=it.label) for it in badges_of(tenant, tool)]
    if tool.application and badges and badges[0].kind == "authorization":
        state = issue_state(runtime.keyring, tenant, tool.application) if admin else ""
        badges[0].authorize_url = authorize_url(runtime.settings, tenant, tool.application, state)
    return pb.Tool(
        name=tool.name,
        display_name=settings.display_name or tool.name,
        description=settings.description or tool.description,
        parameters_json=json_text(
            open_parameters(tool, rules_for(tenant, agent, tool.name) if agent else {})
        ),
        effect=tool.effect,
        badges=badges,
        active=settings.active,
        enabled=settings.active and not badges,
        previews=tool.previews,
        required_permissions=settings.required_permissions,
        admin_tags=settings.admin_tags,
        agents=[name for name, agent in tenant.config.agents.items() if assigned(agent, tool)],
    )


class Offers(ToolboxServicer):
    def __init__(self, runtime: Runtime, toolbox: Toolbox) -> None:
        self._runtime = runtime
        self._toolbox = toolbox

    @unary
    async def Offer(self, request: pb.OfferRequest, rpc: Rpc) -> pb.OfferResponse:
        """A tool with a badge is offered too: its refusal names the cause, and the run records it."""
        catalog = self._runtime.catalog
        self._runtime.credential.verify(rpc)
        if (await catalog.tenant(request.tenant)).version < request.catalog_version:
            await catalog.refresh()
        tenant = await catalog.tenant(request.tenant)
        if not (agent := tenant.config.agents.get(request.agent)):
            raise NotFound(f"There is no agent {request.agent}.")
        every = self._toolbox.of(tenant)
        own = usable(tenant, agent, every.values(), set(request.permissions), request.client_tools)
        return pb.OfferResponse(tools=fitted(agent, own, every, partial(offered_tool, tenant, agent)))


def usable(
    tenant: Tenant,
    agent: Agent,
    tools: Iterable[AnyTool],
    permissions: Set[str],
    client_tools: Collection[str],
) -> list[AnyTool]:
    """Those that a run's model may be shown, or may find."""
    return [
        tool
        for tool in tools
        if assigned(agent, tool)
        and tool.name not in (FIND_TOOLS, USE_TOOL)
        and (tool.name in client_tools or not tool.needs_client)
        and visible(tenant, tool, permissions)
        and tenant.config.tools.get(tool.name, NO_SETTINGS).active
    ]


def offered_tool(tenant: Tenant, agent: Agent, tool: AnyTool) -> pb.OfferedTool:
    settings = tenant.config.tools.get(tool.name, NO_SETTINGS)
    parameters, strict = _for_model(tenant, agent, tool), settings.strict or tool.strict
    return pb.OfferedTool(
        name=model_name(tool.name),
        description=f"{settings.description or tool.description}\n\n{settings.prompt or tool.prompt}".strip(),
        parameters_json=json_text(strict_schema(parameters) if strict else parameters),
        strict=strict,
    )


def _for_model(tenant: Tenant, agent: Agent, tool: AnyTool) -> Json:
    settings = tenant.config.tools.get(tool.name, NO_SETTINGS)
    assignment = agent.assigned.get(tool.name, Assignment())
    schema = open_parameters(tool, inputs_of(settings, assignment), tool.unshown(tenant))
    asking = {ASKS_APPROVAL: _ASKING} if approval_mode(settings, assignment) == "agent_decides" else {}
    return schema | {"properties": schema.get("properties", {}) | asking}
