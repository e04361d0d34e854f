"""The console reads the catalog itself. The gateway checks and saves each edit, with the caller's token."""

import json
from datetime import datetime
from typing import Any

import grpc
from pydantic import BaseModel, Field

from deskhand.catalog import objects
from deskhand.catalog.concealing import concealed
from deskhand.catalog.objects import Action, Key, Owner
from deskhand.catalog.tenant import Tenant
from deskhand.errors import NotFound
from deskhand.runtime import Runtime
from deskhand.v1 import configuration_pb2 as pb
from deskhand.v1.configuration_pb2_grpc import ConfigurationStub
from deskhand.values import Value
from deskhand_console.api.callers import Caller
from deskhand_console.api.pages import Page, Window
from deskhand_console.api.remote import Remote

_ask = Remote("tool-gateway")
# The checks may ask an MCP server and Microsoft.
_PATIENT_SECONDS = 330
_CHANGES = "SELECT * FROM catalog.changes WHERE tenant = $1 AND id < $2 {} ORDER BY id DESC LIMIT $3"


class ConfiguredObject(BaseModel):
    kind: str
    name: str
    owner: Owner
    revision: str = Field(description="Send it with a change or a deletion")
    value: dict[str, Any] = Field(description="As in a file, without defaults. Each secret reads `(stored)`.")


class Claim(Value):
    revision: str = Field("", max_length=100, description="The one that you read. Empty creates the object.")
    take_over: bool = Field(False, description="Needed for an object that a file owns")


class Revised(Claim):
    value: dict[str, Any] = Field(description="The whole object. `(stored)` keeps a secret.")


class Change(BaseModel):
    id: str
    kind: str
    name: str
    action: Action
    fields: list[str]
    author: str
    changed_at: datetime


class Objects:
    def __init__(self, runtime: Runtime, channel: grpc.aio.Channel) -> None:
        self._runtime, self._rpcs = runtime, ConfigurationStub(channel)

    async def tenant(self, caller: Caller) -> Tenant:
        """With every change that has been saved, by whichever replica."""
        caller.token.require("read")
        await self._runtime.catalog.refresh()
        return await self._runtime.catalog.tenant(caller.tenant.name)

    async def listed(self, caller: Caller, kind: str, window: Window, search: str) -> Page[ConfiguredObject]:
        tenant, sought = await self.tenant(caller), search.strip().casefold()
        objects.check_kind(kind)
        names = window.of(sorted(it for it in getattr(tenant.config, kind) if sought in it.casefold()))
        return Page(items=[_for(caller, tenant, Key(kind, it)) for it in names.items], next=names.next)

    async def get(self, caller: Caller, kind: str, name: str) -> ConfiguredObject:
        return _for(caller, await self.tenant(caller), objects.key_of(kind, name))

    async def put(self, caller: Caller, kind: str, name: str, revised: Revised) -> ConfiguredObject:
        await self._edit(caller, kind, name, json.dumps(revised.value), revised)
        return await self.get(caller, kind, name)

    async def delete(self, caller: Caller, kind: str, name: str, claim: Claim) -> None:
        await self._edit(caller, kind, name, "", claim)
        await self._runtime.catalog.refresh()

    async def changes(self, caller: Caller, window: Window, key: Key | None = None) -> Page[Change]:
        caller.token.require("read")
        query = _CHANGES.format("AND (kind, name) = ($4, $5)" if key else "")
        rows, cursor = window.cut(
            await self._runtime.database.pool.fetch(
                query, caller.tenant.name, window.before_id(), window.limit + 1, *(key or ())
            )
        )
        return Page(items=[Change(**row) for row in rows], next=cursor)

    async def _edit(self, caller: Caller, kind: str, name: str, value: str, claim: Claim) -> None:
        asked = pb.EditObjectRequest(
            kind=kind, name=name, value_json=value, revision=claim.revision, take_over=claim.take_over
        )
        await _ask(self._rpcs.EditObject, asked, caller.metadata(), _PATIENT_SECONDS)


def _for(caller: Caller, tenant: Tenant, key: Key) -> ConfiguredObject:
    return described(tenant, key, admin=caller.token.admin)


def described(tenant: Tenant, key: Key, *, admin: bool = False) -> ConfiguredObject:
    if (value := key.within(tenant.config)) is None:
        raise NotFound(f"There is no {key}.")
    owner, revision = objects.owner_of(tenant, key), objects.revision_of(tenant, key)
    shown = objects.shown(value) if admin else concealed(key.kind, objects.shown(value))
    return ConfiguredObject(**key._asdict(), owner=owner, revision=revision, value=shown)
