"""The forms for each kind of object, with the help that they give."""

from dataclasses import dataclass

from deskhand.catalog.objects import KINDS
from deskhand_console.configuration.guides import agents, systems, tools
from deskhand_console.configuration.sheets import Json, Sheet


@dataclass(frozen=True)
class About:
    title: str
    text: str
    # The sheet for a new one.
    sheet: str


_ABOUT = {
    "agents": About("Agents", "What each is told, and what it may use.", "agent"),
    "mailboxes": About("Mailboxes", "Which agent works each, and who may read it.", "mailbox"),
    "tools": About("Tool settings", "Your HTTP and SQL tools, and settings of any other.", "settings"),
    "tool_sets": About("Tool sets", "Tools that are assigned as one.", "tool-set"),
    "skills": About("Skills", "Know-how that an agent reads when it needs it.", "skill"),
    "prompts": About("Prompt tools", "One model call each, from a template.", "prompt"),
    "client_tools": About("Client tools", "Carried out by the application that started a run.", "client"),
    "flows": About("Flows", "Tool steps with conditions, offered as one tool.", "flow"),
    "connections": About("Connections", "Outside systems, and how to sign in to them.", "connection"),
    "mcp_servers": About("MCP servers", "Tools that someone else runs.", "mcp"),
    "databases": About("Databases", "Where SQL tools run.", "database"),
    "roles": About("Roles", "Permissions, and who holds them.", "role"),
    "knowledge_sources": About("Knowledge sources", "Who may read each source's documents.", "source"),
}
ABOUT = {kind: it for kind, it in _ABOUT.items() if kind in KINDS} | {
    kind: About(kind.replace("_", " ").capitalize(), "", kind) for kind in KINDS if kind not in _ABOUT
}
_GUIDED = agents.SHEETS | tools.SHEETS | systems.SHEETS
# A kind that has no form of its own is edited as JSON.
SHEETS = {it.sheet: Sheet(kind, "object", it.text, "", ()) for kind, it in ABOUT.items()} | _GUIDED


def sheet_for(kind: str, value: Json) -> str:
    return next((it for it in ("sql", "http") if kind == "tools" and it in value), ABOUT[kind].sheet)
