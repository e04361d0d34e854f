from collections.abc import Callable
from functools import partial

from fastapi import APIRouter, Request, Response
from yarl import URL

from deskhand.catalog.objects import Key
from deskhand_console.agents.assignments import Json, with_tool, without_tool
from deskhand_console.agents.inputs import input_modes
from deskhand_console.api.callers import Caller
from deskhand_console.api.pages import Paging, Window
from deskhand_console.api.problems import explain
from deskhand_console.configuration.guides.common import APPROVAL_HINT, APPROVALS, MODES
from deskhand_console.configuration.objects import Objects, Revised, described
from deskhand_console.configuration.pages import REFUSALS, revision_in
from deskhand_console.runs.halts import Halts
from deskhand_console.tools.catalog import Search, ToolCatalog
from deskhand_console.web.rendering import done, page
from deskhand_console.web.visitors import Form, Visitor

_TEMPLATES = "agents/templates"
_FIRST, _HISTORY = Window("", 50), Window("", 5)


def router(objects: Objects, catalog: ToolCatalog, halts: Halts) -> APIRouter:
    routes = APIRouter()

    async def overview(
        request: Request, caller: Caller, name: str, error: Exception | None = None
    ) -> Response:
        tenant, key = await objects.tenant(caller), Key("agents", name)
        status, cause = explain(error) if error else (200, "")
        return page(
            request,
            f"{_TEMPLATES}/agent.html",
            status,
            stored=described(tenant, key),
            agent=tenant.config.agents[name],
            status_now=await halts.status(tenant, name),
            modes=MODES,
            changes=(await objects.changes(caller, _HISTORY, key)).items,
            cause=cause.splitlines(),
        )

    async def tools(
        request: Request,
        caller: Caller,
        name: str,
        error: Exception | None = None,
        *,
        adding: bool,
        window: Window = _FIRST,
        search: str = "",
        source: str = "",
    ) -> Response:
        tenant = await objects.tenant(caller)
        stored = described(tenant, Key("agents", name))
        status, cause = explain(error) if error else (200, "")
        return page(
            request,
            f"{_TEMPLATES}/{'add' if adding else 'tools'}.html",
            status,
            stored=stored,
            agent=tenant.config.agents[name],
            found=await catalog.find(caller, window, search, source, "" if adding else name),
            settings=tenant.config.tools,
            input_modes=partial(input_modes, tenant, name),
            approvals=APPROVALS,
            approval_hint=APPROVAL_HINT,
            cause=cause.splitlines(),
        )

    async def revise(caller: Caller, name: str, form: dict[str, str], change: Callable[[Json], Json]) -> None:
        value = change((await objects.get(caller, "agents", name)).value)
        await objects.put(caller, "agents", name, Revised(value=value, revision=revision_in(form)))

    @routes.get("/agents")
    async def listed(request: Request, visitor: Visitor, window: Paging, q: Search = "") -> Response:
        tenant = await objects.tenant(visitor.caller)
        found = await objects.listed(visitor.caller, "agents", window, q)
        shown = [
            (it, agent, await halts.status(tenant, it.name))
            for it in found.items
            if (agent := tenant.config.agents.get(it.name))
        ]
        return page(request, f"{_TEMPLATES}/agents.html", agents=shown, next=found.next)

    @routes.get("/agents/{name}")
    async def show(request: Request, visitor: Visitor, name: str) -> Response:
        return await overview(request, visitor.caller, name)

    @routes.post("/agents/{name}/mode")
    async def set_mode(request: Request, visitor: Visitor, form: Form, name: str) -> Response:
        visitor.caller.token.require("admin")
        mode = form.get("mode", "")
        try:
            await revise(visitor.caller, name, form, lambda agent: agent | {"mode": mode})
        except REFUSALS as error:
            return await overview(request, visitor.caller, name, error)
        return done(request, f"/agents/{name}", f"{name} is in {mode} mode now.")

    @routes.post("/agents/{name}/pause")
    async def pause(request: Request, visitor: Visitor, name: str) -> Response:
        await halts.pause(visitor.caller, name)
        return done(request, f"/agents/{name}", f"Paused {name}. Its mail is kept until you resume it.")

    @routes.post("/agents/{name}/resume")
    async def resume(request: Request, visitor: Visitor, name: str) -> Response:
        await halts.resume(visitor.caller, name)
        return done(request, f"/agents/{name}", f"Resumed {name}.")

    @routes.get("/agents/{name}/tools")
    async def assigned(
        request: Request, visitor: Visitor, name: str, window: Paging, q: Search = ""
    ) -> Response:
        return await tools(request, visitor.caller, name, adding=False, window=window, search=q)

    @routes.get("/agents/{name}/add")
    async def choose(
        request: Request, visitor: Visitor, name: str, window: Paging, q: Search = "", source: str = ""
    ) -> Response:
        visitor.caller.token.require("admin")
        return await tools(request, visitor.caller, name, adding=True, window=window, search=q, source=source)

    @routes.post("/agents/{name}/add")
    async def assign(request: Request, visitor: Visitor, form: Form, name: str) -> Response:
        visitor.caller.token.require("admin")
        tool = form.get("tool", "")
        try:
            await revise(visitor.caller, name, form, lambda agent: with_tool(agent, tool, ""))
        except REFUSALS as error:
            return await tools(request, visitor.caller, name, error, adding=True, search=form.get("q", ""))
        return done(request, _back(f"/agents/{name}/add", form), f"Assigned {tool} to {name}.")

    @routes.post("/agents/{name}/tools")
    async def change(request: Request, visitor: Visitor, form: Form, name: str) -> Response:
        visitor.caller.token.require("admin")
        tool, removing = form.get("tool", ""), "remove" in form
        edit = (
            partial(without_tool, tool=tool)
            if removing
            else partial(with_tool, tool=tool, approval=form.get("approval", ""))
        )
        try:
            await revise(visitor.caller, name, form, edit)
        except REFUSALS as error:
            return await tools(request, visitor.caller, name, error, adding=False, search=form.get("q", ""))
        notice = f"Removed {tool} from {name}." if removing else f"Saved when {tool} asks a person."
        return done(request, _back(f"/agents/{name}/tools", form), notice)

    return routes


def _back(path: str, form: dict[str, str]) -> str:
    """To the page of the list that the form was on."""
    return str(URL(path).with_query({it: form[it] for it in ("q", "source", "cursor") if form.get(it)}))
