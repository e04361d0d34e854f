from collections.abc import Iterable

from deskhand.catalog.tenant import Tenant
from deskhand_gateway.tools.kit import Kit
from deskhand_gateway.tools.prompts.prompt import PromptTool
from deskhand_gateway.tools.tool import AnyTool


def tools(kit: Kit, tenant: Tenant) -> Iterable[AnyTool]:
    config = tenant.config
    for name, definition in config.prompts.items():
        yield PromptTool(kit, name, definition, bool(name in config.tools and config.tools[name].strict))
