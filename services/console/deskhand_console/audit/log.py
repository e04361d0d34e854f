from datetime import datetime
from typing import Any

import grpc
from pydantic import BaseModel, Field

from deskhand.v1 import audit_pb2 as pb
from deskhand.v1.audit_pb2_grpc import AuditStub
from deskhand_console.api.callers import Caller
from deskhand_console.api.pages import Page, Window
from deskhand_console.api.remote import Remote, view

_VERIFYING_SECONDS = 3600
_ask = Remote("tool-gateway")


class AuditEntry(BaseModel):
    """One change to one call."""

    call_id: str
    version: int
    versions: int = Field(description="How many entries the call has")
    run_id: str
    caller: str = Field(description="The token of a service that called directly. Then there is no run.")
    agent: str
    tool: str
    requester: str
    trust: str = Field(description="How far the requester was proven")
    at: datetime
    state: str = Field(description="What the call became. Empty unless the entry is intact.")
    decided_by: str
    digest: str
    intact: bool = Field(description="Its content still has that digest")
    erased: bool


class ExplainedEntry(AuditEntry):
    explanation: list[str] = Field(description="Why the call stood as it did, and who had decided")
    content: Any


class Verification(BaseModel):
    entries: int
    erased: int
    blocks: int
    head: str = Field(description="The newest block's hash. Compare it with the gateway's log.")
    problems: list[str] = Field(description="Empty if the chain is intact")


class AuditLog:
    def __init__(self, channel: grpc.aio.Channel) -> None:
        self._rpcs = AuditStub(channel)

    async def page(self, caller: Caller, window: Window, filters: dict[str, str]) -> Page[AuditEntry]:
        request = pb.ListAuditEntriesRequest(cursor=window.cursor, limit=window.limit, **filters)
        answer = await _ask(self._rpcs.ListAuditEntries, request, caller.metadata())
        return Page(items=[view(AuditEntry, it) for it in answer.entries], next=answer.next or None)

    async def entry(self, caller: Caller, call_id: str, version: int) -> ExplainedEntry:
        request = pb.GetAuditEntryRequest(call_id=call_id, version=version)
        return view(ExplainedEntry, await _ask(self._rpcs.GetAuditEntry, request, caller.metadata()))

    async def verify(self, caller: Caller) -> Verification:
        request = pb.VerifyAuditRequest()
        answer = await _ask(self._rpcs.VerifyAudit, request, caller.metadata(), _VERIFYING_SECONDS)
        return view(Verification, answer)
