"""Every route of the pages: who may use it, a valid request, and what another tenant gets."""

import re
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field

import httpx
from fastapi.routing import iter_route_contexts

from deskhand_cli.demo.mailbox_page import add_mailbox_page
from deskhand_console.web.app import mounted_pages
from tests.support.world import BOSS, COLLEAGUE, CUSTOMER, OWNER, SUPPORT, TENANT

# Each role's scopes, and its person.
ROLES = {
    "admin": (("admin",), {"subject": BOSS}),
    "approver": (("approve",), {"subject": OWNER}),
    "viewer": (("read",), {"subject": COLLEAGUE}),
    "member": (("answer",), {"subject": COLLEAGUE}),
    "stranger": (("admin", "approve", "answer"), {"subject": "stan@other.example", "tenant": "other"}),
}
ADMIN, APPROVER = {"admin"}, {"approver"}
READERS = ADMIN | {"viewer"}
EVERYONE = READERS | APPROVER | {"member"}
# Words that only the first tenant has.
TELLTALES = r"acme|client\.example|launch|handbook|crm|Broken|billing"


@dataclass(frozen=True)
class Page:
    allowed: set[str]
    # The first tenant's things that fill the path's parameters, in order.
    targets: str = ""
    query: str = ""
    # Words of the first tenant's that its admin sees here, and another tenant must not.
    shows: str = ""
    form: dict[str, str] = field(default_factory=dict)
    # The status that another tenant gets. By default 404 if the path names a thing, and else no error.
    elsewhere: int | None = None
    # Other queries that make it look different.
    variants: tuple[str, ...] = ()


# Those that need no session, each with a query. tests/people and tests/own_tools test what they refuse.
OPEN = {
    "GET /sign-in": "",
    "GET /sign-in/entra": "tenant=acme",
    "GET /sign-in/callback": "state=old&code=old",
    "GET /sign-in/link": "code=old",
    "POST /sign-in/link": "",
    "GET /connections/callback": "state=old&code=old",
}
_REVISED = {"revision": "old"}
PAGES = {
    "POST /sign-out": Page(EVERYONE),
    "GET /": Page(EVERYONE, shows="run waits"),
    "GET /inbox": Page(EVERYONE, shows="acme"),
    "GET /inbox/{id}": Page(ADMIN | APPROVER, "call"),
    "POST /inbox/{id}": Page(APPROVER, "call", form={"action": "reject"}),
    "GET /runs": Page(READERS | APPROVER, shows=CUSTOMER),
    "GET /runs/{id}": Page(READERS | APPROVER, "run"),
    "POST /runs/{id}/cancel": Page(ADMIN, "run"),
    "POST /runs/{id}/retry": Page(ADMIN, "run"),
    "GET /skipped-mail": Page(READERS, shows=SUPPORT),
    "GET /skipped-mail/{id}": Page(READERS, "skipped"),
    "GET /dead-letters": Page(ADMIN, shows="It broke"),
    "POST /dead-letters/{id}/replay": Page(ADMIN, "letter"),
    "GET /tickets": Page(READERS | APPROVER, shows="Broken", variants=("status=closed",)),
    "GET /tickets/tags": Page(READERS, shows="billing"),
    "GET /tickets/{number}": Page(READERS | APPROVER, "ticket"),
    "POST /tickets/{number}/close": Page(ADMIN | APPROVER, "ticket"),
    "POST /tickets/{number}/reopen": Page(ADMIN | APPROVER, "ticket"),
    "GET /reminders": Page(READERS, shows="Open the run"),
    "POST /reminders/{id}/cancel": Page(ADMIN, "reminder"),
    "GET /agents": Page(READERS, shows="/agents/support"),
    "GET /agents/{name}": Page(READERS, "agent"),
    "POST /agents/{name}/mode": Page(ADMIN, "agent", form=_REVISED | {"mode": "shadow"}),
    "POST /agents/{name}/pause": Page(ADMIN, "agent"),
    "POST /agents/{name}/resume": Page(ADMIN, "agent"),
    "GET /agents/{name}/tools": Page(READERS, "agent"),
    "POST /agents/{name}/tools": Page(ADMIN, "agent", form=_REVISED | {"tool": "ticket", "remove": ""}),
    "GET /agents/{name}/tools/{tool}": Page(ADMIN, "agent assigned"),
    "POST /agents/{name}/tools/{tool}": Page(
        ADMIN, "agent assigned", form=_REVISED | {"mode.subject": "ask"}
    ),
    "GET /agents/{name}/add": Page(ADMIN, "agent", "q=calendar"),
    "POST /agents/{name}/add": Page(ADMIN, "agent", form=_REVISED | {"tool": "executions"}),
    "GET /agents/{name}/try": Page(ADMIN, "agent"),
    "POST /agents/{name}/try": Page(ADMIN, "agent", form={"text": "Hello", "mailbox": SUPPORT}),
    "GET /tools": Page(READERS, query="q=ticket", shows='/tools/ticket"'),
    "GET /tools/_new": Page(ADMIN),
    "GET /tools/_import": Page(ADMIN, shows="crm"),
    "POST /tools/_import": Page(ADMIN, form={"name": "a", "document": "{}"}, elsewhere=422),
    "POST /tools/_import/remove": Page(ADMIN, form={"name": "stock"}, elsewhere=404),
    "POST /tools/_review": Page(ADMIN, form={"server": "crm"}, elsewhere=404),
    "GET /tools/{name}": Page(READERS, "tool"),
    "POST /tools/{name}/test": Page(ADMIN, "tool"),
    "GET /configuration": Page(READERS, shows="stock"),
    "GET /configuration/new/{sheet}": Page(ADMIN, "sheet", elsewhere=200),
    "POST /configuration/save": Page(ADMIN, form={"sheet": "agent", "name": "?"}, elsewhere=422),
    "GET /configuration/{kind}": Page(READERS, "section", shows="/support", elsewhere=200),
    "GET /configuration/{kind}/{name}": Page(READERS, "section agent"),
    "POST /configuration/{kind}/{name}/take-over": Page(ADMIN, "section agent", form=_REVISED),
    "POST /configuration/{kind}/{name}/delete": Page(ADMIN, "section agent", form=_REVISED),
    "GET /knowledge": Page(READERS, shows="handbook"),
    "GET /knowledge/search": Page(READERS, query="q=May", shows="launch", variants=("",)),
    "POST /knowledge/search": Page(READERS, query="q=May"),
    "GET /knowledge/sources/{name}": Page(READERS, "source"),
    "GET /knowledge/sources/{name}/document": Page(READERS, "source", "id={document}"),
    "POST /knowledge/sources/{name}/delete": Page(ADMIN, "source", "id={document}"),
    "GET /knowledge/add": Page(ADMIN, shows="handbook"),
    "POST /knowledge/add": Page(ADMIN, form={"source": "notes", "title": "Hours", "text": "From nine."}),
    "POST /knowledge/reindex": Page(ADMIN),
    "GET /knowledge/gaps": Page(READERS, shows="launch"),
    "POST /knowledge/gaps/{id}/dismiss": Page(ADMIN, "gap"),
    "GET /knowledge/mining": Page(ADMIN, shows="/scan"),
    "GET /knowledge/mining/new": Page(ADMIN),
    "POST /knowledge/mining/new": Page(ADMIN, form={"mailbox_address": "stan@other.example"}),
    "GET /knowledge/mining/{source}": Page(ADMIN, "mine"),
    "POST /knowledge/mining/{source}": Page(ADMIN, "mine", form={"max_emails": "1"}),
    "POST /knowledge/mining/{source}/scan": Page(ADMIN, "mine"),
    "GET /memories": Page(READERS, shows="launch", variants=("of=people",)),
    "GET /memories/edit": Page(ADMIN, query="id={memory}", elsewhere=404),
    "POST /memories/edit": Page(ADMIN, form={"key": "hours", "value": "From nine."}),
    "POST /memories/{id}/delete": Page(ADMIN, "memory"),
    "GET /artifacts": Page(READERS, shows="launch"),
    "GET /artifacts/{id}": Page(READERS, "artifact"),
    "POST /artifacts/{id}/delete": Page(ADMIN, "artifact"),
    "GET /microsoft": Page(READERS),
    "POST /microsoft/{application}/revoke": Page(ADMIN, "application", elsewhere=303),
    "GET /mailboxes": Page(READERS, shows=SUPPORT),
    "GET /connections": Page(EVERYONE, shows="crm"),
    "POST /connections": Page(ADMIN, form={"name": "crm", "action": "connect"}, elsewhere=404),
    "GET /audit": Page(ADMIN, shows=CUSTOMER),
    "GET /audit/{id}/{version}": Page(ADMIN, "call version"),
    "POST /audit/verify": Page(ADMIN),
    "GET /sandbox": Page(ADMIN, elsewhere=404),
    "POST /sandbox": Page(ADMIN, form={"who": "customer", "text": "Hello"}, elsewhere=404),
    "POST /sandbox/morning": Page(ADMIN, elsewhere=404),
}


