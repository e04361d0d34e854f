"""Memories, artifacts and gaps."""

from typing import Literal

from fastapi import APIRouter, Request, Response

from deskhand.entries import RESERVED, recalled
from deskhand.errors import Invalid
from deskhand.flow.audience import fold
from deskhand_console.api.pages import Paging
from deskhand_console.knowledge.entries import Entries, Kind, Memory
from deskhand_console.web.entered import entered
from deskhand_console.web.rendering import done, page
from deskhand_console.web.visitors import Form, Visitor

_Whose = Literal["organization", "people"]
_KINDS: dict[_Whose, Kind] = {"organization": "organization-memory", "people": "person-memory"}


def router(entries: Entries) -> APIRouter:
    routes = APIRouter()

    @routes.get("/memories")
    async def show_memories(
        request: Request, visitor: Visitor, window: Paging, of: _Whose = "organization", q: str = ""
    ) -> Response:
        memories = await entries.page(visitor.caller, _KINDS[of], window, fold(q.strip()))
        told = RESERVED + _KINDS[of] in recalled(visitor.caller.tenant.config)
        return page(request, "knowledge/templates/memories.html", memories=memories, of=of, told=told)

    @routes.get("/memories/edit")
    async def offer(
        request: Request, visitor: Visitor, of: _Whose = "organization", id: str = ""
    ) -> Response:
        visitor.caller.token.require("admin")
        typed = {}
        if id:
            entry = await entries.get(visitor.caller, _KINDS[of], id)
            audiences = [", ".join(it) for it in entry.audiences] or ["public"]
            typed = entry.facts | {"key": entry.title, "value": entry.text}
            # The form takes one audience, and any one of several would admit more people.
            typed |= {"several": "; ".join(audiences)} if audiences[1:] else {"audience": audiences[0]}
        return page(request, "knowledge/templates/memory.html", of=of, typed=typed, problem="")

    @routes.post("/memories/edit")
    async def remember(
        request: Request, visitor: Visitor, form: Form, of: _Whose = "organization"
    ) -> Response:
        visitor.caller.token.require("admin")
        try:
            memory = entered(Memory, form, ["audience"])
            if of == "people" and not memory.contact:
                raise Invalid("Give the address of the person whom the note is on.")
            if form.get("several") and not memory.audience:
                raise Invalid("Say who may read it from now on.")
            await entries.remember(visitor.caller, memory)
        except Invalid as refusal:
            return page(request, "knowledge/templates/memory.html", 422, of=of, typed=form, problem=refusal)
        return done(request, f"/memories?of={of}", "The memory is saved.")

    @routes.post("/memories/{id}/delete")
    async def forget(request: Request, visitor: Visitor, id: str, of: _Whose = "organization") -> Response:
        await entries.delete(visitor.caller, _KINDS[of], id)
        return done(request, f"/memories?of={of}", "The memory is forgotten.")

    @routes.get("/artifacts")
    async def show_artifacts(request: Request, visitor: Visitor, window: Paging) -> Response:
        artifacts = await entries.page(visitor.caller, "artifacts", window, with_text=False)
        return page(request, "knowledge/templates/artifacts.html", artifacts=artifacts)

    @routes.get("/artifacts/{id}")
    async def show_artifact(request: Request, visitor: Visitor, id: str) -> Response:
        artifact = await entries.get(visitor.caller, "artifacts", id)
        return page(request, "knowledge/templates/artifact.html", artifact=artifact)

    @routes.post("/artifacts/{id}/delete")
    async def delete_artifact(request: Request, visitor: Visitor, id: str) -> Response:
        await entries.delete(visitor.caller, "artifacts", id)
        return done(request, "/artifacts", "The artifact is deleted.")

    @routes.get("/knowledge/gaps")
    async def show_gaps(request: Request, visitor: Visitor, window: Paging) -> Response:
        gaps = await entries.page(visitor.caller, "gaps", window)
        return page(request, "knowledge/templates/gaps.html", gaps=gaps)

    @routes.post("/knowledge/gaps/{id}/dismiss")
    async def dismiss_gap(request: Request, visitor: Visitor, id: str) -> Response:
        await entries.delete(visitor.caller, "gaps", id)
        return done(request, "/knowledge/gaps", "The gap is dismissed.")

    return routes
