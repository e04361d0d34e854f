"""Where admin consent returns. Anyone can call it, so the query only says what to ask Microsoft about."""

from datetime import UTC, datetime

from cachetools import TTLCache
from fastapi import Request, Response

from deskhand.catalog.applications import APPLICATIONS
from deskhand.errors import Forbidden
from deskhand.graph.consent import differs, follow_grants, read_state, verify_grant
from deskhand.runtime import Runtime
from deskhand_console.api.problems import explain
from deskhand_console.web.app import HEADERS
from deskhand_console.web.rendering import page

_QUIET_SECONDS = 5


class Callback:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._catalog = runtime.catalog
        self._checked: TTLCache[str, bool] = TTLCache(100_000, _QUIET_SECONDS)

    async def answer(self, request: Request) -> Response:
        query, status = request.query_params, 200
        try:
            if state := query.get("state"):
                title, text = "Authorized", await self._complete(state, declined="error" in query)
            else:
                title, text = "Checking with Microsoft", await self._recheck(query.get("tenant", ""))
        except Exception as error:
            title, (status, text) = "That did not work", explain(error)
        response = page(request, "authorizations/templates/returned.html", status, title=title, text=text)
        response.headers.update(HEADERS)
        return response

    async def _complete(self, state: str, declined: bool) -> str:
        name, application, issued = read_state(self._runtime.keyring, state)
        title = APPLICATIONS[application].title
        grant = await verify_grant(self._runtime.graph, await self._catalog.tenant(name), application)
        await self._catalog.refresh()  # A revocation may have come while Microsoft was being asked.
        stored = (await self._catalog.tenant(name)).authorization(application)
        revoked, asked_at = stored.state == "revoked", datetime.fromtimestamp(issued, UTC)
        too_late = Forbidden(f"{title} was revoked after this link was made. Ask for a new link.")
        if revoked and stored.changed_at and asked_at <= stored.changed_at:
            raise too_late
        if revoked and declined:
            raise Forbidden(f"Consent was not given, so {title} stays revoked.")
        if grant.state == "authorized" if revoked else differs(stored, grant):
            # One may also come this very moment, so the write itself has the last word.
            if not await self._catalog.store.set_authorization(
                name, application, grant, by_person=revoked, asked_at=asked_at
            ):
                raise too_late
            await self._catalog.refresh()
        if grant.state != "authorized":
            raise Forbidden(f"{title} is not authorized. {grant.detail} A new consent can take a minute.")
        return f"{title} is authorized. You can close this page."

    async def _recheck(self, entra_tenant: str) -> str:
        """Says the same of every tenant, known or not."""
        for tenant in (await self._catalog.tenants()).values():
            microsoft = tenant.config.microsoft
            named = microsoft and microsoft.tenant_id.lower() == entra_tenant.lower()
            if named and tenant.name not in self._checked:
                self._checked[tenant.name] = True
                await follow_grants(self._runtime.graph, self._catalog.store, tenant)
                await self._catalog.refresh()
        return "Deskhand checks with Microsoft, and takes up a new consent soon. You can close this page."
