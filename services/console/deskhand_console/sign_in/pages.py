import re
from datetime import timedelta

from fastapi import APIRouter, Depends, Request, Response
from fastapi.responses import RedirectResponse

from deskhand.console import ROOT
from deskhand.errors import Forbidden, Invalid
from deskhand.rates import Rate
from deskhand.runtime import Runtime
from deskhand_console.sign_in.oidc import CALLBACK, Attempt, Provider
from deskhand_console.sign_in.sessions import Sessions
from deskhand_console.web.rendering import go_to, page
from deskhand_console.web.visitors import Form, Visitor

_HOME = "/"
_ATTEMPT_LIFETIME = timedelta(minutes=15)
_PLACE = "a sign-in"


def router(runtime: Runtime, sessions: Sessions) -> APIRouter:
    routes, provider = APIRouter(), Provider(runtime)
    attempt_cookie = f"{sessions.cookie}-attempt"
    attempts = Rate(runtime.settings.sign_ins_per_second, "sign-ins from this address")

    async def count_attempt(request: Request) -> None:
        attempts.count(request.client and request.client.host)

    @routes.get("/sign-in")
    async def sign_in(request: Request, tenant: str = "", next: str = "") -> Response:
        known = [name for name, it in (await runtime.catalog.tenants()).items() if it.config.people.sign_in]
        chosen = [name for name in known if len(known) == 1 or name.lower() == tenant.strip().lower()]
        values = {"offered": bool(known), "tenant": chosen and chosen[0], "typed": tenant, "next": next}
        return page(request, "sign_in/templates/sign_in.html", 200, **values)

    @routes.get("/sign-in/entra")
    async def to_entra(tenant: str, next: str = "") -> Response:
        own_page = re.fullmatch(rf"{ROOT}((?:/[\w-]{{1,100}}){{1,5}})", next, re.ASCII)
        attempt = Attempt(tenant=tenant, next=own_page[1] if own_page else _HOME)
        response = RedirectResponse(
            provider.authorize_url(await runtime.catalog.tenant(tenant), attempt), 303
        )
        sealed = runtime.keyring.seal(attempt.model_dump_json(), _PLACE)
        sessions.set_cookie(response, attempt_cookie, sealed, _ATTEMPT_LIFETIME)
        return response

    @routes.get(CALLBACK, dependencies=[Depends(count_attempt)])
    async def from_entra(request: Request, state: str = "", code: str = "") -> Response:
        try:
            sealed = request.cookies.get(attempt_cookie, "")
            attempt = Attempt.model_validate_json(runtime.keyring.open(sealed, _PLACE))
        except Invalid:
            attempt = None
        if not attempt or attempt.state != state:
            raise Forbidden("This sign-in took too long, or was started in another browser. Start again.")
        if not code:
            raise Forbidden("Microsoft did not sign you in.")
        person = await provider.person(await runtime.catalog.tenant(attempt.tenant), attempt, code)
        await sessions.begin(response := go_to(attempt.next), attempt.tenant, person)
        sessions.set_cookie(response, attempt_cookie, "", timedelta())
        return response

    @routes.get("/sign-in/link")
    async def offer_link(request: Request, code: str) -> Response:
        """Opening it spends nothing, so a link scanner cannot."""
        return page(request, "sign_in/templates/link.html", code=code)

    @routes.post("/sign-in/link", dependencies=[Depends(count_attempt)])
    async def spend_link(form: Form) -> Response:
        await sessions.spend_link(response := go_to(_HOME), form.get("code", ""))
        return response

    @routes.post("/sign-out")
    async def sign_out(request: Request, visitor: Visitor) -> Response:
        await sessions.end(response := go_to("/sign-in"), request.cookies[sessions.cookie])
        return response

    return routes
