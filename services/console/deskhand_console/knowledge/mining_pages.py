from fastapi import APIRouter, Request, Response

from deskhand.catalog.config.fields import Name
from deskhand.errors import Conflict, Invalid
from deskhand.mining import MineSettings
from deskhand_console.api.pages import Paging
from deskhand_console.knowledge.mining import Mining, NewMine
from deskhand_console.web.entered import entered
from deskhand_console.web.rendering import done, page
from deskhand_console.web.visitors import Form, Visitor

_HOME, _FORM = "/knowledge/mining", "knowledge/templates/mine.html"
_LISTS = ("topic_filters", "include_keywords", "exclude_keywords")


def router(mining: Mining) -> APIRouter:
    routes = APIRouter(prefix=_HOME)

    @routes.get("")
    async def show(request: Request, visitor: Visitor, window: Paging) -> Response:
        mines, scans = await mining.mines(visitor.caller), await mining.scans(visitor.caller, window)
        return page(request, "knowledge/templates/mining.html", mines=mines, scans=scans)

    @routes.get("/new")
    async def offer_new(request: Request, visitor: Visitor) -> Response:
        visitor.caller.token.require("admin")
        return page(request, _FORM, mine=None, typed=_as_typed(MineSettings()), problem="")

    @routes.post("/new")
    async def add(request: Request, visitor: Visitor, form: Form) -> Response:
        visitor.caller.token.require("admin")
        try:
            asked = entered(NewMine, form, _LISTS)
            await mining.save(visitor.caller, asked, mailbox=asked.mailbox_address)
        except (Invalid, Conflict) as refusal:
            return page(request, _FORM, 422, mine=None, typed=form, problem=refusal)
        return done(request, _HOME, "The source is added. It stays empty until you scan it.")

    @routes.get("/{source}")
    async def offer(request: Request, visitor: Visitor, source: Name) -> Response:
        mine = await mining.mine(visitor.caller, source)
        return page(request, _FORM, mine=mine, typed=_as_typed(mine.settings), problem="")

    @routes.post("/{source}")
    async def change(request: Request, visitor: Visitor, source: Name, form: Form) -> Response:
        mine = await mining.mine(visitor.caller, source)
        try:
            # Every field counts as given, so that one that was emptied goes back to its default.
            settings = MineSettings.model_construct(**dict(entered(MineSettings, form, _LISTS)))
            await mining.save(visitor.caller, settings, source)
        except Invalid as refusal:
            return page(request, _FORM, 422, mine=mine, typed=form, problem=refusal)
        return done(request, _HOME, "Saved, for later scans.")

    @routes.post("/{source}/scan")
    async def scan(request: Request, visitor: Visitor, source: Name) -> Response:
        await mining.scan(visitor.caller, source)
        return done(request, _HOME, "The scan has started.")

    return routes


def _as_typed(settings: MineSettings) -> dict[str, object]:
    return {name: ", ".join(it) if name in _LISTS else it or "" for name, it in settings}
