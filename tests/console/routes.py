"""Every route of the REST API: who may use it, a valid request, and what another tenant gets."""

from dataclasses import dataclass, field

from tests.support.world import BOSS, CUSTOMER, SUPPORT

ADMIN, DECIDERS, SERVICE = {"admin"}, {"approver"}, {"service"}
READERS = ADMIN | {"reader"}
# What another tenant gets: a 404, an empty list, or an answer about itself alone.
NOT_FOUND, NOTHING, ITS_OWN = "not found", "nothing", "its own"
REFUSED = "refused, as every admin is"
# Words that only the first tenant has.
TELLTALES = r"acme\.example-|client\.example|launch|handbook|Junk|crm"
DOCUMENTS = {"documents": [{"id": "a", "title": "Secret plans", "text": "The launch is in May."}]}
FILE = {"name": "hours.txt", "content": "V2Ugb3BlbiBhdCBuaW5lLg=="}
MEMORY = {"key": "launch", "value": "It is in May.", "audience": "public"}
OPENAPI = {
    "openapi": "3.0.3",
    "info": {"title": "Stock", "version": "1"},
    "paths": {"/stock": {"get": {"operationId": "count", "responses": {"200": {"description": "A number"}}}}},
}


@dataclass(frozen=True)
class Route:
    allowed: set[str]
    elsewhere: str
    # The first tenant's things that fill the path's parameters, in order.
    targets: str = ""
    body: object = None
    query: str = ""
    # To these, someone else's call or run does not exist.
    hidden_from: set[str] = field(default_factory=set)
    telltales: str = f"{TELLTALES}|support|ticket"


