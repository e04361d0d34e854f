"""The sandbox as a whole: its organizations, its server and its controls."""

import asyncio
import contextlib
from collections import deque
from collections.abc import AsyncIterator
from datetime import datetime
from pathlib import Path
from typing import Any

from aiohttp import web
from yarl import URL

from deskhand_sandbox.microsoft.background import Background
from deskhand_sandbox.microsoft.directory import Application, Contact, Group, Organization, Tenant, User
from deskhand_sandbox.microsoft.errors import SandboxError
from deskhand_sandbox.microsoft.faults import Fault, Faults
from deskhand_sandbox.microsoft.mail.mailbox import restore_mailboxes
from deskhand_sandbox.microsoft.mail.message import is_address
from deskhand_sandbox.microsoft.mail.transport import Transport
from deskhand_sandbox.microsoft.notifications import Notifier, Subscription
from deskhand_sandbox.microsoft.sign_ins import SignIns
from deskhand_sandbox.microsoft.stamps import new_guid
from deskhand_sandbox.microsoft.store import Store
from deskhand_sandbox.microsoft.tokens import Tokens
from deskhand_sandbox.microsoft.web.app import LoggedRequest, build_app
from deskhand_sandbox.microsoft.web.throttle import Throttle
from deskhand_sandbox.microsoft.workplace.calendars import Calendars
from deskhand_sandbox.microsoft.workplace.contacts import Contacts
from deskhand_sandbox.microsoft.workplace.files import Files
from deskhand_sandbox.microsoft.workplace.teams import Teams

REQUEST_LOG_SIZE = 10_000


class Microsoft365:
    """Not thread-safe: call it from the event loop that serves it."""

    def __init__(self, state_file: Path | None = None) -> None:
        self.organizations: dict[str, Organization] = {}
        self.requests: deque[LoggedRequest] = deque(maxlen=REQUEST_LOG_SIZE)
        self.store = Store(state_file)
        self.faults = Faults()
        self.throttle = Throttle()
        self.background = Background()
        self.tokens = Tokens(self.store)
        self.sign_ins = SignIns()
        # What bots have written to people in Teams. It is not kept over a restart.
        self.chats: list[dict[str, Any]] = []
        self.notifier = Notifier(self.store, self.faults, self.background)
        self.transport = Transport(self)
        self.calendars = Calendars(self)
        self.contacts = Contacts(self.store)
        self.files = Files(self.store)
        self.teams = Teams(self.store)
        self._by_tenant_id: dict[str, Organization] = {}
        self._restore()

    @contextlib.asynccontextmanager
    async def serve(self, host: str = "127.0.0.1", port: int = 0) -> AsyncIterator[str]:
        runner = web.AppRunner(
            build_app(self), access_log=None, handler_cancellation=True, shutdown_timeout=1
        )
        async with contextlib.AsyncExitStack() as stack:
            self.store.loop = asyncio.get_running_loop()
            stack.callback(self.store.close)
            await stack.enter_async_context(self.notifier.connected())
            self.background.start()
            stack.push_async_callback(self.background.stop)
            await runner.setup()
            stack.push_async_callback(runner.cleanup)
            stack.callback(self.clear_faults)
            await web.TCPSite(runner, host, port).start()
            yield str(URL.build(scheme="http", host=host, port=runner.addresses[0][1]))

    def add_organization(self, domain: str, tenant_id: str | None = None) -> Organization:
        domain, tenant_id = domain.lower(), tenant_id and tenant_id.lower()
        if not is_address(f"postmaster@{domain}"):
            raise SandboxError(f"{domain!r} is not a domain")
        if known := self.organizations.get(domain) or self._by_tenant_id.get(tenant_id or ""):
            if known.domain != domain or tenant_id not in (None, known.id):
                raise SandboxError(f"{known.domain} already exists, with the tenant ID {known.id}")
            return known
        tenant = Tenant(id=tenant_id or new_guid(), domain=domain)
        self.store.save(tenant)
        return self._index(tenant)

    def retire_organization(self, org: Organization) -> None:
        """Frees its domain and addresses for a new one. For a sandbox without a state file."""
        del self.organizations[org.domain], self._by_tenant_id[org.id]

    def find_organization(self, id_or_domain: str) -> Organization | None:
        return self._by_tenant_id.get(id_or_domain.lower()) or self.organizations.get(id_or_domain.lower())

    def find_application(self, client_id: str) -> Application | None:
        homes = (org for org in self.organizations.values() if client_id in org.applications)
        return next((org.applications[client_id] for org in homes), None)

    def deliver(
        self, mime: bytes, to: str, auth: str, folder: str = "inbox", received_at: datetime | None = None
    ) -> str:
        """Take in a mail. Returns its immutable ID; for a group, that of the first member's copy."""
        return self.transport.receive(mime, to, auth, folder, received_at).id

    @property
    def sent(self) -> list[dict[str, Any]]:
        return self.transport.sent

    @property
    def subscriptions(self) -> dict[str, Subscription]:
        return self.notifier.live()

    def inject(self, /, kind: str, **options: Any) -> Fault:
        fault = Fault(kind, options)
        match kind:
            case "remove_subscriptions":
                self.notifier.remove_all(fault.options.notify)
            case "require_reauthorization":
                self.notifier.require_reauthorization()
            case "expire_delta_tokens":
                for org in self.organizations.values():
                    for box in org.mailboxes.values():
                        box.expire_delta_tokens()
            case _:
                self.faults.active.append(fault)
                return fault
        fault.record_hit()
        return fault

    def clear_faults(self) -> None:
        self.faults.clear()

    def _index(self, tenant: Tenant) -> Organization:
        org = self.organizations[tenant.domain] = self._by_tenant_id[tenant.id] = Organization(self, tenant)
        return org

    def _restore(self) -> None:
        for tenant in self.store.load(Tenant):
            self._index(tenant)
        for entry in (*self.store.load(User), *self.store.load(Group), *self.store.load(Contact)):
            self._by_tenant_id[entry.tenant_id].index(entry)
        for application in self.store.load(Application):
            self._by_tenant_id[application.tenant_id].applications[application.client_id] = application
        boxes = {box.id: box for org in self.organizations.values() for box in org.mailboxes.values()}
        restore_mailboxes(self.store, boxes)
        for box in boxes.values():
            self.transport.finish_filing(box)
