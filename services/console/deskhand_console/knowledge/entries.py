"""Memory, artifacts and gaps, for operators."""

from datetime import datetime
from typing import Annotated, Any, Literal

import grpc
import orjson
from pydantic import AfterValidator, BaseModel, Field

from deskhand import entries
from deskhand.errors import NotFound
from deskhand.flow.audience import Address, Audience
from deskhand.flow.labels import Label, Source
from deskhand.flow.links import links_in
from deskhand.ids import new_id
from deskhand.runtime import Runtime
from deskhand.v1 import entries_pb2 as pb
from deskhand.v1.entries_pb2_grpc import EntriesStub
from deskhand.values import Value, to_json
from deskhand_console.api.callers import Caller
from deskhand_console.api.pages import Page, Window
from deskhand_console.api.remote import Remote

Kind = Literal["organization-memory", "person-memory", "artifacts", "gaps", "learned"]
_ask = Remote("knowledge")


class Entry(BaseModel):
    id: str
    title: str
    text: str
    facts: dict[str, Any]
    audiences: list[list[str]] = Field(description="A reader must be in each")
    outside: bool = Field(description="Its run had read text from outside the organization")
    added_at: datetime
    expires_at: datetime | None


class Memory(Value):
    key: Annotated[str, Field(max_length=100), AfterValidator(entries.folded)]
    value: str = Field(max_length=entries.LONGEST_MEMORY, pattern=r"\S")
    contact: Address | None = Field(None, description="Makes it a note on this person")
    category: entries.MemoryCategory | entries.NoteCategory = "fact"
    priority: int = Field(50, ge=1, le=100)
    audience: Audience = Field((), description="By default the organization, and the contact if there is one")


class Written(BaseModel):
    id: str


class Entries:
    def __init__(self, runtime: Runtime, channel: grpc.aio.Channel) -> None:
        self._rpcs, self._credential = EntriesStub(channel), runtime.credential.metadata
        self._directory = runtime.directory

    async def page(
        self, caller: Caller, kind: Kind, window: Window, contact: str | None = None, with_text: bool = True
    ) -> Page[Entry]:
        request = pb.FindEntriesRequest(
            facts_json=to_json([{"contact": contact}] if contact else []).decode(),
            limit=window.limit + 1,
            offset=window.offset(),
            with_text=with_text,
        )
        return window.onward(await self._find(caller, kind, request))

    async def get(self, caller: Caller, kind: Kind, entry_id: str) -> Entry:
        request = pb.FindEntriesRequest(id=entry_id.strip(), limit=1, with_text=True)
        if not ((found := await self._find(caller, kind, request)) and request.id):
            raise NotFound(f"There is no entry {entry_id[:100]!r} of that kind.")
        return found[0]

    async def delete(self, caller: Caller, kind: Kind, entry_id: str) -> None:
        caller.token.require("admin")
        request = pb.DeleteEntryRequest(
            tenant=caller.tenant.name, source=_source(caller, kind), id=entry_id.strip()
        )
        await _ask(self._rpcs.DeleteEntry, request, self._credential())

    async def remember(self, caller: Caller, body: Memory) -> Written:
        caller.token.require("admin")
        about = {"contact": body.contact} if body.contact else {}
        like = about | {"key": body.key}
        readers = entries.memory_limit(body.contact)
        if body.audience:
            readers = Source(name=readers.name, readers=frozenset(body.audience))
        entry = pb.Entry(
            id=new_id(),
            title=like["key"],
            text=body.value.strip(),
            facts_json=to_json({**like, "category": body.category, "priority": body.priority}).decode(),
            label_json=to_json(Label.of(readers, links=links_in(body.value))).decode(),
        )
        request = pb.WriteEntryRequest(
            tenant=caller.tenant.name,
            source=entries.PERSON_MEMORY if about else entries.ORGANIZATION_MEMORY,
            entry=entry,
            mode=pb.WriteEntryRequest.ADD_OR_REPLACE,
            like_json=to_json(like).decode(),
            unrestricted=True,
        )
        return Written(id=(await _ask(self._rpcs.WriteEntry, request, self._credential())).id)

    async def _find(self, caller: Caller, kind: Kind, request: pb.FindEntriesRequest) -> list[Entry]:
        caller.token.require("read")
        request.tenant, request.source = caller.tenant.name, _source(caller, kind)
        request.unrestricted = caller.token.admin
        if not request.unrestricted:
            request.reader_keys.extend(await caller.reader_keys(self._directory))
        return list(map(_view, (await _ask(self._rpcs.FindEntries, request, self._credential())).entries))


def _source(caller: Caller, kind: Kind) -> str:
    if kind != "learned":
        return entries.RESERVED + kind
    caller.token.require("admin")  # The source's own audience is not in its documents' labels.
    return caller.tenant.config.knowledge.agent_source


def _view(entry: pb.Entry) -> Entry:
    label = Label.model_validate_json(entry.label_json)
    return Entry(
        id=entry.id,
        title=entry.title,
        text=entry.text,
        facts=orjson.loads(entry.facts_json),
        audiences=list(entries.audiences_of(label)),
        outside=label.outside,
        added_at=datetime.fromisoformat(entry.added_at),
        expires_at=datetime.fromisoformat(entry.expires_at) if entry.expires_at else None,
    )
