"""An entry for each run that has ended, in tenants where some agent has the `executions` tool."""

from datetime import UTC, datetime
from typing import Any

from deskhand.calls import COMPLETE
from deskhand.catalog.tenant import Tenant
from deskhand.db import Row
from deskhand.entries import HISTORY
from deskhand.flow.audience import ORGANIZATION
from deskhand.flow.authority import Context
from deskhand.flow.labels import Label, Source
from deskhand.mail.message import shorten
from deskhand.runtime import Runtime
from deskhand.tasks import Claims
from deskhand_knowledge.documents.drafts import tidy
from deskhand_knowledge.documents.indexer import Indexer
from deskhand_knowledge.documents.store import lock_source
from deskhand_knowledge.entries.describe import Topics, title_of
from deskhand_knowledge.entries.store import EntryStore, NewEntry

_AT_ONCE = 32
_LONGEST_PART, _LONGEST_ABSTRACT, _LONGEST_STORY = 1500, 3000, 30_000
# Runs do not commit in the order of their times, so each look goes back a little.
# The last turn's context covers the whole transcript, and nothing else is copied but the run's note.
_ENDED = f"""
    SELECT run.id, run.agent, run.state, run.note, run.finished_at, run.origin, last.context,
        mail.content AS mail, start.content AS start,
        (SELECT json_agg(messages ORDER BY number) FROM orchestrator.turns WHERE run_id = run.id) AS turns,
        (SELECT json_agg(outcome) FROM gateway.calls WHERE run_id = run.id) AS outcomes,
        EXISTS (SELECT FROM gateway.calls WHERE run_id = run.id AND waited) AS waited
    FROM orchestrator.runs AS run
    LEFT JOIN orchestrator.turns AS last ON (last.run_id, last.number) = (run.id, run.turns)
    LEFT JOIN ingest.mails AS mail ON mail.id = run.id
    LEFT JOIN agenda.starts AS start ON start.run_id = run.id
    WHERE run.tenant = $1 AND run.state IN ('completed', 'failed') AND NOT (run.erased OR run.shadow)
        AND last.run_id IS NOT NULL
        AND run.finished_at > coalesce(
            (SELECT reached - interval '1 minute' FROM knowledge.history_marks WHERE tenant = $1),
            '-infinity')
        AND NOT EXISTS (
            SELECT FROM knowledge.documents
            WHERE (tenant, source, id) = ($1, '{HISTORY}', run.id::text) AND added_at >= run.finished_at)
    ORDER BY run.finished_at LIMIT {_AT_ONCE}
"""
# An erasure that removes the turns waits for this, and then finds the entry.
_STILL_THERE = "SELECT true FROM orchestrator.turns WHERE run_id = $1 LIMIT 1 FOR SHARE"
# A run that was retried has ended again.
_OUTDATED = f"""
    DELETE FROM knowledge.documents USING unnest($2::text[], $3::timestamptz[]) AS ended (run, at)
    WHERE (tenant, source, id) = ($1, '{HISTORY}', run) AND added_at < at
"""
_MARK = """
    INSERT INTO knowledge.history_marks AS mark VALUES ($1, $2)
    ON CONFLICT (tenant) DO UPDATE SET reached = greatest(mark.reached, $2)
"""


class History:
    def __init__(self, runtime: Runtime, store: EntryStore, indexer: Indexer, topics: Topics) -> None:
        self._runtime = runtime
        self._store = store
        self._indexer = indexer
        self._topics = topics
        # A search waits for what is being indexed.
        self._claims = Claims()

    async def catch_up_all(self) -> bool:
        tenants = (await self._runtime.catalog.tenants()).values()
        wanted = [
            it
            for it in tenants
            if any("executions" in agent.assigned for agent in it.config.agents.values())
            or any("executions" in flow.tools for flow in it.config.flows.values())
        ]
        behind = [await self.catch_up(tenant) for tenant in wanted]
        return any(behind)

    async def catch_up(self, tenant: Tenant) -> bool:
        """True if there are more."""
        async with self._claims.hold(tenant.name):
            return await self._add_ended(tenant)

    async def _add_ended(self, tenant: Tenant) -> bool:
        database = self._runtime.database
        if not (rows := await database.pool.fetch(_ENDED, tenant.name)):
            return False
        entries = [await self._entry(tenant, row) for row in rows]
        async with database.transaction() as connection:
            await lock_source(connection, tenant.name, HISTORY)
            await connection.execute(
                _OUTDATED, tenant.name, [it.id for it in entries], [it.added_at for it in entries]
            )
            added = [
                await self._store.add(connection, entry)
                for entry in entries
                if await connection.fetchval(_STILL_THERE, entry.id)
            ]
            await connection.execute(_MARK, tenant.name, rows[-1]["finished_at"])
        await self._indexer.index(list(filter(None, added)))
        return len(rows) == _AT_ONCE

    async def _entry(self, tenant: Tenant, row: Row) -> NewEntry:
        context, mail = Context.model_validate(row["context"]), row["mail"] or {}
        label = context.label & Label.of(
            Source(name="an earlier run", readers=frozenset({ORGANIZATION, context.requester.address}))
        )
        for outcome in row["outcomes"] or ():
            if outcome and outcome.get("ending") is not None:
                label &= Label.model_validate(outcome["label"])
        messages = [message for turn in row["turns"] for message in turn]
        calls = [call for message in messages for call in message.get("calls", ())]
        # Why a run failed can quote the model's provider, which no label covers.
        ending = str(row["note"] or "") if row["state"] == "completed" else "The run failed."
        # Not from the transcript, which may begin with memory or with earlier work.
        asked = mail or row["start"] or {}
        opening = shorten(asked.get("text") or asked.get("title", ""), _LONGEST_PART)
        named = "" if row["origin"] in ("chat", "task") else asked.get("title")
        title = mail.get("subject") or named or title_of(opening)
        sender = f"{mail.get('sender_name', '')} {context.requester.address}".strip()
        abstract = "\n".join([f"From {sender}", opening, ending, *(call["arguments"] for call in calls)])
        topic = await self._topics.of(tenant, f"{title}\n{opening}")
        executive = row["agent"] in tenant.config.knowledge.executive_agents
        facts = {
            "by": row["agent"],
            "source_type": "caioo" if executive else "integrations" if row["origin"] == "task" else "agents",
            "status": "error" if row["state"] == "failed" else "escalated" if row["waited"] else "completed",
            "topics": [topic] if topic else [],
            "requester": tidy(context.requester.address),
            "tools": sorted({tidy(call["name"])[:64] for call in calls} - {COMPLETE}),
            "summary": tidy(f"{shorten(opening, 300)}\nOutcome: {shorten(ending, 300)}"),
        }
        story = shorten("\n\n".join(filter(None, map(_told, messages))), _LONGEST_STORY)
        ended: datetime = row["finished_at"].astimezone(UTC)
        return NewEntry(
            tenant.name,
            HISTORY,
            row["id"],
            title[:1000],
            story,
            facts,
            label,
            abstract[:_LONGEST_ABSTRACT],
            ended,
        )


def _told(message: dict[str, Any]) -> str:
    if message["role"] == "assistant":
        return "\n".join(
            f"Called {it['name']}: {shorten(it['arguments'], _LONGEST_PART)}" for it in message["calls"]
        )
    heading = f"Result of {message['name']}" if message["role"] == "tool" else "Was told"
    return f"{heading}: {shorten(message['text'], _LONGEST_PART)}"
