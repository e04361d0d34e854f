from collections.abc import Mapping

from fastapi import APIRouter, Request, Response

from deskhand.catalog.objects import Key
from deskhand.errors import NotFound
from deskhand_console.agents.inputs import MODES, Filling, fillings, with_inputs
from deskhand_console.api.callers import Caller
from deskhand_console.api.problems import explain
from deskhand_console.configuration.objects import ConfiguredObject, Objects, Revised, described
from deskhand_console.configuration.pages import REFUSALS, revision_in
from deskhand_console.tools.catalog import ToolCatalog
from deskhand_console.web.forms import fields_of
from deskhand_console.web.rendering import done, page
from deskhand_console.web.visitors import Form, Visitor


def router(objects: Objects, catalog: ToolCatalog) -> APIRouter:
    routes = APIRouter(prefix="/agents/{name}/tools/{tool}")

    async def current(caller: Caller, name: str, tool: str) -> tuple[ConfiguredObject, list[Filling]]:
        caller.token.require("admin")
        tenant = await objects.tenant(caller)
        stored = described(tenant, Key("agents", name), admin=True)
        if tool not in tenant.config.agents[name].tools:
            raise NotFound(f"{tool[:100]} is not assigned to {name}.")
        return stored, fillings(tenant, name, tool, fields_of((await catalog.get(caller, tool)).parameters))

    async def form_page(
        request: Request,
        caller: Caller,
        name: str,
        tool: str,
        typed: Mapping[str, str],
        error: Exception | None = None,
    ) -> Response:
        stored, rows = await current(caller, name, tool)
        status, cause = explain(error) if error else (200, "")
        values = {"tool": tool, "rows": rows, "modes": MODES, "typed": typed, "cause": cause.splitlines()}
        return page(request, "agents/templates/inputs.html", status, stored=stored, **values)

    @routes.get("")
    async def show(request: Request, visitor: Visitor, name: str, tool: str) -> Response:
        return await form_page(request, visitor.caller, name, tool, {})

    @routes.post("")
    async def save(request: Request, visitor: Visitor, form: Form, name: str, tool: str) -> Response:
        stored, rows = await current(visitor.caller, name, tool)
        try:
            revised = Revised(value=with_inputs(stored.value, tool, rows, form), revision=revision_in(form))
            await objects.put(visitor.caller, "agents", name, revised)
        except REFUSALS as error:
            return await form_page(request, visitor.caller, name, tool, form, error)
        return done(request, f"/agents/{name}/tools", f"Saved how the inputs of {tool} are filled.")

    return routes
