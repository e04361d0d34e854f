"""Mined mailboxes and their scans, for operators."""

from datetime import datetime

import grpc
from pydantic import BaseModel

from deskhand.errors import NotFound
from deskhand.flow.audience import ORGANIZATION, Address
from deskhand.flow.labels import Label, Source
from deskhand.ids import new_id
from deskhand.mining import MINES, SCANS, MineSettings
from deskhand.runtime import Runtime
from deskhand.v1 import mining_pb2 as pb
from deskhand.v1.mining_pb2_grpc import MiningStub
from deskhand.values import to_json
from deskhand_console.api.callers import Caller
from deskhand_console.api.pages import Page, Window
from deskhand_console.api.remote import Remote

_ask = Remote("knowledge")
_LABEL = to_json(Label.of(Source(name="a mined source", readers=frozenset({ORGANIZATION})))).decode()
_SCANS = """
SELECT id, source, state, read, indexed, problem, started_at FROM knowledge.scans
WHERE tenant = $1 ORDER BY started_at DESC, id LIMIT $2 OFFSET $3
"""


class NewMine(MineSettings):
    mailbox_address: Address


class Mine(BaseModel):
    source: str
    mailbox: str
    settings: MineSettings


class Scan(BaseModel):
    id: str
    source: str
    state: str
    read: int
    indexed: int
    problem: str
    started_at: datetime


class Mining:
    def __init__(self, runtime: Runtime, channel: grpc.aio.Channel) -> None:
        self._rpcs, self._credential = MiningStub(channel), runtime.credential.metadata
        self._pool = runtime.database.pool

    async def mines(self, caller: Caller) -> list[Mine]:
        caller.token.require("admin")
        return [Mine(**row) for row in await self._pool.fetch(MINES, caller.tenant.name, None)]

    async def mine(self, caller: Caller, source: str) -> Mine:
        caller.token.require("admin")
        if not (row := await self._pool.fetchrow(MINES, caller.tenant.name, source)):
            raise NotFound(f"There is no mined source {source}.")
        return Mine(**row)

    async def save(self, caller: Caller, settings: MineSettings, source: str = "", mailbox: str = "") -> Mine:
        """With a source it changes that mine, and with a mailbox it adds one."""
        caller.token.require("admin")
        request = pb.SaveMineRequest(
            tenant=caller.tenant.name,
            request_id=new_id(),
            source=source,
            mailbox=mailbox,
            settings_json=settings.changes(),
            label_json=_LABEL,
        )
        saved = await _ask(self._rpcs.SaveMine, request, self._credential())
        return await self.mine(caller, saved.source)

    async def scan(self, caller: Caller, source: str) -> Scan:
        caller.token.require("admin")
        request = pb.StartScanRequest(
            tenant=caller.tenant.name,
            request_id=new_id(),
            source=source,
            settings_json="{}",
            label_json=_LABEL,
        )
        started = await _ask(self._rpcs.StartScan, request, self._credential())
        [row] = await self._pool.fetch(SCANS, caller.tenant.name, source, started.scan_id)
        return Scan(**row)

    async def scans(self, caller: Caller, window: Window) -> Page[Scan]:
        caller.token.require("admin")
        rows = await self._pool.fetch(_SCANS, caller.tenant.name, window.limit + 1, window.offset())
        return window.onward([Scan(**row) for row in rows])
