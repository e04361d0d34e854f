"""What an erasure does to each table. Every table is in one of the three lists, and a test holds that.

In a statement, $1 is the tenant, $2 a pattern for the person's address, $3 the runs and $4 the calls.
Retention has no pattern. Rows that prevent a repeat are emptied, never removed.
"""

from deskhand.entries import HISTORY
from deskhand.flow.authority import Context, Requester, Trust
from deskhand.flow.labels import Label, Source

ERASED = "Erased."
NAMES_THEM = "it::text ~* $2"

# What it covered is no longer known, so nobody may read it.
_CLOSED = Label.of(Source(name="something that was erased", readers=frozenset()), outside=True)
_NOBODY = Context(requester=Requester(address="", trust=Trust.UNVERIFIED), label=_CLOSED, cannot_reply=ERASED)
_LABEL = f"'{_CLOSED.model_dump_json()}'::json"
_CONTEXT = f"'{_NOBODY.model_dump_json()}'::json"
EMPTY_TICKET = f"requester = '', subject = '{ERASED}', description = '', label = {_LABEL}"


def _field(column: str, name: str) -> str:
    """PostgreSQL cannot look into JSON that holds a NUL."""
    return rf"replace({column}::text, '\u0000', '\u0020')::json ->> '{name}'"


# Of a row of gateway.calls named `call`. Its flow would go on without its result and its label.
STEP_IS_NEEDED = f"""EXISTS (
    SELECT FROM gateway.calls AS flow WHERE flow.outcome IS NULL
        AND flow.id = nullif(({_field("call.request", "via")})::json ->> 'parent', '')::uuid)"""


def _remove(table: str, condition: str = NAMES_THEM) -> tuple[str, str]:
    return table, f"DELETE FROM {table} AS it WHERE tenant = $1 AND ({condition})"


def _change(table: str, changes: str, condition: str = NAMES_THEM) -> tuple[str, str]:
    return table, f"UPDATE {table} AS it SET {changes} WHERE tenant = $1 AND ({condition})"


def _unnamed(column: str, kind: str = "text") -> str:
    return rf"{column} = regexp_replace({column}::text, $2, 'erased', 'gi')::{kind}"


_REQUESTS = "SELECT id FROM gateway.requests WHERE subject = ANY ($3 || $4)"

