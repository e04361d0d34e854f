from typing import Annotated

from fastapi import APIRouter, Path, Query

from deskhand.catalog.objects import KINDS, key_of
from deskhand_console.api.callers import Admin, Reader
from deskhand_console.api.pages import Page, Paging
from deskhand_console.configuration.objects import Change, Claim, ConfiguredObject, Objects, Revised

Kind = Annotated[str, Path(description=f"One of: {', '.join(KINDS)}")]


def router(objects: Objects) -> APIRouter:
    routes = APIRouter(tags=["configuration"])

    @routes.get("/configuration-changes")
    async def list_changes(caller: Reader, window: Paging, kind: str = "", name: str = "") -> Page[Change]:
        """Scope read. Newest first. With `kind` and `name`, those of one object."""
        return await objects.changes(caller, window, key_of(kind, name) if kind or name else None)

    @routes.get("/configuration/{kind}")
    async def list_objects(
        caller: Reader, kind: Kind, window: Paging, search: str = ""
    ) -> Page[ConfiguredObject]:
        """Scope read. By name."""
        return await objects.listed(caller, kind, window, search)

    @routes.get("/configuration/{kind}/{name}")
    async def get_object(caller: Reader, kind: Kind, name: str) -> ConfiguredObject:
        """Scope read."""
        return await objects.get(caller, kind, name)

    @routes.put("/configuration/{kind}/{name}")
    async def put_object(caller: Admin, kind: Kind, name: str, body: Revised) -> ConfiguredObject:
        """Scope admin. Creates or replaces it, after the checks of `apply`. A stale revision answers 409."""
        return await objects.put(caller, kind, name, body)

    @routes.delete("/configuration/{kind}/{name}", status_code=204)
    async def delete_object(caller: Admin, kind: Kind, name: str, claim: Annotated[Claim, Query()]) -> None:
        """Scope admin. Refused while something else names it."""
        await objects.delete(caller, kind, name, claim)

    return routes
