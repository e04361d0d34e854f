"""Admin consent: the link that asks for it, and the check that it was really given."""

import logging
import time
from typing import cast

from yarl import URL

from deskhand.catalog.applications import APPLICATIONS, ApplicationName
from deskhand.catalog.store import CatalogStore
from deskhand.catalog.tenant import Authorization, Tenant
from deskhand.errors import Forbidden, Invalid, Unavailable
from deskhand.graph.entra import SignInRefused
from deskhand.graph.mailbox import MailboxClient
from deskhand.graph.transport import Graph, GraphRefusal, url_of
from deskhand.keyring import Keyring
from deskhand.settings import Settings

log = logging.getLogger(__name__)

CALLBACK_PATH = "/consent/callback"
_STATE_SECONDS = 3600
_NOT_EXCHANGE = ("directory", "rooms", "people", "files", "teams", "transcripts")
_STATE_PLACE = "a consent link"


def authorize_url(settings: Settings, tenant: Tenant, application: ApplicationName, state: str = "") -> str:
    """Empty until the application has a registration."""
    microsoft, registration = tenant.config.microsoft, tenant.registration(application)
    if not (microsoft and registration):
        return ""
    query = {
        "client_id": registration.client_id,
        "scope": f"{settings.graph_url}/.default",
        "redirect_uri": (settings.public_url or f"http://localhost:{settings.http_port}") + CALLBACK_PATH,
        **({"state": state} if state else {}),
    }
    return str(URL(f"{settings.login_url}/{microsoft.tenant_id}/v2.0/adminconsent").with_query(query))


def issue_state(keyring: Keyring, tenant: Tenant, application: ApplicationName) -> str:
    """For administrators only: with it, a consent also ends an operator's revocation."""
    return keyring.seal(f"{tenant.name} {application} {time.time()}", _STATE_PLACE)


def read_state(keyring: Keyring, state: str) -> tuple[str, ApplicationName, float]:
    """The tenant, the application and when the link was made."""
    try:
        tenant, application, issued = keyring.open(state, _STATE_PLACE).split()
    except Invalid:
        raise Forbidden("This consent link was not made here.") from None
    if time.time() - float(issued) > _STATE_SECONDS:
        raise Forbidden("This consent link has expired. List the tools again for a new one.")
    return tenant, cast(ApplicationName, application), float(issued)


async def verify_grants(graph: Graph, tenant: Tenant) -> dict[str, Authorization]:
    configured = [application for application in APPLICATIONS if tenant.registration(application)]
    return {application: await verify_grant(graph, tenant, application) for application in configured}


async def changed_grants(graph: Graph, tenant: Tenant) -> dict[str, Authorization]:
    """An operator's revocation stands, and so does whatever Microsoft cannot be asked about now."""
    changed: dict[str, Authorization] = {}
    for application in filter(tenant.registration, APPLICATIONS):
        if (stored := tenant.authorization(application)).state == "revoked":
            continue
        try:
            found = await verify_grant(graph, tenant, application)
        except Unavailable as outage:
            log.warning("The grant of application %s was not checked: %s", application, outage)
            continue
        if differs(stored, found):
            changed[application] = found
    return changed


def differs(stored: Authorization, found: Authorization) -> bool:
    """Each write makes every replica load the tenant and sign in again, so only a change is written."""
    return (stored.state, stored.detail) != (found.state, found.detail)


async def follow_grants(graph: Graph, store: CatalogStore, tenant: Tenant) -> None:
    for application, found in (await changed_grants(graph, tenant)).items():
        if await store.set_authorization(tenant.name, application, found, by_person=False):
            log.warning("Application %s of tenant %s is now %s", application, tenant.name, found.state)


async def verify_grant(graph: Graph, tenant: Tenant, application: ApplicationName) -> Authorization:
    """Asks Microsoft, never the callback. Raises Unavailable if Microsoft cannot say."""
    try:
        problem = await _problem(graph, tenant, application)
    except SignInRefused as refusal:
        problem = str(refusal)
    state = "missing" if problem else "authorized"
    return Authorization(identity=tenant.identity(application), state=state, detail=problem)


async def _problem(graph: Graph, tenant: Tenant, application: ApplicationName) -> str:
    # A token from before a revocation still shows its roles.
    token = await graph.entra.token(tenant, application, fresh=True)
    registration = tenant.registration(application)
    if registration and registration.access == "exchange_rbac" and application not in _NOT_EXCHANGE:
        return await _probe_mailboxes(graph, tenant, application)
    lacking = APPLICATIONS[application].lacking(token.roles())
    return f"An administrator has not consented to {' and '.join(lacking)}." if lacking else ""


async def _probe_mailboxes(graph: Graph, tenant: Tenant, application: ApplicationName) -> str:
    """Exchange's role assignments do not show in a token, so the proof is a mailbox that opens."""
    config = tenant.config
    scopes = {address for agent in config.agents.values() for address in agent.mailbox_scopes}
    addresses = sorted(scopes if application == "mail_search" and scopes else config.mailboxes)
    for address in addresses:
        box = MailboxClient(graph, tenant, address, application)
        try:
            if application in ("calendar", "contacts"):
                items = box.user.events if application == "calendar" else box.user.contacts
                await box.session.get(url_of(items, select="id", top=1))
            else:
                await box.well_known_folder("inbox")
        except GraphRefusal:
            continue
        return ""
    return f"No Exchange role assignment opens {', '.join(addresses[:3]) or 'a configured mailbox'}."
