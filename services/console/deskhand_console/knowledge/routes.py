from typing import Annotated

import grpc
from fastapi import APIRouter, Query

from deskhand.catalog.config.fields import Name
from deskhand.flow.audience import Address
from deskhand.mining import MineSettings
from deskhand.runtime import Runtime
from deskhand_console.api.callers import Forwarded
from deskhand_console.api.pages import Page, Paging, WidePaging
from deskhand_console.knowledge.entries import Entries, Entry, Kind, Memory, Written
from deskhand_console.knowledge.library import Library
from deskhand_console.knowledge.mining import Mine, Mining, NewMine, Scan
from deskhand_console.knowledge.schemas import (
    Answer,
    Documents,
    File,
    Hit,
    Indexed,
    Reindexed,
    Search,
    Source,
    StoredDocument,
    WholeDocument,
)


def router(runtime: Runtime, channel: grpc.aio.Channel) -> APIRouter:
    routes = APIRouter(prefix="/knowledge", tags=["knowledge"])
    _add_library(routes, Library(runtime, channel))
    _add_entries(routes, Entries(runtime, channel))
    _add_mining(routes, Mining(runtime, channel))
    return routes


def _add_library(routes: APIRouter, library: Library) -> None:
    @routes.get("/sources")
    async def list_sources(caller: Forwarded, window: WidePaging) -> Page[Source]:
        """Scope read."""
        return window.of(await library.sources(caller))

    @routes.get("/sources/{name}/documents")
    async def list_documents(caller: Forwarded, name: str, window: Paging) -> Page[StoredDocument]:
        """Scope read. By id: what the token's subject may read, and with scope admin everything."""
        return await library.documents(caller, name, window)

    @routes.post("/sources/{name}/documents")
    async def put_documents(caller: Forwarded, name: str, body: Documents) -> Indexed:
        """Scope admin. Adds or replaces documents, and answers once they can be found."""
        return await library.put(caller, name, body.documents)

    @routes.post("/sources/{name}/files")
    async def put_file(caller: Forwarded, name: str, body: File) -> Indexed:
        """Scope admin. The same for a PDF, an Office file, HTML, Markdown, CSV, text or a saved mail."""
        return await library.put_file(caller, name, body)

    @routes.get("/sources/{name}/documents/{id:path}")
    async def get_document(caller: Forwarded, name: str, id: str) -> WholeDocument:
        """Scope read."""
        return await library.document(caller, name, id)

    @routes.delete("/sources/{name}/documents/{id:path}", status_code=204)
    async def delete_document(caller: Forwarded, name: str, id: str) -> None:
        """Scope admin."""
        await library.delete(caller, name, id)

    @routes.post("/search")
    async def search(caller: Forwarded, body: Search) -> Page[Hit]:
        """Scope read. Finds what the token's subject may read, and with scope admin everything."""
        return Page(items=await library.search(caller, body))

    @routes.post("/answer")
    async def ask(caller: Forwarded, body: Search) -> Answer:
        """Scope read. Searches in the same way, and has the model answer from the hits."""
        return await library.answer(caller, body)

    @routes.post("/reindex")
    async def reindex(caller: Forwarded) -> Reindexed:
        """Scope admin. Rebuilds the tenant's index from PostgreSQL."""
        return await library.reindex(caller)


def _add_entries(routes: APIRouter, entries: Entries) -> None:
    @routes.get("/entries/{kind}")
    async def list_entries(
        caller: Forwarded,
        kind: Kind,
        window: Paging,
        contact: Annotated[Address | None, Query()] = None,
        with_text: bool = True,
    ) -> Page[Entry]:
        """Scope read. What the token's subject may read, and with scope admin everything."""
        return await entries.page(caller, kind, window, contact, with_text)

    @routes.get("/entries/{kind}/{id}")
    async def get_entry(caller: Forwarded, kind: Kind, id: str) -> Entry:
        """Scope read."""
        return await entries.get(caller, kind, id)

    @routes.delete("/entries/{kind}/{id}", status_code=204)
    async def delete_entry(caller: Forwarded, kind: Kind, id: str) -> None:
        """Scope admin."""
        await entries.delete(caller, kind, id)

    @routes.post("/memory")
    async def set_memory(caller: Forwarded, body: Memory) -> Written:
        """Scope admin. Replaces any memory with this key and contact."""
        return await entries.remember(caller, body)


def _add_mining(routes: APIRouter, mining: Mining) -> None:
    @routes.get("/mines")
    async def list_mines(caller: Forwarded, window: WidePaging) -> Page[Mine]:
        """Scope admin."""
        return window.of(await mining.mines(caller))

    @routes.post("/mines")
    async def create_mine(caller: Forwarded, body: NewMine) -> Mine:
        """Scope admin. Adds a source, which stays empty until it is scanned."""
        return await mining.save(caller, body, mailbox=body.mailbox_address)

    @routes.patch("/mines/{source}")
    async def update_mine(caller: Forwarded, source: Name, body: MineSettings) -> Mine:
        """Scope admin. Changes the given settings, for later scans."""
        return await mining.save(caller, body, source)

    @routes.post("/mines/{source}/scans")
    async def start_scan(caller: Forwarded, source: Name) -> Scan:
        """Scope admin. Answers at once, with the new scan or the one under way."""
        return await mining.scan(caller, source)

    @routes.get("/scans")
    async def list_scans(caller: Forwarded, window: Paging) -> Page[Scan]:
        """Scope admin. Newest first."""
        return await mining.scans(caller, window)
