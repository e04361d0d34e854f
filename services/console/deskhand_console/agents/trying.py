"""A chat with an agent. Its address holds the chat's name and runs, so the console keeps nothing."""

from collections.abc import Mapping
from typing import Annotated
from urllib.parse import quote

from fastapi import APIRouter, Query, Request, Response
from yarl import URL

from deskhand.catalog.objects import Key
from deskhand.errors import Conflict, Invalid
from deskhand.ids import new_id
from deskhand_console.api.callers import Caller
from deskhand_console.api.problems import explain
from deskhand_console.configuration.objects import Objects, described
from deskhand_console.configuration.pages import REFUSALS
from deskhand_console.runs.control import Control
from deskhand_console.runs.history import History
from deskhand_console.runs.schemas import NewRun
from deskhand_console.tools.catalog import ToolCatalog
from deskhand_console.tools.gateway import Gateway
from deskhand_console.web.forms import fields_of, filled_in
from deskhand_console.web.rendering import go_to, page
from deskhand_console.web.visitors import Form, Visitor

# As many as the model is shown.
_TURNS = 20
# Most answers come within it. The page then follows a slower one.
_WAIT_SECONDS = 3
Short = Annotated[str, Query(max_length=200)]


def router(
    objects: Objects, control: Control, history: History, catalog: ToolCatalog, gateway: Gateway
) -> APIRouter:
    routes = APIRouter()

    async def chat_page(
        request: Request, caller: Caller, name: str, typed: Mapping[str, str], error: Exception | None = None
    ) -> Response:
        caller.token.require("admin")
        tenant, query = await objects.tenant(caller), request.query_params
        stored = described(tenant, Key("agents", name))
        turns = [
            (await history.detail(caller, it), await control.status(caller, it))
            for it in query.get("runs", "").split()[-_TURNS:]
        ]
        rehearsed = {it.tool for run, _ in turns for it in run.calls if it.mode == "shadow"}
        status, cause = explain(error) if error else (200, "")
        return page(
            request,
            "agents/templates/try.html",
            status,
            stored=stored,
            agent=tenant.config.agents[name],
            mailboxes=tenant.mailboxes_of.get(name, []),
            turns=turns,
            reads={it for it in rehearsed if await catalog.only_reads(caller, it)},
            key=new_id(),
            typed=typed,
            fields_of=fields_of,
            cause=cause.splitlines(),
        )

    async def answer(caller: Caller, form: Mapping[str, str]) -> None:
        """To a question that a tool has put to its requester."""
        run_id, call_id = form.get("run", ""), form["call"]
        questions = (await control.status(caller, run_id)).questions
        if not (question := next((it for it in questions if it.call_id == call_id), None)):
            raise Conflict("That question is no longer open.")
        await gateway.submit(caller, call_id, filled_in(fields_of(question.form_schema), form))
        await control.status(caller, run_id, _WAIT_SECONDS)

    @routes.get("/agents/{name}/try")
    async def show(request: Request, visitor: Visitor, name: str) -> Response:
        return await chat_page(request, visitor.caller, name, {})

    @routes.post("/agents/{name}/try")
    async def say(
        request: Request,
        visitor: Visitor,
        form: Form,
        name: str,
        chat: Short = "",
        runs: str = "",
        real: Short = "",
    ) -> Response:
        caller, text = visitor.caller, form.get("text", "")
        caller.token.require("admin")
        key, mailbox = form.get("key", "")[:200], form.get("mailbox", "")[:320]
        chat = chat or key or new_id()
        try:
            if "call" in form:
                await answer(caller, form)
                return go_to(f"/agents/{quote(name)}/try?{request.url.query}#message")
            if not text.strip():
                raise Invalid("Write a message first.")
            asked = NewRun(
                agent=name[:200],
                text=text,
                conversation=chat,
                mailbox=mailbox,
                shadow=real != "yes",
                idempotency_key=key,
                wait_seconds=_WAIT_SECONDS,
            )
            started = await control.start(caller, asked)
        except REFUSALS as error:
            return await chat_page(request, caller, name, form, error)
        shown = " ".join([*runs.split(), started.id][-_TURNS:])
        query = {"real": real, "chat": chat, "mailbox": mailbox, "runs": shown}
        address = URL(f"/agents/{name}/try").with_query({it: value for it, value in query.items() if value})
        return go_to(f"{address}#message")

    return routes
