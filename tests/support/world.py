"""A company on the Microsoft 365 sandbox, with any of Deskhand's services running in this process."""

import asyncio
import inspect
import itertools
from contextlib import AsyncExitStack, asynccontextmanager
from email.message import EmailMessage
from email.utils import formatdate

from deskhand.bus.memory import MemoryBus
from deskhand.catalog.config import Config
from deskhand.catalog.store import revised
from deskhand.catalog.tokens import Token
from deskhand.graph.consent import verify_grants
from deskhand.runtime import open_runtime
from deskhand.settings import Settings
from deskhand_cli.host import host
from deskhand_sandbox.microsoft import Microsoft365
from deskhand_sandbox.model import ModelServer

TENANT = "acme"
SUPPORT, SALES = "support@acme.example", "sales@acme.example"
OWNER, COLLEAGUE, BOSS = "olive@acme.example", "cole@acme.example", "bo@acme.example"
CUSTOMER = "cy@client.example"
SECRET_KEYS = "a-key-for-tests-that-is-long-enough-to-use"
ROLES = {
    "mail": ["Mail.ReadWrite", "Mail.Send"],
    "directory": ["User.Read.All", "GroupMember.Read.All"],
    "mail_search": ["Mail.Read"],
}
_serial = itertools.count()


def mime(sender=CUSTOMER, to=SUPPORT, subject="A question", body="Hello", html=None, files=None, **headers):
    """Header names take _ for -, and `files` maps names to text."""
    message = EmailMessage()
    fields = {"Message_ID": f"<{next(_serial)}@mail.example>", "Date": formatdate(), **headers}
    for name, value in {"From": sender, "To": to, "Subject": subject, **fields}.items():
        message[name.replace("_", "-")] = value
    message.set_content(body)
    if html:
        message.add_alternative(html, subtype="html")
    for name, text in (files or {}).items():
        message.add_attachment(text, filename=name)
    return message.as_bytes()


async def until(condition, seconds=60):
    """Waits for a condition, plain or async, to give something true, and returns that."""
    async with asyncio.timeout(seconds):
        while True:
            found = condition()
            if found := await found if inspect.isawaitable(found) else found:
                return found
            await asyncio.sleep(0.02)


def add_company(m365, domain, people):
    """Returns the organization and its `microsoft` configuration."""
    org = m365.add_organization(domain)
    for address in people:
        org.add_user(address)
    applications = {}
    for name, roles in ROLES.items():
        client_id, secret = f"{domain}-{name}", f"secret-of-{domain}-{name}"
        org.add_application(client_id, secret, roles)
        applications[name] = {"client_id": client_id, "client_secret": secret}
    unpaced = {"sends_per_minute": 10**6, "recipients_per_day": 10**6}
    return org, {"tenant_id": org.id, "applications": applications, **unpaced}


class World:
    """`config` is a plain document: change it, then `apply`. `runtime` belongs to no service."""

    def __init__(self, m365, model, runtime):
        self.m365, self.model, self.runtime = m365, model, runtime
        self.settings, self.bus, self.pool = runtime.settings, runtime.bus, runtime.database.pool
        self.org, microsoft = add_company(m365, "acme.example", (SUPPORT, SALES, OWNER, COLLEAGUE, BOSS))
        self.hosts = []
        self.config = {
            "tenant": TENANT,
            "microsoft": microsoft,
            "mailboxes": {SUPPORT: {"agent": "support", "owner": OWNER, "audience": "organization"}},
            "agents": {
                "support": {
                    "instructions": "Answer from the handbook.",
                    "tools": {"knowledge_base.search": {}, "mailbox_messages.reply:me": {}},
                }
            },
            "knowledge_sources": {"handbook": {"audience": "public"}, "internal": {}},
            # So that `sent` has only what agents send.
            "people": {"tell_owners": False},
        }

    async def apply(self, config=None):
        """Stores it unchecked, so that a test can set up what `deskhand apply` would refuse."""
        config = Config.model_validate(config or self.config)
        store = self.runtime.catalog.store
        tenant = revised(await store.load(config.tenant), config)
        await store.save(tenant, await verify_grants(self.runtime.graph, tenant))
        await self.refresh()

    async def refresh(self):
        for runtime in (self.runtime, *(hosted.runtime for hosted in self.hosts)):
            await runtime.catalog.refresh()

    async def token(self, *scopes, tenant=TENANT, **grants):
        token = Token(tenant=tenant, name=f"token-{next(_serial)}", scopes=scopes, **grants)
        return await self.runtime.catalog.store.create_token(token)

    @asynccontextmanager
    async def running(self, *services, webhook=True, **settings):
        settings = self.settings.model_copy(update=settings)
        async with host(settings, services, self.bus, own_url_is_public=webhook) as hosted:
            self.hosts.append(hosted)
            try:
                yield hosted
            finally:
                self.hosts.remove(hosted)

    def deliver(self, *, auth="pass", mailbox=SUPPORT, folder="inbox", raw=None, **fields):
        return self.m365.deliver(raw or mime(**{"to": mailbox, **fields}), mailbox, auth, folder)


@asynccontextmanager
async def open_world(database_url, folder):
    async with AsyncExitStack() as stack:
        m365, model = Microsoft365(), ModelServer()
        sandbox_url = await stack.enter_async_context(m365.serve())
        settings = Settings(
            database_url=database_url,
            database_connections=6,
            secret_keys=SECRET_KEYS,
            data=folder,
            http_port=0,
            grpc_port=0,
            graph_url=sandbox_url,
            login_url=sandbox_url,
            model="openai:scripted",
            model_url=await stack.enter_async_context(model.serve()),
            private_hosts="127.0.0.0/8, localhost",
            lease_seconds=2,
            drain_seconds=1,
        )
        yield World(m365, model, await stack.enter_async_context(open_runtime(settings, MemoryBus())))
