"""Fields that several forms have."""

from deskhand_console.configuration.sheets import Column, Entry

APPROVALS = {
    "": "When a rule holds it",
    "required": "Always",
    "agent_decides": "Also if the agent asks",
    "auto": "Only if it could leak",
}
APPROVAL_HINT = (
    "The rules hold a call that could leak, and one that makes a lasting change after reading outside text. "
    "Only the second can be waived."
)
EFFECTS = {
    "read": "Only reads",
    "reversible": "Makes a change that can be undone",
    "outward": "Writes to an outside system",
    "persistent": "Makes a lasting change",
    "destructive": "Destroys something",
}
MODES = {
    "shadow": "Shadow: it reads and plans, and changes nothing",
    "draft": "Draft: nothing leaves without a person",
    "live": "Live: it acts, within the rules",
}
NAME_HINT = "Letters, digits, hyphens, underscores and dots. It cannot be changed later."
TOOL_NAME_HINT = "The model sees it. A letter, then letters, digits and underscores, as in check_stock."
NEEDED = Column("required", "Needed", {"": "Required", "false": "Optional"}, literal=True)
MEANING = Column("description", "What it means")

_TYPES = {
    "str": "Text",
    "int": "Whole number",
    "float": "Number",
    "bool": "Yes or no",
    "str[]": "List of texts",
    "int[]": "List of whole numbers",
}


def purpose(path: str = "description", synonym: str = "") -> Entry:
    hint = "The model reads this to decide when to use the tool."
    return Entry(path, "Description", hint, "long", required=True, synonym=synonym)


def parameters(path: str, label: str, hint: str) -> Entry:
    return Entry(path, label, hint, "rows", columns=(Column("type", "Type", _TYPES), NEEDED, MEANING))


def audience(path: str, label: str, unset: str) -> Entry:
    hint = f"One on each line: public, organization, group:ADDRESS or an address. {unset}"
    return Entry(path, label, hint, "lines")
