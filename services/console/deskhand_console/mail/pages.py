from fastapi import APIRouter, Request, Response

from deskhand.bus.dead_letters import request_replay
from deskhand.runtime import Runtime
from deskhand_console.api.pages import Paging
from deskhand_console.mail.dead_letters import dead_letters
from deskhand_console.mail.skipped import identified, skipped_mail
from deskhand_console.web.rendering import done, page
from deskhand_console.web.visitors import Visitor


def router(runtime: Runtime) -> APIRouter:
    routes, database = APIRouter(), runtime.database

    @routes.get("/skipped-mail")
    async def list_skipped_mail(request: Request, visitor: Visitor, window: Paging) -> Response:
        visitor.caller.token.require("read")
        mails = await skipped_mail(database, visitor.caller, window)
        return page(request, "mail/templates/skipped.html", mails=mails)

    @routes.get("/skipped-mail/{id}")
    async def show_skipped_mail(request: Request, visitor: Visitor, id: str) -> Response:
        visitor.caller.token.require("read")
        mail = await identified(runtime, visitor.caller, id)
        return page(request, "mail/templates/skipped_one.html", mail=mail)

    @routes.get("/dead-letters")
    async def list_dead_letters(request: Request, visitor: Visitor, window: Paging) -> Response:
        visitor.caller.token.require("admin")
        letters = await dead_letters(database, visitor.caller, window)
        return page(request, "mail/templates/dead_letters.html", letters=letters)

    @routes.post("/dead-letters/{id}/replay")
    async def replay_dead_letter(request: Request, visitor: Visitor, id: str) -> Response:
        visitor.caller.token.require("admin")
        await request_replay(database, id, visitor.caller.tenant.name)
        return done(request, "/dead-letters", "It is being replayed, and leaves this list if it succeeds.")

    return routes
