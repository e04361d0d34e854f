"""Sources, documents and search."""

from base64 import b64encode
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from deskhand.errors import Invalid
from deskhand_console.api.callers import Caller
from deskhand_console.api.pages import Paging
from deskhand_console.knowledge.library import Library
from deskhand_console.knowledge.schemas import Document, File, Search
from deskhand_console.web.entered import entered
from deskhand_console.web.rendering import done, page
from deskhand_console.web.visitors import Form, Uploads, Visitor

_Id = Annotated[str, Query(max_length=2000)]


def router(library: Library) -> APIRouter:
    routes = APIRouter(prefix="/knowledge")

    @routes.get("")
    async def show_sources(request: Request, visitor: Visitor, window: Paging) -> Response:
        sources = window.of(await library.sources(visitor.caller))
        return page(request, "knowledge/templates/sources.html", sources=sources)

    async def found(request: Request, caller: Caller, query: str, source: str, *, answer: bool) -> Response:
        asked, said = Search(query=query, sources=(source,) if source else None), None
        if answer:
            said = await library.answer(caller, asked)
        hits = said.references if said else await library.search(caller, asked) if query.strip() else []
        names = [it.name for it in await library.sources(caller)]
        return page(request, "knowledge/templates/search.html", hits=hits, said=said, names=names)

    @routes.get("/search")
    async def search(request: Request, visitor: Visitor, q: str = "", source: str = "") -> Response:
        return await found(request, visitor.caller, q, source, answer=False)

    @routes.post("/search")
    async def ask(request: Request, visitor: Visitor, q: str = "", source: str = "") -> Response:
        """A POST, so that no link can spend the model's tokens."""
        return await found(request, visitor.caller, q, source, answer=True)

    @routes.get("/sources/{name}")
    async def show_source(request: Request, visitor: Visitor, name: str, window: Paging) -> Response:
        documents = await library.documents(visitor.caller, name, window)
        return page(request, "knowledge/templates/source.html", name=name, documents=documents)

    @routes.get("/sources/{name}/document")
    async def show_document(request: Request, visitor: Visitor, name: str, id: _Id) -> Response:
        """The id is in the query, since a browser would resolve the dots of one like ../a in a path."""
        document = await library.document(visitor.caller, name, id)
        return page(request, "knowledge/templates/document.html", name=name, document=document)

    @routes.post("/sources/{name}/delete")
    async def delete_document(request: Request, visitor: Visitor, name: str, id: _Id) -> Response:
        await library.delete(visitor.caller, name, id)
        return done(request, f"/knowledge/sources/{name.strip()}", "The document is deleted.")

    @routes.get("/add")
    async def offer(request: Request, visitor: Visitor, source: str = "", title: str = "") -> Response:
        visitor.caller.token.require("admin")
        return await adding(request, visitor.caller, {"source": source, "title": title}, [])

    async def adding(
        request: Request, caller: Caller, typed: dict[str, str], problems: list[str]
    ) -> Response:
        sources, status = await library.sources(caller), 422 if problems else 200
        return page(
            request, "knowledge/templates/add.html", status, sources=sources, typed=typed, problems=problems
        )

    @routes.post("/add")
    async def add(request: Request, visitor: Visitor, form: Form, uploads: Uploads) -> Response:
        """A bad file is reported, and the rest go on."""
        caller, source, problems = visitor.caller, form.get("source", "").strip(), []
        caller.token.require("admin")
        for name, content in uploads:
            try:
                await library.put_file(
                    caller,
                    source,
                    entered(File, {**form, "name": name, "content": b64encode(content)}, ["audience"]),
                )
            except Invalid as refusal:
                problems.append(f"{name} was not added. {refusal}")
        if written := bool(form.get("text", "").strip()) or not uploads:
            try:
                await library.put(caller, source, [_written(form)])
            except Invalid as refusal:
                problems.append(str(refusal))
        count = len(uploads) + written - len(problems)
        added = f"{count} document{'' if count == 1 else 's'} can now be found."
        if problems:
            return await adding(request, caller, form | {"added": added if count else ""}, problems)
        return done(request, f"/knowledge/sources/{source}", added)

    @routes.post("/reindex")
    async def reindex(request: Request, visitor: Visitor) -> Response:
        count = (await library.reindex(visitor.caller)).documents
        return done(request, "/knowledge", f"The index is rebuilt. Documents: {count:,}.")

    return routes


def _written(form: dict[str, str]) -> Document:
    if not (form.get("title", "").strip() and form.get("text", "").strip()):
        raise Invalid("Choose a file, or give both a title and a text.")
    return entered(Document, {**form, "id": form["title"]}, ["audience"])
