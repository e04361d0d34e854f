from deskhand_console.configuration.guides.common import (
    APPROVAL_HINT,
    APPROVALS,
    EFFECTS,
    MEANING,
    NAME_HINT,
    NEEDED,
    TOOL_NAME_HINT,
    parameters,
    purpose,
)
from deskhand_console.configuration.sheets import Column, Entry, Group, Sheet

_METHODS = {it: it for it in ("GET", "POST", "PUT", "PATCH", "DELETE")}
_SQL_TYPES = ("nvarchar(200)", "varchar(320)", "text", "int", "bigint", "float", "decimal(18,2)", "bit")
_SQL_TYPES_TOO = ("date", "datetime", "datetimeoffset", "uuid")
_PINNED = (
    "Parameters that must be the verified sender's address, one on each line. They may then read the result."
)
_FILLED = "The model fills these in."

_RULES = Group(
    "Rules",
    (
        Entry("approval", "Ask a person", APPROVAL_HINT, "choice", options=APPROVALS),
        Entry("prompt", "Guidance", "When and how to use it. The model reads this too.", "long"),
        Entry(
            "active", "Active", "Otherwise no agent sees it, and its calls are denied.", "check", default=True
        ),
    ),
    "These hold for every agent that has the tool.",
)
_HTTP = (
    Entry(
        "http.connection",
        "Connection",
        "It holds the server's address and the credentials.",
        "choice",
        options={"": "None: the address is public"},
        among="connections",
    ),
    Entry("http.method", "Method", widget="choice", options=_METHODS, default="POST"),
    Entry(
        "http.url",
        "Address",
        "With a connection a path, as in /orders/{number}. Otherwise a whole https:// address.",
        required=True,
    ),
    parameters(
        "input_schema",
        "Parameters",
        "One named in braces fills the address. The others go in the query, or in the body.",
    ),
)
_HTTP_SAFETY = (
    Entry("http.effect", "Effect", widget="choice", options={"": "As its method suggests", **EFFECTS}),
    Entry("http.pinned_to_requester", "Pinned to the sender", _PINNED, "lines"),
    Entry(
        "http.release_to_requester",
        "Whoever asked may read the result",
        "Even an outsider. For a ticket's number, or what is in stock.",
        "check",
        default=False,
    ),
)
_SQL = (
    Entry("sql.database", "Database", widget="choice", required=True, among="databases"),
    Entry("sql.query", "Query", "One statement. Write each parameter as @name: it is always bound.", "code"),
    Entry("sql.procedure", "Stored procedure", "In place of a query."),
    Entry(
        "sql.parameters",
        "Parameters",
        _FILLED,
        "rows",
        columns=(Column("type", "Type", {it: it for it in (*_SQL_TYPES, *_SQL_TYPES_TOO)}), NEEDED, MEANING),
    ),
)
_SQL_SAFETY = (
    Entry(
        "sql.max_rows", "Most rows", "A read is cut there, and a larger write is rolled back. By default 100."
    ),
    Entry("sql.pinned_to_requester", "Pinned to the sender", _PINNED, "lines"),
    Entry("sql.writes", "It changes data", "The database must allow writes.", "check", default=False),
)
_PROMPT = (
    parameters("input_schema", "Inputs", "The agent fills these in."),
    Entry(
        "template", "Template", "The request to the model. Write an input as {{ inputs.NAME }}.", "code", True
    ),
    Entry("instructions", "Instructions", "How the model is to work. Inputs never go into this.", "long"),
    parameters("output_schema", "Outputs", "The fields of the result. Without any, it is one text."),
)
_MCP = (
    Entry(
        "connection",
        "Connection",
        "Its address is the server's MCP endpoint.",
        "choice",
        True,
        among="connections",
    ),
    Entry(
        "tools",
        "Tools to take",
        "By the server's names. Without any, all are taken, and each is treated as destructive.",
        "rows",
        columns=(Column("effect", "Effect", {"": "Assume the worst", **EFFECTS}),),
    ),
)
_SETTINGS = (
    Entry("display_name", "Display name", "For people. The model does not see it."),
    Entry("description", "Description", "In place of the tool's own.", "long"),
    Entry(
        "required_permissions", "Required permissions", "The requester's roles must grant each line.", "lines"
    ),
)
_SET = (
    Entry("description", "Description"),
    Entry("tools", "Tools", "Their names, one on each line.", "names"),
    Entry("imports", "Whole OpenAPI imports", widget="many", among="imports"),
    Entry(
        "approval", "Ask a person", "For each tool that has no mode of its own.", "choice", options=APPROVALS
    ),
)

SHEETS = {
    "http": Sheet(
        "tools",
        "HTTP tool",
        "One request to a web API.",
        TOOL_NAME_HINT,
        (
            Group("", (purpose(synonym="http.description"),)),
            Group("Request", _HTTP),
            Group("Safety", _HTTP_SAFETY),
            _RULES,
        ),
        {"http": {"method": "GET"}},
    ),
    "sql": Sheet(
        "tools",
        "SQL tool",
        "One statement on PostgreSQL or SQL Server.",
        TOOL_NAME_HINT,
        (
            Group("", (purpose("sql.description"),)),
            Group("Statement", _SQL),
            Group("Safety", _SQL_SAFETY),
            _RULES,
        ),
    ),
    "prompt": Sheet(
        "prompts",
        "prompt tool",
        "One model call, from a template.",
        TOOL_NAME_HINT,
        (Group("", (purpose(),)), Group("Prompt", _PROMPT)),
    ),
    "mcp": Sheet(
        "mcp_servers",
        "MCP server",
        "Saving asks the server for its tools, and accepts them as they are now.",
        "Its tools' names begin with it, as in wiki.search.",
        (Group("", _MCP),),
    ),
    "client": Sheet(
        "client_tools",
        "client tool",
        "The application that started a run carries it out.",
        TOOL_NAME_HINT,
        (
            Group(
                "",
                (
                    purpose(),
                    parameters("input_schema", "Parameters", _FILLED),
                    Entry("effect", "Effect", widget="choice", options=EFFECTS, default="reversible"),
                ),
            ),
        ),
    ),
    "flow": Sheet(
        "flows",
        "flow",
        "Tool steps with conditions, offered as one tool.",
        TOOL_NAME_HINT,
        (Group("", (purpose(), parameters("input_schema", "Inputs", "Steps read them as inputs.NAME."))),),
        {"steps": [{"name": "first", "tool": "knowledge_base.search", "arguments": {"query": "returns"}}]},
    ),
    "settings": Sheet(
        "tools",
        "tool setting",
        "How a tool is offered to every agent, and when it is held.",
        "The name of a tool that exists.",
        (Group("", _SETTINGS), _RULES),
    ),
    "tool-set": Sheet(
        "tool_sets", "tool set", "Tools that are assigned as one.", NAME_HINT, (Group("", _SET),)
    ),
}
