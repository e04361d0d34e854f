from datetime import date, datetime

from pydantic import BaseModel, Field

from deskhand.catalog.applications import APPLICATIONS, ApplicationName
from deskhand.catalog.tenant import Authorization as Grant
from deskhand.catalog.tenant import AuthorizationState, Tenant
from deskhand.errors import Conflict
from deskhand.graph.consent import authorize_url, issue_state
from deskhand.runtime import Runtime
from deskhand_console.api.callers import Caller


class Authorization(BaseModel):
    application: ApplicationName
    title: str
    roles: tuple[str, ...]
    client_id: str | None = Field(description="Null until the application has a registration")
    secret_expires: date | None
    state: AuthorizationState
    detail: str
    changed_at: datetime | None
    authorize_url: str = Field(description="For scope admin. Good for an hour; it also ends a revocation.")


class Applications:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime

    def listed(self, caller: Caller) -> list[Authorization]:
        caller.token.require("read")
        return [self._describe(caller.tenant, name, caller.token.admin) for name in APPLICATIONS]

    async def revoke(self, caller: Caller, application: ApplicationName) -> Authorization:
        caller.token.require("admin")
        name, token, catalog = caller.tenant.name, caller.token, self._runtime.catalog
        if not (identity := caller.tenant.identity(application)):
            raise Conflict(f"{APPLICATIONS[application].title} has no registration, so nothing to revoke.")
        detail = f"Revoked by {token.subject or 'token ' + token.name}."
        revoked = Grant(identity=identity, state="revoked", detail=detail)
        await catalog.store.set_authorization(name, application, revoked, by_person=True)
        await catalog.refresh()
        return self._describe(await catalog.tenant(name), application, admin=True)

    def _describe(self, tenant: Tenant, application: ApplicationName, admin: bool) -> Authorization:
        registration = tenant.registration(application)
        state = issue_state(self._runtime.keyring, tenant, application)
        return Authorization(
            application=application,
            title=APPLICATIONS[application].title,
            roles=APPLICATIONS[application].roles,
            client_id=registration.client_id if registration else None,
            secret_expires=registration.secret_expires if registration else None,
            authorize_url=authorize_url(self._runtime.settings, tenant, application, state) if admin else "",
            **tenant.authorization(application).model_dump(exclude={"identity"}),
        )
