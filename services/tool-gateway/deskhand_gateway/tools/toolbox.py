"""The tools that a tenant has. Each folder beside this file is a family, whose `family.tools` yields them."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib import import_module
from pathlib import Path
from weakref import WeakKeyDictionary

from deskhand.catalog.tenant import Tenant
from deskhand.errors import Invalid
from deskhand.runtime import Runtime
from deskhand_gateway.tools.kit import Kit, open_kit
from deskhand_gateway.tools.tool import AnyTool, model_name


class Toolbox:
    def __init__(self, kit: Kit) -> None:
        self.kit, kit.toolbox = kit, self
        folders = sorted(path.parent.name for path in Path(__file__).parent.glob("*/family.py"))
        self._families = [import_module(f"{__package__}.{folder}.family") for folder in folders]
        self._by_tenant: WeakKeyDictionary[Tenant, dict[str, AnyTool]] = WeakKeyDictionary()

    def of(self, tenant: Tenant) -> dict[str, AnyTool]:
        """By the names that models see. Raises Invalid if a definition is wrong."""
        if (tools := self._by_tenant.get(tenant)) is None:
            tools = {}
            for family in self._families:
                for tool in family.tools(self.kit, tenant):
                    if (taken := tools.setdefault(model_name(tool.name), tool)) is not tool:
                        raise Invalid(f"tools: a model could not tell {taken.name} from {tool.name}.")
            for tool in tools.values():
                tool.meet(tools)
            self._by_tenant[tenant] = tools
        return tools

    def find(self, tenant: Tenant, name: str) -> AnyTool | None:
        return self.of(tenant).get(model_name(name))


@asynccontextmanager
async def open_toolbox(runtime: Runtime) -> AsyncIterator[Toolbox]:
    async with open_kit(runtime) as kit:
        yield Toolbox(kit)
