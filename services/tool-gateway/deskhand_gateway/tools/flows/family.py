from collections.abc import Iterable

from deskhand.catalog.tenant import Tenant
from deskhand_gateway.tools.flows.flow import FlowTool
from deskhand_gateway.tools.flows.steps import Steps
from deskhand_gateway.tools.kit import Kit
from deskhand_gateway.tools.tool import AnyTool


def tools(kit: Kit, tenant: Tenant) -> Iterable[AnyTool]:
    return [FlowTool(Steps(kit.runtime), tenant, name) for name in tenant.config.flows]
