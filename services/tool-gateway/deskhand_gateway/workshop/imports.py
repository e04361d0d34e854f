"""Imports are kept in the configuration, under `imports`, and pass the checks of `apply`."""

import asyncio
from typing import Any

from pydantic import ValidationError

from deskhand.catalog.config.connections import Endpoint, origin
from deskhand.catalog.config.own_tools import Import, Prefix
from deskhand.catalog.objects import Key
from deskhand.catalog.store import revised
from deskhand.catalog.tenant import Tenant
from deskhand.errors import Conflict, Invalid, NotFound
from deskhand.flow.audience import Audience
from deskhand.runtime import Runtime
from deskhand.v1 import workshop_pb2 as pb
from deskhand.values import Value, describe_errors, digest
from deskhand_gateway import setup
from deskhand_gateway.openapi.convert import Converted, convert
from deskhand_gateway.openapi.proposal import narrow
from deskhand_gateway.workshop import reach
from deskhand_gateway.workshop.ownership import with_objects

# Every replica loads all imports with each change, and an export must stay small enough to apply.
_LARGEST_IMPORTS = 3 * 2**20


class _Asked(Value):
    name: Prefix
    base_url: Endpoint | None
    audience: Audience


async def import_openapi(
    runtime: Runtime, tenant: Tenant, request: pb.ImportOpenApiRequest, author: str
) -> Converted:
    try:
        given: dict[str, Any] = {"name": request.name.strip(), "base_url": request.base_url.strip() or None}
        asked = _Asked.model_validate(given | {"audience": list(request.audience)})
    except ValidationError as error:
        raise Invalid(describe_errors(error.errors())) from None
    base_url, connection = asked.base_url or "", tenant.config.connections.get(request.connection)
    if set(base_url) & set("?#{"):
        raise Invalid("base_url: it can have a path, but no query, fragment or placeholder.")
    if request.connection and not connection:
        raise Invalid(f"connection: there is no connection {request.connection[:100]}.")
    if connection and (asked.audience or request.allow_private_address):
        raise Invalid("Set audience and allow_private_address on the connection instead.")
    if connection and base_url and origin(base_url) not in connection.servers:
        raise Invalid(f"base_url: it is on none of the servers of connection {request.connection}.")
    meant = not connection and reach.is_listed_and_private(runtime.settings, base_url)
    common = {
        "connection": request.connection or None,
        "audience": asked.audience or None,
        "allow_private_address": request.allow_private_address or meant,
    }
    converted = await asyncio.to_thread(
        convert, request.document, asked.name, base_url, common, connection, list(request.only)
    )
    unsaved = {asked.name: Import(tools=converted.tools)}
    reach.check(runtime.settings, tenant.config, tenant.config.model_copy(update={"imports": unsaved}))
    if request.goal.strip():
        await narrow(runtime, converted, request.goal.strip())
    if converted.tools and not request.dry_run:
        imported = Import(revision=_revision(converted), tools=converted.tools)
        await _store(runtime, tenant.name, asked.name, imported, author, replace=request.replace)
    return converted


def _revision(converted: Converted) -> str:
    return digest({name: it.model_dump(mode="json") for name, it in converted.tools.items()})[:12]


async def remove_import(runtime: Runtime, tenant: str, name: str, author: str) -> None:
    await _store(runtime, tenant, name, None, author, replace=True)


async def _store(
    runtime: Runtime, tenant: str, name: str, imported: Import | None, author: str, *, replace: bool
) -> None:
    await runtime.catalog.refresh()
    previous = await runtime.catalog.tenant(tenant)
    imports = dict(previous.config.imports)
    earlier = imports.pop(name, None)
    if not (imported or earlier):
        raise NotFound(f"There is no import {name[:100]}.")
    if imported and earlier and not replace:
        if imported == earlier:
            return
        raise Conflict(f"There is an import {name} already, and it differs. Use `replace`, or another name.")
    if imported:
        imports[name] = imported
    if sum(len(it.model_dump_json(exclude_defaults=True)) for it in imports.values()) > _LARGEST_IMPORTS:
        raise Invalid(
            f"All imports together may take {_LARGEST_IMPORTS >> 20} MiB. Choose tools with `only`."
        )
    # Validated anew, since agents get an import's tools through their sets.
    config = with_objects(previous.config, {Key("imports", name): imported})
    await setup.put_in_force(runtime, revised(previous, config), previous, author)