def served(desk):
    """What the router has, with the demo's page added."""
    pages = mounted_pages(desk.hosted.http)
    if "/sandbox" not in pages.state.served:
        add_mailbox_page(desk.hosted, desk.world.m365, TENANT, SUPPORT)
    return {f"{method} {it.path}" for it in iter_route_contexts(pages.routes) for method in it.methods or ()}


async def sign_in_link(desk, role):
    scopes, grants = ROLES[role]
    return (await (await desk.client(*scopes, **grants)).json("POST", "sign-in-links"))["url"]


class Visit:
    """A browser without a window. It follows no redirect, and sends forms with its session's CSRF token."""

    def __init__(self, http):
        self.http, self.csrf = http, ""

    async def __call__(self, method, path, form=None, **options):
        data = {"csrf": self.csrf, **(form or {})} if method == "POST" else None
        return await self.http.request(method, path, data=data, **options)

    async def text(self, path):
        response = await self("GET", path)
        assert response.status_code == 200, response.text
        return response.text


@asynccontextmanager
async def visits(desk):
    """One for each role, and one for `nobody`, who has not signed in."""
    async with AsyncExitStack() as stack:
        made = {}
        for role in (*ROLES, "nobody"):
            http = httpx.AsyncClient(base_url=f"{desk.url}/console", trust_env=False, timeout=60)
            made[role] = visit = Visit(await stack.enter_async_context(http))
            if role in ROLES:
                await visit("POST", "/sign-in/link", {"code": (await sign_in_link(desk, role)).split("=")[1]})
                visit.csrf = re.search(r'name="csrf" value="(\w+)"', await visit.text("/inbox"))[1]
        yield made
