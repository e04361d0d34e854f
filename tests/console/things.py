"""Something of every kind for the desk's tenant, and a way to see that none of it has changed."""

import re

from deskhand.bus.base import Delivery
from deskhand.bus.dead_letters import bury
from tests.console.routes import DOCUMENTS, MEMORY, OPENAPI, ROUTES
from tests.support.world import BOSS, COLLEAGUE, TENANT, until

REMINDER = {
    "reminder_type": "reminder",
    "trigger_in_hours": 5,
    "action_type": "execute_agent",
    "title": "Ask",
}
ARTIFACT = {
    "title": "The launch budget",
    "content": "It is small.",
    "artifact_type": "report",
    "summary": "In short",
}
# All that a route can change.
WATCHED = {
    "catalog.tenants": "*",
    "catalog.authorizations": "*",
    "catalog.halts": "*",
    "catalog.changes": "*",
    "catalog.grants": "*",
    "catalog.sign_ins": "*",
    "console.sessions": "*",
    "console.closed_tickets": "*",
    "bus.dead_letters": "*",
    "agenda.starts": "*",
    "orchestrator.runs": "id, state, erased",
    "gateway.calls": "id, state, version",
    "gateway.requests": "id, state",
    "gateway.tickets": "*",
    "gateway.erasures": "*",
    "knowledge.documents": "*",
    "knowledge.mines": "*",
    "knowledge.scans": "*",
}
STATE = " UNION ALL ".join(
    f"SELECT '{table}', it::text FROM (SELECT {columns} FROM {table} WHERE tenant = '{TENANT}') AS it"
    for table, columns in WATCHED.items()
)


async def furnish(desk):
    """Gives the tenant something of every kind."""
    world, admin, url = desk.world, desk.admin, desk.queue_url
    oauth = {"token_url": f"{url}/token", "authorize_url": f"{url}/authorize", "client_id": "desk"}
    world.config["connections"] = {"crm": {"url": url, "oauth": oauth, "allow_private_address": True}}
    world.config["mcp_servers"] = {"crm": {"connection": "crm"}}
    tools = (
        "tickets.create",
        "conv_tagger",
        "scheduled_actions.create",
        "artifacts.create",
        "report_knowledge_gap",
    )
    world.config["agents"]["support"]["tools"] |= {name: {} for name in tools}
    await world.apply()
    await admin.json("POST", f"tools/import-openapi?name=stock&base_url={url}", OPENAPI)
    await admin.json("POST", "knowledge/sources/handbook/documents", DOCUMENTS)
    await admin.json("POST", "erasures", {"address": "gone@client.example", "preview": False})
    memory = await admin.json("POST", "knowledge/memory", MEMORY)
    mine = await admin.json("POST", "knowledge/mines", {"mailboxAddress": BOSS})
    await admin.json("POST", f"knowledge/mines/{mine['source']}/scans")
    world.deliver(folder="junkemail")
    await desk.run(
        ("tickets_create", {"subject": "Broken", "description": "The lid is cracked."}),
        ("report_knowledge_gap", {"question": "When is the launch party?"}),
        ("conv_tagger", {"tags": ["billing"]}),
        ("scheduled_actions_create", REMINDER | {"action_details": {"agent_id": "support"}}),
    )
    await bury(world.runtime.database, "gone", TENANT, Delivery("mail", b"", "", None), "It broke.")
    await desk.run(("artifacts_create", ARTIFACT), sender=COLLEAGUE, auth="internal")
    [artifact] = (await admin.json("GET", "knowledge/entries/artifacts"))["items"]
    [gap] = (await admin.json("GET", "knowledge/entries/gaps"))["items"]
    call = await desk.waiting_call()
    [reminder] = (await admin.json("GET", "reminders"))["items"]
    await until(
        lambda: world.pool.fetchval("""
            SELECT count(*) = 5 AND EXISTS (SELECT FROM gateway.requests)
            FROM knowledge.documents WHERE due_at IS NULL""")
    )
    return {
        "call": call["id"],
        "run": call["run_id"],
        "reminder": reminder["id"],
        "letter": (await admin.json("GET", "dead-letters"))["items"][0]["id"],
        "skipped": (await admin.json("GET", "skipped-mail"))["items"][-1]["id"],
        "assigned": "tickets.create",
        "memory": memory["id"],
        "artifact": artifact["id"],
        "gap": gap["id"],
        "mine": mine["source"],
        "url": url,
        "agent": "support",
        "section": "agents",
        "application": "mail_search",
        "connection": "crm",
        "server": "crm",
        "imported": "stock",
        "tool": "ticket",
        "ticket": "1",
        "source": "handbook",
        "document": "a",
        "inbound": "uploads",
        "version": "1",
        "sheet": "http",
        "kind": "organization-memory",
    }


async def state_of(desk):
    return set(map(tuple, await desk.world.pool.fetch(STATE)))


def aimed(name, things, table=ROUTES, /, **instead):
    """The method and path of a valid request. `instead` gives other values to parameters of the path."""
    (method, template), route = name.split(), table[name]
    targets = zip(re.findall(r"{(\w+)}", template), route.targets.split(), strict=True)
    path = template.format_map({parameter: things[it] for parameter, it in targets} | instead)
    return method, f"{path}?{route.query.format_map(things)}"
