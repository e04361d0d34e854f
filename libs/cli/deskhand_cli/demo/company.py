"""Larkspur Cycles: its people, its agent and its documents."""

from pathlib import Path
from typing import Any

from deskhand.catalog.config import Config

DOMAIN = "larkspur.example"
TENANT, AGENT = "larkspur", "support"
MAILBOX, OWNER = f"support@{DOMAIN}", f"olivia@{DOMAIN}"
ORDERS = f"orders@{DOMAIN}"
PEOPLE = {
    MAILBOX: "Larkspur Support",
    ORDERS: "Larkspur Orders",
    OWNER: "Olivia Marsh",
    f"sam@{DOMAIN}": "Sam Okafor",
    f"priya@{DOMAIN}": "Priya Nair",
}
CUSTOMER = "Casey Lind <casey@customer.example>"
FIRST_SUBJECT = "Returning a helmet"
FIRST_QUESTION = """\
Hello,

The helmet that you sent me is too small, and it is still unused.
For how many days can I return an item, and is the return label free?

Casey"""
REFUND_REQUEST = "Please refund order 1042. It arrived broken."
REFUND = "refund"
# The registrations that people sign in with, and that the Teams bot has.
CLIENTS = {
    it: {"client_id": f"demo-{it}", "client_secret": f"opens-only-the-sandbox-{it}"}
    for it in ("sign_in", "teams")
}
SOURCES = {"handbook": "public", "internal": "organization"}
MEMORIES = (
    {"key": "holidays", "value": "The shop is closed from 24 to 26 December.", "audience": "public"},
    {"key": "tone", "value": "Never promise a delivery date.", "category": "guideline", "priority": 80},
    {"key": "size", "value": "Rides a 54 cm frame.", "contact": "casey@customer.example"},
)

_INSTRUCTIONS = f"""\
You answer the support mailbox of Larkspur Cycles, a shop for bicycles and their parts.
Search the knowledge base before you answer, and say only what it supports. Reply once, briefly and kindly.
If it has no answer, report the gap, open a ticket, and say that a colleague will follow up.
If a customer asks for the refund of an order that they name, issue it, and then tell them the outcome.
If you need a decision, ask {OWNER}.
Forward complaints about injuries or legal matters to {OWNER}.
"""


def configuration(microsoft: dict[str, Any], sandbox_url: str, shop_url: str) -> dict[str, Any]:
    return {
        "tenant": TENANT,
        "microsoft": microsoft,
        "mailboxes": {MAILBOX: {"agent": AGENT, "owner": OWNER, "audience": "organization"}},
        "agents": {
            AGENT: {
                "instructions": _INSTRUCTIONS,
                "tools": [
                    "mailbox_messages.reply:me",
                    "mailbox_messages.get_thread:me",
                    "mailbox_messages.forward:me",
                    "mailbox_messages.update:me",
                    "mailbox_messages.send:me",
                    "scheduled_actions.create",
                    "scheduled_actions.update",
                    "knowledge_base.search",
                    "mailbox_messages.search:other",
                    "request_human_input",
                    "executions",
                    "report_knowledge_gap",
                    "tickets.create",
                    REFUND,
                ],
                "mailbox_scopes": [ORDERS],
            }
        },
        "tools": {REFUND: {"approval_in_background": True, "http": _refund_tool(shop_url)}},
        "people": {
            "admins": OWNER,
            "approvers": OWNER,
            "sign_in": CLIENTS["sign_in"],
            "teams": CLIENTS["teams"] | {"service_url": f"{sandbox_url}/teams"},
        },
        "knowledge_sources": {name: {"audience": audience} for name, audience in SOURCES.items()},
    }


def _refund_tool(shop_url: str) -> dict[str, Any]:
    properties = {"order": {"type": "string", "description": "Its number."}, "reason": {"type": "string"}}
    return {
        "description": "Refund an order in full.",
        "url": f"{shop_url}/refunds",
        "parameters": {"properties": properties, "required": ["order"]},
        "release_to_requester": True,
        "allow_private_address": True,
    }


def readdressed(stored: Config, sandbox_url: str, shop_url: str) -> Config:
    """The stand-ins get new ports at each start. Whatever else was changed stays."""
    document = stored.model_dump(exclude_defaults=True)
    refund = document.get("tools", {}).get(REFUND, {}).get("http", {})
    if refund.get("description") == _refund_tool(shop_url)["description"]:
        refund["url"] = f"{shop_url}/refunds"
    teams = document.get("people", {}).get("teams", {})
    if teams.get("client_id") == CLIENTS["teams"]["client_id"]:
        teams["service_url"] = f"{sandbox_url}/teams"
    return Config.model_validate(document)


def documents(source: str) -> list[dict[str, str]]:
    found = []
    for path in sorted(Path(__file__).with_name(source).glob("*.md")):
        heading, _, text = path.read_text("utf-8").partition("\n")
        found.append({"id": path.stem, "title": heading.removeprefix("# "), "text": text.strip()})
    return found
