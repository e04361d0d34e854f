"""The RPCs for documents."""

import asyncio
import logging
from contextlib import suppress

from deskhand.catalog.tenant import Tenant
from deskhand.entries import source_name
from deskhand.errors import NotFound, Unavailable
from deskhand.models import Model, open_model
from deskhand.rpc import Rpc, unary
from deskhand.runtime import Runtime
from deskhand.v1 import knowledge_pb2 as pb
from deskhand.values import to_json
from deskhand_knowledge.documents.answers import answer
from deskhand_knowledge.documents.drafts import document_id, prepare
from deskhand_knowledge.documents.indexer import Indexer
from deskhand_knowledge.documents.repair import Repair
from deskhand_knowledge.documents.search import Search
from deskhand_knowledge.documents.selection import selection_of
from deskhand_knowledge.documents.sources import scope_of
from deskhand_knowledge.documents.store import DocumentStore
from deskhand_knowledge.embedding.base import Embedder
from deskhand_knowledge.index.base import Index

log = logging.getLogger(__name__)

_DEFAULT_HITS = 10


def _model(runtime: Runtime) -> Model | None:
    try:
        return open_model(runtime.settings, runtime.http)
    except ValueError as error:
        log.warning("Searches will give passages without an answer: %s", error)
        return None


class DocumentRpcs:
    def __init__(self, runtime: Runtime, embedder: Embedder, index: Index) -> None:
        self._runtime = runtime
        self._index = index
        self._store = DocumentStore(runtime.database, runtime.lease)
        self.search = Search(self._store, embedder, index)
        self._model = _model(runtime)
        self.indexer = Indexer(runtime.database, embedder, index, runtime.lease)
        self.repair = Repair(runtime.database, index, self.indexer)

    @unary
    async def PutDocuments(self, request: pb.PutDocumentsRequest, rpc: Rpc) -> pb.PutDocumentsResponse:
        tenant = await self._admit(rpc, request.tenant)
        source = source_name(request.source, await self._store.sources(tenant))
        drafts = await asyncio.to_thread(prepare, request.documents)
        stored = await self._store.put(tenant.name, source, drafts)
        try:
            await self.indexer.index(stored.unindexed)
        except Unavailable as error:
            raise Unavailable(f"The documents are stored, but cannot be found yet. {error}") from None
        await self._forget(stored.replaced)
        return pb.PutDocumentsResponse(indexed=stored.changed, unchanged=len(drafts) - stored.changed)

    @unary
    async def DeleteDocument(self, request: pb.DeleteDocumentRequest, rpc: Rpc) -> pb.DeleteDocumentResponse:
        tenant = await self._admit(rpc, request.tenant)
        source = source_name(request.source, await self._store.sources(tenant))
        revision = await self._store.delete(tenant.name, source, document_id(request.id))
        if revision is None:
            raise NotFound(f"Source {source} has no document {request.id!r}.")
        await self._forget([revision])
        return pb.DeleteDocumentResponse()

    @unary
    async def ListSources(self, request: pb.ListSourcesRequest, rpc: Rpc) -> pb.ListSourcesResponse:
        tenant = await self._admit(rpc, request.tenant)
        counts = dict.fromkeys(tenant.config.knowledge_sources, 0) | await self._store.counts(tenant.name)
        return pb.ListSourcesResponse(
            sources=[
                pb.KnowledgeSource(name=name, audience=sorted(tenant.source_audience(name)), documents=count)
                for name, count in sorted(counts.items())
            ]
        )

    @unary
    async def Search(self, request: pb.SearchRequest, rpc: Rpc) -> pb.SearchResponse:
        tenant = await self._admit(rpc, request.tenant)
        keys = None if request.unrestricted else frozenset(request.reader_keys)
        scope = scope_of(tenant, await self._store.sources(tenant), request.sources, keys)
        if request.facts_json or request.since or request.until:
            scope = await selection_of(scope, request).narrowed(self._runtime.database)
        found, incomplete = await self.search.find(scope, request.query, request.limit or _DEFAULT_HITS)
        hits = [
            pb.Hit(
                document_id=row["id"],
                source=row["source"],
                title=row["title"],
                text=row["text"],
                score=score,
                source_audience=sorted(tenant.source_audience(row["source"])),
                document_audience=row["audience"],
                label_json=to_json(row["label"]).decode() if row["label"] else "",
                facts_json=row["facts"],
                added_at=row["added_at"].isoformat(timespec="seconds"),
            )
            for row, score in found
        ]
        model = self._model if tenant.config.knowledge.answers else None
        answered = await answer(model, request.query, hits) if request.answer else None
        return pb.SearchResponse(hits=hits, incomplete=incomplete, answer=answered)

    @unary
    async def Reindex(self, request: pb.ReindexRequest, rpc: Rpc) -> pb.ReindexResponse:
        tenant = await self._admit(rpc, request.tenant)
        await self.repair.rebuild(tenant.name)
        return pb.ReindexResponse(documents=sum((await self._store.counts(tenant.name)).values()))

    async def _admit(self, rpc: Rpc, tenant: str) -> Tenant:
        self._runtime.credential.verify(rpc)
        return await self._runtime.catalog.tenant(tenant)

    async def _forget(self, revisions: list[str]) -> None:
        # No search returns them now, and the next comparison drops whatever is left.
        with suppress(Unavailable):
            await self._index.remove(revisions)
