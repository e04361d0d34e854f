"""Sources and their documents. Without scope admin, a caller meets only what their subject may read."""

from pathlib import PurePosixPath

import grpc
import orjson

from deskhand.apart import apart
from deskhand.entries import NOT_FOUND, UNEXPIRED, readable_with, source_name
from deskhand.errors import NotFound
from deskhand.flow.audience import admits
from deskhand.runtime import Runtime
from deskhand.v1 import knowledge_pb2 as pb
from deskhand.v1.knowledge_pb2_grpc import KnowledgeStub
from deskhand_console.api.callers import Caller
from deskhand_console.api.pages import Page, Window
from deskhand_console.api.remote import Remote, view
from deskhand_console.knowledge.schemas import (
    Answer,
    Document,
    File,
    Hit,
    Indexed,
    Reindexed,
    Search,
    Source,
    StoredDocument,
    WholeDocument,
)

_INDEXING_SECONDS = 6 * 3600
_CONTENT_OF = "deskhand_console.knowledge.files:content_of"
_COLUMNS = "id, title, audience, passages, due_at IS NULL AS indexed, added_at"
_READABLE = f"tenant = $1 AND source = $2 AND {UNEXPIRED} AND ($3::text[] IS NULL OR {readable_with('$3')})"
_PAGE = f"SELECT {_COLUMNS} FROM knowledge.documents WHERE {_READABLE} ORDER BY id LIMIT $4 OFFSET $5"
_ONE = f"SELECT {_COLUMNS}, text FROM knowledge.documents WHERE {_READABLE} AND id = $4"
_SOURCES = "SELECT ARRAY(SELECT name FROM knowledge.sources WHERE tenant = $1)"
_ask = Remote("knowledge")


class Library:
    def __init__(self, runtime: Runtime, channel: grpc.aio.Channel) -> None:
        self._rpcs, self._credential = KnowledgeStub(channel), runtime.credential.metadata
        self._pool, self._directory = runtime.database.pool, runtime.directory

    async def sources(self, caller: Caller) -> list[Source]:
        keys = await self._keys(caller)
        request = pb.ListSourcesRequest(tenant=caller.tenant.name)
        answer = await _ask(self._rpcs.ListSources, request, self._credential())
        return [
            view(Source, it) for it in answer.sources if keys is None or admits(set(it.audience), set(keys))
        ]

    async def documents(self, caller: Caller, source: str, window: Window) -> Page[StoredDocument]:
        place = await self._opened(caller, source)
        rows = await self._pool.fetch(_PAGE, *place, window.limit + 1, window.offset())
        return window.onward([StoredDocument(**row) for row in rows])

    async def document(self, caller: Caller, source: str, document_id: str) -> WholeDocument:
        if not (row := await self._pool.fetchrow(_ONE, *await self._opened(caller, source), document_id)):
            raise NotFound(f"Source {source} has no document {document_id[:200]!r}.")
        return WholeDocument(**row)

    async def put(self, caller: Caller, source: str, documents: list[Document]) -> Indexed:
        caller.token.require("admin")
        given = [pb.Document(**dict(document)) for document in documents]
        request = pb.PutDocumentsRequest(tenant=caller.tenant.name, source=source, documents=given)
        return view(
            Indexed, await _ask(self._rpcs.PutDocuments, request, self._credential(), _INDEXING_SECONDS)
        )

    async def put_file(self, caller: Caller, source: str, file: File) -> Indexed:
        caller.token.require("admin")
        name = PurePosixPath(file.name.strip().replace("\0", ""))
        title, text = orjson.loads(await apart(_CONTENT_OF, file.content, name.suffix.lower()))
        document = Document(id=str(name), title=title or name.stem, text=text, audience=file.audience)
        return await self.put(caller, source, [document])

    async def delete(self, caller: Caller, source: str, document_id: str) -> None:
        caller.token.require("admin")
        request = pb.DeleteDocumentRequest(tenant=caller.tenant.name, source=source, id=document_id)
        await _ask(self._rpcs.DeleteDocument, request, self._credential())

    async def search(self, caller: Caller, asked: Search) -> list[Hit]:
        return [view(Hit, hit) for hit in (await self._find(caller, asked, answer=False)).hits]

    async def answer(self, caller: Caller, asked: Search) -> Answer:
        found = await self._find(caller, asked, answer=True)
        hits = [view(Hit, hit) for hit in found.hits]
        if not found.HasField("answer"):
            return Answer(answer=None, references=hits)
        return Answer(
            answer=found.answer.text or NOT_FOUND, references=[hits[it] for it in found.answer.cited]
        )

    async def reindex(self, caller: Caller) -> Reindexed:
        caller.token.require("admin")
        request = pb.ReindexRequest(tenant=caller.tenant.name)
        return view(Reindexed, await _ask(self._rpcs.Reindex, request, self._credential(), _INDEXING_SECONDS))

    async def _keys(self, caller: Caller) -> list[str] | None:
        caller.token.require("read")
        keys = await caller.limits(self._directory)
        return None if keys is None else list(keys)

    async def _opened(self, caller: Caller, source: str) -> tuple[str, str, list[str] | None]:
        keys, tenant = await self._keys(caller), caller.tenant
        known = {*tenant.config.knowledge_sources, *await self._pool.fetchval(_SOURCES, tenant.name)}
        name = source_name(source, known)
        if name not in known or (keys is not None and not admits(tenant.source_audience(name), set(keys))):
            raise NotFound(f"There is no knowledge source {source[:100]!r} that you may read.")
        return tenant.name, name, keys

    async def _find(self, caller: Caller, asked: Search, answer: bool) -> pb.SearchResponse:
        keys = await self._keys(caller)
        request = pb.SearchRequest(
            tenant=caller.tenant.name,
            reader_keys=keys,
            unrestricted=keys is None,
            answer=answer,
            **dict(asked),
        )
        found: pb.SearchResponse = await _ask(self._rpcs.Search, request, self._credential())
        return found
