from fastapi import APIRouter, Request, Response

from deskhand.catalog.objects import KINDS, Key
from deskhand.catalog.tenant import Tenant
from deskhand.ids import new_id
from deskhand.values import digest
from deskhand_console.api.callers import Caller
from deskhand_console.api.pages import Paging
from deskhand_console.api.problems import explain
from deskhand_console.configuration.guides.common import APPROVALS
from deskhand_console.configuration.objects import ConfiguredObject, Objects, described
from deskhand_console.configuration.pages import REFUSALS
from deskhand_console.tools.catalog import RECENT_CALLS, Search, ToolCatalog
from deskhand_console.web.forms import fields_of, filled_in
from deskhand_console.web.rendering import page
from deskhand_console.web.visitors import Form, Visitor
from deskhand_console.workshop.gateway import Trial, Workshop


def router(catalog: ToolCatalog, objects: Objects, workshop: Workshop) -> APIRouter:
    routes = APIRouter()

    async def details(
        request: Request, caller: Caller, name: str, status: int = 200, **test: object
    ) -> Response:
        tool, tenant = await catalog.get(caller, name), await objects.tenant(caller)
        settings = _stored(tenant, f"tools.{tool.name}")
        shown = {"typed": {}, "call": None, "cause": []} | test
        return page(
            request,
            "tools/templates/tool.html",
            status,
            tool=tool,
            fields=fields_of(tool.parameters),
            definition=_stored(tenant, tool.defined_by),
            settings=settings,
            approvals=APPROVALS,
            recent=RECENT_CALLS,
            key=new_id(),
            **shown,
        )

    @routes.get("/tools")
    async def listed(
        request: Request, visitor: Visitor, window: Paging, q: Search = "", source: str = "", agent: str = ""
    ) -> Response:
        found = await catalog.find(visitor.caller, window, q, source, agent)
        agents = sorted(visitor.caller.tenant.config.agents)
        return page(request, "tools/templates/tools.html", found=found, agents=agents, recent=RECENT_CALLS)

    # No tool's name begins with an underscore.
    @routes.get("/tools/_new")
    async def choose(request: Request, visitor: Visitor) -> Response:
        visitor.caller.token.require("admin")
        return page(request, "tools/templates/new.html")

    @routes.get("/tools/{name}")
    async def show(request: Request, visitor: Visitor, name: str) -> Response:
        return await details(request, visitor.caller, name)

    @routes.post("/tools/{name}/test")
    async def test(request: Request, visitor: Visitor, form: Form, name: str) -> Response:
        caller = visitor.caller
        caller.token.require("admin")
        fields = fields_of((await catalog.get(caller, name)).parameters)
        try:
            # The same form, sent again by a reload, has the same key.
            key = digest([name, form]) if form.get("key") else ""
            trial = Trial(arguments=filled_in(fields, form), for_real="for_real" in form, idempotency_key=key)
            call = await workshop.test(caller, name, trial)
        except REFUSALS as error:
            status, cause = explain(error)
            return await details(request, caller, name, status, typed=form, cause=[cause])
        return await details(request, caller, name, typed=form, call=call)

    return routes


def _stored(tenant: Tenant, text: str) -> ConfiguredObject | None:
    if text.partition(".")[0] not in KINDS or Key.of(text).within(tenant.config) is None:
        return None
    return described(tenant, Key.of(text))
