import re
from collections.abc import Mapping

from fastapi import APIRouter, Request, Response

from deskhand.catalog.objects import Key, owner_of
from deskhand.errors import Conflict, Invalid, NotFound, Unavailable
from deskhand_console.api.callers import Caller
from deskhand_console.api.pages import Paging, Window
from deskhand_console.api.problems import explain
from deskhand_console.configuration import places
from deskhand_console.configuration.guides import ABOUT, SHEETS, sheet_for
from deskhand_console.configuration.objects import Claim, Objects, Revised, described
from deskhand_console.configuration.sheets import Sheet, from_form, to_form, without_secrets
from deskhand_console.web.rendering import done, page
from deskhand_console.web.visitors import Form, Visitor

# What a form comes back with. A lack of rights is not among them.
REFUSALS = (Invalid, Conflict, NotFound, Unavailable)
_TEMPLATES = "configuration/templates"
_HISTORY = Window("", 8)


def router(objects: Objects) -> APIRouter:
    routes = APIRouter()

    async def editor(
        request: Request, caller: Caller, typed: Mapping[str, str], error: Exception | None = None
    ) -> Response:
        """All that it shows of the object is in `typed`, whether that was read or was sent and refused."""
        tenant, sheet = await objects.tenant(caller), _sheet(typed.get("sheet", ""))
        key = Key(sheet.kind, typed.get("name", "").strip())
        stored = described(tenant, key) if typed.get("revision") and key.within(tenant.config) else None
        status, cause = explain(error) if error else (200, "")
        return page(
            request,
            f"{_TEMPLATES}/editor.html",
            status,
            here=places.home(sheet.kind)[1],
            back=places.home(sheet.kind),
            sheet=sheet,
            typed=without_secrets(sheet, typed),
            cause=_in_labels(cause, sheet, key),
            stored=stored,
            path=places.form_of(key),
            page_path=places.page_of(key),
            about=ABOUT,
            names={it.among: sorted(getattr(tenant.config, it.among)) for it in sheet.entries if it.among},
            changes=(await objects.changes(caller, _HISTORY, key)).items if stored else [],
        )

    async def stored_form(caller: Caller, kind: str, name: str) -> dict[str, str]:
        found = await objects.get(caller, kind, name)
        sheet = sheet_for(kind, found.value)
        place = {"sheet": sheet, "name": found.name, "revision": found.revision}
        return to_form(SHEETS[sheet], found.value) | place

    @routes.get("/configuration")
    async def overview(request: Request, visitor: Visitor, window: Paging) -> Response:
        tenant = await objects.tenant(visitor.caller)
        owners = {
            kind: [owner_of(tenant, Key(kind, it)) for it in getattr(tenant.config, kind)] for kind in ABOUT
        }
        changes = await objects.changes(visitor.caller, window)
        return page(request, f"{_TEMPLATES}/overview.html", about=ABOUT, owners=owners, changes=changes)

    @routes.get("/configuration/new/{sheet}")
    async def begin(
        request: Request, visitor: Visitor, sheet: str, name: str = "", then: str = ""
    ) -> Response:
        visitor.caller.token.require("admin")
        typed = to_form(_sheet(sheet), _sheet(sheet).start) | {"sheet": sheet, "name": name, "then": then}
        return await editor(request, visitor.caller, typed)

    @routes.post("/configuration/save")
    async def save(request: Request, visitor: Visitor, form: Form) -> Response:
        caller, sheet = visitor.caller, _sheet(form.get("sheet", ""))
        caller.token.require("admin")
        if "more" in form:
            return await editor(request, caller, form)
        try:
            revised = Revised(value=from_form(sheet, form), revision=revision_in(form))
            saved = await objects.put(caller, sheet.kind, form.get("name", ""), revised)
        except REFUSALS as error:
            return await editor(request, caller, form, error)
        then = form.get("then", "")
        path = f"/configuration/new/{then}" if then in SHEETS else places.page_of(Key(saved.kind, saved.name))
        return done(request, path, f"Saved {saved.name}. It is in force now.")

    @routes.get("/configuration/{kind}")
    async def listed(request: Request, visitor: Visitor, kind: str, window: Paging, q: str = "") -> Response:
        found = await objects.listed(visitor.caller, kind, window, q)
        return page(request, f"{_TEMPLATES}/list.html", about=ABOUT[kind], found=found, sheets=SHEETS)

    @routes.get("/configuration/{kind}/{name}")
    async def show(request: Request, visitor: Visitor, kind: str, name: str) -> Response:
        return await editor(request, visitor.caller, await stored_form(visitor.caller, kind, name))

    @routes.post("/configuration/{kind}/{name}/take-over")
    async def take_over(request: Request, visitor: Visitor, form: Form, kind: str, name: str) -> Response:
        caller = visitor.caller
        caller.token.require("admin")
        found = await objects.get(caller, kind, name)
        try:
            await objects.put(
                caller, kind, name, Revised(value=found.value, revision=revision_in(form), take_over=True)
            )
        except REFUSALS as error:
            return await editor(request, caller, await stored_form(caller, kind, name), error)
        key = Key(kind, found.name)
        tab = form.get("tab", "")
        path = (
            places.page_of(key) + tab.rstrip("/") if tab in ("/", "/tools", "/add") else places.form_of(key)
        )
        return done(request, path, f"The console owns {found.name} now, and you can change it here.")

    @routes.post("/configuration/{kind}/{name}/delete")
    async def delete(request: Request, visitor: Visitor, form: Form, kind: str, name: str) -> Response:
        caller = visitor.caller
        caller.token.require("admin")
        try:
            await objects.delete(caller, kind, name, Claim(revision=revision_in(form)))
        except REFUSALS as error:
            return await editor(request, caller, await stored_form(caller, kind, name), error)
        return done(request, places.home(kind)[1], f"Deleted {name}.")

    return routes


def revision_in(form: Mapping[str, str]) -> str:
    return form.get("revision", "")[:100]


def _sheet(name: str) -> Sheet:
    if name not in SHEETS:
        raise NotFound(f"There is no form {name[:100]!r}.")
    return SHEETS[name]


def _in_labels(cause: str, sheet: Sheet, key: Key) -> list[str]:
    """Each fault, naming its field as the form does."""
    labels, own = {it.path: it.label for it in sheet.entries} | {"name": "Name"}, re.escape(str(key))
    faults = []
    for fault in filter(None, re.split(rf"\n|; (?={own})", cause)):
        place, colon, words = re.sub(rf"^{own}(: |\.)", "", fault).partition(": ")
        if place in labels and words.startswith("String should match pattern"):
            words = "it is not written as its hint says."
        faults.append(labels.get(place, place) + colon + words)
    return faults
