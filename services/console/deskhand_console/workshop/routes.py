from typing import Annotated

from fastapi import APIRouter, Query, Request

from deskhand_console.api.callers import Admin
from deskhand_console.tools.schemas import ToolCall
from deskhand_console.workshop.gateway import ImportOptions, ImportReport, ServerReview, Trial, Workshop

_DOCUMENT = {"required": True, "content": {"application/json": {}, "application/yaml": {}}}


def router(workshop: Workshop) -> APIRouter:
    routes = APIRouter(tags=["tools"])

    @routes.post("/tools/import-openapi", openapi_extra={"requestBody": _DOCUMENT})
    async def import_openapi(
        caller: Admin, request: Request, options: Annotated[ImportOptions, Query()]
    ) -> ImportReport:
        """Scope admin. The body is an OpenAPI 3.0, 3.1 or Swagger 2 document, as JSON or YAML."""
        return await workshop.import_openapi(caller, await request.body(), options)

    @routes.delete("/tools/imports/{name}", status_code=204)
    async def remove_import(caller: Admin, name: str) -> None:
        """Scope admin. Refused while the configuration names one of its tools."""
        await workshop.remove_import(caller, name)

    @routes.post("/mcp-servers/{name}/review")
    async def review_server(caller: Admin, name: str, accept: str = "") -> ServerReview:
        """Scope admin. To consent to the changes, ask again with their fingerprint as `accept`."""
        return await workshop.review(caller, name, accept)

    @routes.post("/tools/{name}/test")
    async def test_tool(caller: Admin, name: str, body: Trial | None = None) -> ToolCall:
        """Scope admin. The call passes every check, but the tool need not be assigned."""
        return await workshop.test(caller, name, body or Trial())

    return routes