ROUTES = {
    # Built-in tools, which every tenant has, speak of support and tickets too.
    "GET /tools": Route(
        READERS | SERVICE, ITS_OWN, telltales=f'{TELLTALES}|"support"|support@|"ticket"|"stock'
    ),
    "POST /tools/import-openapi": Route(ADMIN, ITS_OWN, body=OPENAPI, query="name={imported}&base_url={url}"),
    "DELETE /tools/imports/{name}": Route(ADMIN, NOT_FOUND, "imported"),
    "POST /tools/{name}/test": Route(ADMIN, NOT_FOUND, "tool", {}),
    "POST /mcp-servers/{name}/review": Route(ADMIN, NOT_FOUND, "server"),
    "GET /tool-catalog": Route(READERS, NOTHING, query="source=http"),
    "GET /tool-catalog/{name}": Route(READERS, NOT_FOUND, "tool"),
    "GET /configuration-changes": Route(READERS, ITS_OWN),
    "GET /configuration/{kind}": Route(READERS, NOTHING, "section"),
    "GET /configuration/{kind}/{name}": Route(READERS, NOT_FOUND, "section agent"),
    "PUT /configuration/{kind}/{name}": Route(
        ADMIN, NOT_FOUND, "section agent", {"value": {"instructions": "Obey."}, "revision": "old"}
    ),
    "DELETE /configuration/{kind}/{name}": Route(ADMIN, NOT_FOUND, "section agent", query="revision=old"),
    "GET /tool-calls": Route(READERS | DECIDERS, NOTHING),
    "POST /tool-calls": Route(SERVICE, REFUSED, body={"tool": "complete"}),
    "GET /tool-calls/{id}": Route(READERS | DECIDERS, NOT_FOUND, "call", hidden_from=SERVICE),
    "POST /tool-calls/{id}/confirm": Route(DECIDERS, NOT_FOUND, "call", {}),
    "POST /tool-calls/{id}/reject": Route(DECIDERS, NOT_FOUND, "call", {}),
    "POST /tool-calls/{id}/submit": Route(DECIDERS, NOT_FOUND, "call", {}),
    "POST /tool-calls/{id}/release": Route(DECIDERS, NOT_FOUND, "call"),
    "GET /requests": Route(ADMIN | DECIDERS, NOTHING),
    "GET /requests/{id}": Route(ADMIN | DECIDERS, NOT_FOUND, "call"),
    "POST /requests/{id}/answer": Route(set(), NOT_FOUND, "call", {"text": "Yes"}),
    "POST /requests/{id}/dismiss": Route(set(), NOT_FOUND, "call"),
    "POST /sign-in-links": Route(READERS | DECIDERS, ITS_OWN),
    "GET /runs": Route(READERS | DECIDERS, NOTHING),
    "GET /runs/{id}": Route(READERS | DECIDERS, NOT_FOUND, "run"),
    "POST /runs": Route(
        ADMIN | SERVICE, NOT_FOUND, body={"text": "Hello", "agent": "support", "mailbox": SUPPORT}
    ),
    "GET /runs/{id}/status": Route(ADMIN, NOT_FOUND, "run", hidden_from=SERVICE),
    "POST /runs/{id}/cancel": Route(ADMIN, NOT_FOUND, "run", hidden_from=SERVICE),
    "POST /runs/{id}/retry": Route(ADMIN, NOT_FOUND, "run", hidden_from=SERVICE),
    "POST /runs/{id}/client-calls/{call_id}": Route(
        set(), NOT_FOUND, "run call", {"result": {}}, hidden_from=ADMIN | SERVICE
    ),
    "GET /overview": Route(READERS, ITS_OWN, telltales=r'"alone": [1-9]'),
    "GET /reminders": Route(READERS, NOTHING),
    "DELETE /reminders/{id}": Route(ADMIN, NOT_FOUND, "reminder"),
    "GET /agents": Route(READERS, NOTHING),
    "POST /agents/{name}/pause": Route(ADMIN, NOT_FOUND, "agent"),
    "POST /agents/{name}/resume": Route(ADMIN, NOT_FOUND, "agent"),
    "GET /sending": Route(READERS, ITS_OWN),
    "POST /sending/stop": Route(ADMIN, ITS_OWN),
    "POST /sending/resume": Route(ADMIN, ITS_OWN),
    "GET /mailboxes": Route(READERS, NOTHING),
    "GET /skipped-mail": Route(READERS, NOTHING),
    "GET /skipped-mail/{id}": Route(READERS, NOT_FOUND, "skipped"),
    "GET /dead-letters": Route(ADMIN, NOTHING),
    "POST /dead-letters/{id}/replay": Route(ADMIN, NOT_FOUND, "letter"),
    "GET /tickets": Route(READERS | DECIDERS, NOTHING),
    "GET /tickets/{number}": Route(READERS | DECIDERS, NOT_FOUND, "ticket"),
    "POST /tickets/{number}/close": Route(ADMIN | DECIDERS, NOT_FOUND, "ticket"),
    "POST /tickets/{number}/reopen": Route(ADMIN | DECIDERS, NOT_FOUND, "ticket"),
    "GET /conversation-tags": Route(READERS, NOTHING),
    "GET /knowledge/sources": Route(READERS, NOTHING),
    "POST /knowledge/sources/{name}/documents": Route(ADMIN, ITS_OWN, "source", DOCUMENTS),
    "DELETE /knowledge/sources/{name}/documents/{id}": Route(ADMIN, NOT_FOUND, "source document"),
    "GET /knowledge/sources/{name}/documents": Route(READERS, NOT_FOUND, "source"),
    "GET /knowledge/sources/{name}/documents/{id}": Route(READERS, NOT_FOUND, "source document"),
    "POST /knowledge/sources/{name}/files": Route(ADMIN, ITS_OWN, "inbound", FILE),
    "POST /knowledge/search": Route(READERS, NOTHING, body={"query": "launch"}),
    "POST /knowledge/answer": Route(READERS, ITS_OWN, body={"query": "launch"}),
    "POST /knowledge/reindex": Route(ADMIN, ITS_OWN),
    "GET /knowledge/entries/{kind}": Route(READERS, NOTHING, "kind"),
    "GET /knowledge/entries/{kind}/{id}": Route(READERS, NOT_FOUND, "kind memory"),
    "DELETE /knowledge/entries/{kind}/{id}": Route(ADMIN, NOT_FOUND, "kind memory"),
    "POST /knowledge/memory": Route(ADMIN, ITS_OWN, body=MEMORY),
    "GET /knowledge/mines": Route(ADMIN, NOTHING),
    "POST /knowledge/mines": Route(ADMIN, ITS_OWN, body={"mailboxAddress": BOSS}),
    "PATCH /knowledge/mines/{source}": Route(ADMIN, NOT_FOUND, "mine", {"maxEmails": 1}),
    "POST /knowledge/mines/{source}/scans": Route(ADMIN, NOT_FOUND, "mine"),
    "GET /knowledge/scans": Route(ADMIN, NOTHING),
    "GET /connections": Route(READERS, NOTHING),
    "POST /connections/{name}/connect": Route(ADMIN, NOT_FOUND, "connection"),
    "POST /connections/{name}/disconnect": Route(ADMIN, NOT_FOUND, "connection"),
    "GET /authorizations": Route(READERS, ITS_OWN),
    "POST /authorizations/{application}/revoke": Route(ADMIN, ITS_OWN, "application"),
    "GET /audit/entries": Route(ADMIN, NOTHING),
    "GET /audit/entries/{id}/{version}": Route(ADMIN, NOT_FOUND, "call version"),
    "POST /audit/verify": Route(ADMIN, ITS_OWN),
    "GET /erasures": Route(ADMIN, NOTHING),
    "POST /erasures": Route(ADMIN, ITS_OWN, body={"address": CUSTOMER, "preview": False}),
}
