from typing import Any

import orjson
from pydantic import Field

from deskhand import agenda
from deskhand.catalog.config.agents import FIND_TOOLS, USE_TOOL
from deskhand.catalog.tenant import Tenant
from deskhand.errors import Invalid
from deskhand_gateway.policy.case import NO_SETTINGS
from deskhand_gateway.rpc.listing import offered_tool, usable
from deskhand_gateway.tools.finder.index import ToolIndex
from deskhand_gateway.tools.tool import AnyTool, Arguments, Json, Plan, Reader, Result, Use, model_name

# In bytes of definitions. The best match is given whatever its size.
_LARGEST_RESULT = 30_000
_MORE_NAMED = 15


class FindArguments(Arguments):
    query: str = Field(pattern=r"\S", max_length=300, description="A few key words, or a tool's exact name.")
    limit: int = Field(5, ge=1, le=10)


class FindTools(Reader[FindArguments]):
    name = FIND_TOOLS
    description = (
        "You have more tools than are listed. Search them here, before you say that you cannot do something. "
        f"Then call one through {USE_TOOL}."
    )
    arguments = FindArguments
    _index: ToolIndex | None = None

    async def run(self, use: Use, arguments: FindArguments, plan: Plan) -> Result:
        tenant, every = use.tenant, self.kit.toolbox.of(use.tenant)
        if not (agent := tenant.config.agents.get(use.agent)):
            raise Invalid("It searches the tools of an agent, so only an agent can call it.")
        start = (
            await agenda.start_of(self.runtime.database, use.run_id) if tenant.config.client_tools else None
        )
        permissions = tenant.permissions(use.context.requester.keys)
        own = usable(tenant, agent, every.values(), permissions, start.client_tools if start else ())
        by_name = {model_name(tool.name): tool for tool in own}
        if exact := by_name.get(model_name(arguments.query.strip())):
            names = [model_name(exact.name)]
        else:
            # A toolbox, and so this tool, is built anew for each version of a tenant.
            self._index = self._index or ToolIndex([_entry(tenant, tool) for tool in every.values()])
            names = [name for name in self._index.ranked(arguments.query) if name in by_name]
        found: list[Json] = []
        room = _LARGEST_RESULT
        for name in names[: arguments.limit]:
            offered = offered_tool(tenant, agent, by_name[name])
            if (room := room - offered.ByteSize()) < 0 and found:
                break
            parameters = orjson.loads(offered.parameters_json)
            found.append({"name": name, "description": offered.description, "parameters": parameters})
        more = names[len(found) : len(found) + _MORE_NAMED]
        note = {} if found else {"note": "Nothing matches. Try other words."}
        return Result({"tools": found} | ({"also_matching": more} if more else {}) | note)


def _entry(tenant: Tenant, tool: AnyTool) -> tuple[str, str, str]:
    settings = tenant.config.tools.get(tool.name, NO_SETTINGS)
    about = (settings.display_name, settings.description or tool.description, settings.prompt or tool.prompt)
    inputs = (
        f"{name} {it.get('description', '') if isinstance(it, dict) else ''}"
        for name, it in tool.parameters.get("properties", {}).items()
    )
    return model_name(tool.name), " ".join(about), " ".join(inputs)


class UseArguments(Arguments):
    name: str = Field(description=f"As {FIND_TOOLS} gave it.")
    arguments: dict[str, Any] = Field({}, description="They must fit that tool's parameters.")


class UseTool(Reader[UseArguments]):
    """The orchestrator requests the named tool in its place, so only a faulty call gets here."""

    name = USE_TOOL
    description = f"Call a tool that {FIND_TOOLS} has shown you."
    arguments = UseArguments

    async def plan(self, use: Use, arguments: UseArguments) -> Plan:
        if use.direct:
            raise Invalid("It is for a run's model. Call the tool itself.")
        raise Invalid(f"name: give a tool's name exactly as {FIND_TOOLS} gave it.")

    async def run(self, use: Use, arguments: UseArguments, plan: Plan) -> Result:
        raise NotImplementedError("It never has a plan.")
