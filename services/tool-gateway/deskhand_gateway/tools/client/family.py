from collections.abc import Iterable

from deskhand.catalog.tenant import Tenant
from deskhand_gateway.tools.client.call import ClientCall
from deskhand_gateway.tools.kit import Kit
from deskhand_gateway.tools.tool import AnyTool


def tools(kit: Kit, tenant: Tenant) -> Iterable[AnyTool]:
    config = tenant.config
    for name, definition in config.client_tools.items():
        yield ClientCall(kit, name, definition, bool(name in config.tools and config.tools[name].strict))
