"""Memory that a run is told at its start: only what its requester may read, and with its label."""

from weakref import WeakKeyDictionary

from deskhand.catalog.tenant import Tenant
from deskhand.db import Database
from deskhand.entries import PERSON_MEMORY, UNEXPIRED, narrowest, readable_with, recalled
from deskhand.flow.authority import Context
from deskhand.flow.labels import Label
from deskhand.models import Message, UserMessage

_BYTES_A_TOKEN = 4
_MEMORIES = f"""
    SELECT title, text, label, facts ->> 'category' AS category FROM knowledge.documents
    WHERE tenant = $1 AND source = $2 AND facts <> '{{}}' AND facts @> $3::json::jsonb
        AND {UNEXPIRED} AND {readable_with("$4")}
    ORDER BY (facts ->> 'priority')::int DESC, added_at DESC LIMIT 500
"""
_in_use: WeakKeyDictionary[Tenant, list[str]] = WeakKeyDictionary()


async def recall(
    database: Database, tenant: Tenant, told: list[Message], context: Context
) -> tuple[list[Message], Context]:
    """Takes a run's first messages, and adds a line for each memory above the first one's heading."""
    lines, requester = [], context.requester
    for source in _sources(tenant):
        personal = source == PERSON_MEMORY
        if personal and requester.address not in requester.keys:
            continue  # Nothing proves who wrote.
        about = {"contact": requester.address} if personal else {}
        room = tenant.config.knowledge.memory_tokens * _BYTES_A_TOKEN
        for row in await database.pool.fetch(_MEMORIES, tenant.name, source, about, list(requester.keys)):
            kind = "Note on the sender" if personal else "Organization memory"
            line = " ".join(f"{kind} ({row['category']}, {row['title']}): {row['text']}".split())
            if (size := len(line.encode()) + 1) <= room:
                room -= size
                lines.append(line)
                context = context.having_read(narrowest(Label.model_validate(row["label"])))
    if not lines:
        return told, context
    return [UserMessage(role="user", text="\n".join([*lines, told[0]["text"]])), *told[1:]], context


def _sources(tenant: Tenant) -> list[str]:
    """A tenant that uses no memory pays no query for it."""
    if (sources := _in_use.get(tenant)) is None:
        sources = _in_use[tenant] = recalled(tenant.config)
    return sources