# In order: turns go before documents, so that the history cannot be given a run meanwhile.
STATEMENTS = [
    _change(
        "ingest.mails",
        f"""context = {_CONTEXT}, content = json_build_object(
            'id', message_id, 'thread', thread, 'internet_message_id', '', 'sender', '',
            'subject', '{ERASED}', 'sent_at', {_field("content", "received_at")},
            'received_at', {_field("content", "received_at")})""",
        "id = ANY ($3)",
    ),
    _change("ingest.mails", _unnamed("reason"), "reason ~* $2"),
    _remove("ingest.answers", f"request_id IN ({_REQUESTS})"),
    _remove("orchestrator.turns", "run_id = ANY ($3)"),
    # A run that has completed cannot be retried.
    _change(
        "orchestrator.runs",
        f"""erased = true, note = '"{ERASED}"', pending = '{{}}',
            state = CASE state WHEN 'joined' THEN state ELSE 'completed' END""",
        "id = ANY ($3)",
    ),
    _change(
        "agenda.starts",
        f"""cancellation = CASE WHEN run_id IS NULL THEN '"{ERASED}"'::json END, with_parent = false,
            content = json_build_object(
                'origin', origin, 'agent', agent, 'title', '{ERASED}', 'text', '', 'context', {_CONTEXT})""",
        f"run_id = ANY ($3) OR (parent = ANY ($3) AND cancellation IS NOT NULL) OR {NAMES_THEM}",
    ),
    _change(
        "gateway.calls",
        f"""record = '{{}}', due_at = NULL,
            request = json_build_object(
                'tool', CASE state WHEN 'DONE' THEN {_field("request", "tool")} ELSE 'erased' END,
                'arguments', '{{"erased": true}}', 'agent', {_field("request", "agent")},
                'caller', coalesce({_field("request", "caller")}, ''), 'context', {_CONTEXT}),
            outcome = json_build_object(
                'error', CASE state WHEN 'DONE' THEN '' ELSE '{ERASED}' END,
                'error_kind', coalesce({_field("outcome", "error_kind")}, ''))""",
        "id = ANY ($4)",
    ),
    _remove("agenda.client_calls", "run_id = ANY ($3) OR call_id = ANY ($4)"),
    _remove("gateway.flows", "call_id = ANY ($4)"),
    _change("gateway.sends", f"context = {_CONTEXT}", "call_id = ANY ($4)"),
    _change("gateway.drafts", f"context = {_CONTEXT}, plan = NULL", f"run_id = ANY ($3) OR {NAMES_THEM}"),
    _change(
        "gateway.posts",
        f"sought = '{{}}', requester = '', label = {_LABEL}",
        f"call_id = ANY ($4) OR {NAMES_THEM}",
    ),
    _remove("gateway.files", "id = ANY ($4) OR keeper || ' ' || name || ' ' || label::text ~* $2"),
    _remove("gateway.stand_ins", "address ~* $2"),
    _remove("gateway.notices", "person ~* $2"),
    _remove("gateway.requests", "subject = ANY ($3 || $4)"),
    _change("gateway.requests", ", ".join(_unnamed(it, "text[]") for it in ("asked", "passed_to", "newest"))),
    # Without the row, the session could send what it may not.
    _change("gateway.session_labels", _unnamed("label", "json")),
    _remove("gateway.mcp_sessions", "run_id = ANY ($3) OR subject ~* $2"),
    # Tickets are numbered from the highest that there is.
    _change("gateway.tickets", EMPTY_TICKET),
    _change("console.closed_tickets", _unnamed("closed_by")),
    # Counts no row. With its lock, the ledger cannot go on to enter words that it read before the erasure.
    ("console.ledger", "SELECT FROM console.ledger OFFSET 1 FOR UPDATE"),
    (
        "console.run_terms",
        """DELETE FROM console.run_terms WHERE (term, run_id) IN (
            SELECT unnest(private_terms), id FROM console.ledger_entries WHERE id = ANY ($3))""",
    ),
    _change("console.ledger_entries", "private_terms = '{}'", "id = ANY ($3)"),
    _remove("console.sessions", "person ~* $2"),
    _remove("catalog.grants", "subject ~* $2"),
    _change("catalog.grants", _unnamed("connected_by"), "connected_by ~* $2"),
    _remove("catalog.sign_ins"),
    _change("catalog.authorizations", _unnamed("detail"), "detail ~* $2"),
    _change("catalog.halts", _unnamed("author")),
    _change("catalog.changes", ", ".join((_unnamed("author"), _unnamed("name"), _unnamed("fields", "json")))),
    _change("bus.dead_letters", _unnamed("error"), "error ~* $2"),
    _remove("knowledge.documents", f"source = '{HISTORY}' AND id = ANY ($3::text[])"),
    # What an operator added is theirs to change, so it is only reported.
    _remove(
        "knowledge.documents",
        f"""$2 IS NOT NULL AND label IS NOT NULL AND ({NAMES_THEM} OR source IN (
            SELECT source FROM knowledge.mines WHERE tenant = $1 AND mailbox ~* $2))""",
    ),
    _remove("knowledge.mines", "mailbox ~* $2"),
    _change("knowledge.mines", _unnamed("label", "json")),
    _change("knowledge.scans", "notify = NULL", "notify::text ~* $2"),
    _change("knowledge.scans", ", ".join(_unnamed(it, "json") for it in ("settings", "label"))),
    _change("knowledge.scans", _unnamed("problem")),
    _change("knowledge.receipts", _unnamed("label_json")),
]

# These lose their data in another way.
OTHERWISE_COVERED = {
    "gateway.audit_entries": "Emptied with a proof, for each erased call.",
    "knowledge.passages": "Removed with their document.",
    "catalog.tenants": "An erasure is refused while the configuration names the person.",
    "catalog.tokens": "An erasure is refused while a token names the person.",
    "ingest.mailboxes": "Configured mailboxes only, and removed with their configuration.",
    "ingest.folders": "Removed with their mailbox.",
    "orchestrator.briefs": "Copies of the configuration's instructions and tools.",
}

# Ids, hashes, counts and names from the configuration.
FREE_OF_PERSONAL_DATA = {
    "catalog.past_stops",
    "console.totals",
    "gateway.audit_blocks",
    "gateway.audit_unsealed",
    "gateway.conversation_tags",
    "gateway.erasures",
    "gateway.linkedin_activity",
    "gateway.outside_names",
    "gateway.send_turns",
    "gateway.usage",
    "graph.lanes",
    "ingest.bounces",
    "knowledge.history_marks",
    "knowledge.sources",
    "orchestrator.spend",
    "agenda.lines",
    "public.deskhand_migrations",
    "scheduler.schedules",
    "scheduler.timers",
}
