"""No tool's name begins with an underscore, so these paths are free."""

from collections.abc import Mapping

from fastapi import APIRouter, Request, Response

from deskhand_console.api.callers import Caller
from deskhand_console.api.problems import explain
from deskhand_console.configuration.objects import Objects
from deskhand_console.configuration.pages import REFUSALS
from deskhand_console.web.rendering import done, page
from deskhand_console.web.visitors import Form, Visitor
from deskhand_console.workshop.gateway import ImportOptions, ImportReport, Workshop

_IMPORT = "/tools/_import"


def router(workshop: Workshop, objects: Objects) -> APIRouter:
    routes = APIRouter()

    async def importer(
        request: Request,
        caller: Caller,
        typed: Mapping[str, str],
        report: ImportReport | None = None,
        error: Exception | None = None,
    ) -> Response:
        caller.token.require("admin")
        config = (await objects.tenant(caller)).config
        status, cause = explain(error) if error else (200, "")
        return page(
            request,
            "workshop/templates/import.html",
            status,
            typed=typed,
            report=report,
            cause=cause.splitlines(),
            connections=sorted(config.connections),
            imports={name: len(it.tools) for name, it in sorted(config.imports.items())},
        )

    @routes.get(_IMPORT)
    async def begin(request: Request, visitor: Visitor) -> Response:
        return await importer(request, visitor.caller, {})

    @routes.post(_IMPORT)
    async def import_openapi(request: Request, visitor: Visitor, form: Form) -> Response:
        options = ImportOptions(
            name=form.get("name", "").strip(),
            connection=form.get("connection", ""),
            base_url=form.get("base_url", ""),
            goal=form.get("goal", ""),
            only=[it.strip() for it in form.get("only", "").splitlines() if it.strip()],
            replace="replace" in form,
            dry_run="store" not in form,
        )
        try:
            report = await workshop.import_openapi(visitor.caller, form.get("document", "").encode(), options)
        except REFUSALS as error:
            return await importer(request, visitor.caller, form, error=error)
        if options.dry_run or not report.tools:
            return await importer(request, visitor.caller, form, report)
        notice = f"Tools imported: {len(report.tools)}. Operations skipped: {len(report.skipped)}."
        return done(request, f"/tools?source=openapi&q={options.name}.", notice)

    @routes.post(f"{_IMPORT}/remove")
    async def remove(request: Request, visitor: Visitor, form: Form) -> Response:
        try:
            await workshop.remove_import(visitor.caller, name := form.get("name", ""))
        except REFUSALS as error:
            return await importer(request, visitor.caller, {}, error=error)
        return done(request, _IMPORT, f"Removed {name} and its tools.")

    @routes.post("/tools/_review")
    async def review(request: Request, visitor: Visitor, form: Form) -> Response:
        server = form.get("server", "")
        found = await workshop.review(visitor.caller, server, form.get("accept", ""))
        if found.accepted:
            return done(
                request, f"/tools?source=mcp&q={server}.", f"Accepted the tools of {server} as shown."
            )
        return page(request, "workshop/templates/review.html", server=server, review=found)

    return routes
