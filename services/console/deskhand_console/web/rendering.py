"""Templates, by their path under this package. Everything in them is escaped."""

import hmac
from datetime import timedelta
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote, unquote, urlencode

from fastapi import Request
from fastapi.responses import HTMLResponse, RedirectResponse

from deskhand.console import ROOT
from deskhand_console.web.filters import FILTERS
from deskhand_console.web.navigation import navigation

if TYPE_CHECKING:
    from jinja2 import Environment, Template

_LONGEST_NOTICE = 300


def page(request: Request, template: "str | Template", status: int = 200, **values: object) -> HTMLResponse:
    visitor = getattr(request.state, "visitor", None)
    notice = _notice(request) if visitor else ""
    shell = {
        "visitor": visitor,
        "sidebar": navigation(visitor.caller.token, request.app.state.served) if visitor else {},
        "here": request.url.path.removeprefix(ROOT),
        "query": request.query_params,
        "with_query": partial(_with_query, request),
        "notice": notice,
        "refreshes": request.method == "GET",
    }
    response = HTMLResponse(_templates().get_template(template).render(shell | values), status)
    if notice:
        request.app.state.sessions.set_cookie(response, _notice_cookie(request), "", timedelta())
    return response


@cache
def template_at(path: Path) -> "Template":
    """One that lives outside this package."""
    return _templates().from_string(path.read_text("utf-8"))


def go_to(path: str) -> RedirectResponse:
    return RedirectResponse(ROOT + path, 303)


def done(request: Request, path: str, notice: str) -> RedirectResponse:
    """Ends an action: the page at `path` shows the notice once. It is signed, so no link can plant one."""
    text, response = quote(notice[:_LONGEST_NOTICE], safe=""), go_to(path)
    value = f"{_signature(request, text)}.{text}"
    request.app.state.sessions.set_cookie(response, _notice_cookie(request), value, timedelta(minutes=1))
    return response


def _notice(request: Request) -> str:
    signature, _, text = request.cookies.get(_notice_cookie(request), "").partition(".")
    if not text or "x-live" in request.headers:
        return ""
    return (
        unquote(text) if hmac.compare_digest(signature.encode(), _signature(request, text).encode()) else ""
    )


def _notice_cookie(request: Request) -> str:
    return f"{request.app.state.sessions.cookie}-notice"


def _signature(request: Request, text: str) -> str:
    return hmac.digest(request.state.visitor.csrf.encode(), text.encode(), "sha256").hex()


def _with_query(request: Request, **changes: object) -> str:
    """This page's address with other parameters. It starts at the first page unless given a cursor."""
    merged = {**request.query_params, "cursor": "", **changes}
    query = urlencode({name: value for name, value in merged.items() if value})
    return quote(request.url.path) + (f"?{query}" if query else "")


@cache
def _templates() -> "Environment":
    from jinja2 import Environment, PackageLoader, StrictUndefined

    templates = Environment(
        loader=PackageLoader("deskhand_console", ""),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.globals["root"] = ROOT
    templates.filters |= FILTERS
    return templates
