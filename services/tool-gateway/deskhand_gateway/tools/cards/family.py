from collections.abc import Iterable

from deskhand.catalog.tenant import Tenant
from deskhand_gateway.tools.cards.show import ShowCard
from deskhand_gateway.tools.kit import Kit
from deskhand_gateway.tools.tool import AnyTool


def tools(kit: Kit, tenant: Tenant) -> Iterable[AnyTool]:
    return [ShowCard(kit)]
