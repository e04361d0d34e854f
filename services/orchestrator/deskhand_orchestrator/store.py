"""A run's rows. Every write checks the number of turns, so a repeat or a stale replica changes nothing."""

from datetime import timedelta

from deskhand import agenda
from deskhand.calls import Outcome
from deskhand.catalog.tenant import agent_key
from deskhand.db import Database, Row
from deskhand.flow.authority import Context
from deskhand.mail.message import Mail
from deskhand_orchestrator.run import Arrival, Run, Turn

# Unlike `=`, this keeps the planner off an index that was empty when it last looked, and on the primary key.
IS_LIVE = "state IS NOT DISTINCT FROM 'live'"

_LOAD = f"""
SELECT run.agent, run.thread, run.turns, run.attempts, run.arrivals, run.acted, run.brief, run.origin,
    run.shadow, run.turns_before, run.tokens - run.tokens_before AS tokens,
    last.requests, last.context,
    (SELECT json_agg(messages ORDER BY number) FROM orchestrator.turns WHERE run_id = $1) AS transcript,
    (SELECT json_object_agg(id, outcome) FROM gateway.calls WHERE id = ANY (run.pending)) AS outcomes,
    (SELECT json_build_object('id', id, 'content', content, 'context', context)
     FROM ingest.mails WHERE id = $1 AND run.turns = 0) AS opening
FROM (SELECT) AS always
LEFT JOIN orchestrator.runs AS run ON run.id = $1 AND run.tenant IS NOT DISTINCT FROM $2 AND {IS_LIVE}
LEFT JOIN orchestrator.turns AS last ON last.run_id = $1 AND last.number = run.turns
"""
_QUEUED = """
SELECT id, mail.content, mail.context
FROM orchestrator.runs AS run JOIN ingest.mails AS mail USING (id)
WHERE (run.tenant, run.agent, run.thread) = ($1, $2, $3) AND run.state = 'queued' AND run.turns = 0
ORDER BY id LIMIT 20
"""
# The last turn ends the run at once, unless mail has ever been queued behind it.
_ADD_TURN = f"""
WITH advanced AS (
    UPDATE orchestrator.runs SET
        turns = $2, pending = $3, brief = $4, tokens = tokens + $5::int + $6::int, acted = $7,
        attempts = 0, overtaken = false, note = $8,
        state = CASE WHEN $8::json IS NOT NULL AND arrivals = 0 THEN 'completed' ELSE state END,
        finished_at = CASE WHEN $8::json IS NOT NULL AND arrivals = 0 THEN now() END,
        due_at = CASE WHEN $8::json IS NULL OR arrivals > 0 THEN now() + $9 END
    WHERE id = $1 AND turns = $2 - 1 AND {IS_LIVE}
    RETURNING tenant, state
), stored AS (
    INSERT INTO orchestrator.turns
        (run_id, number, tenant, input_tokens, output_tokens, messages, requests, context)
    SELECT $1, $2, tenant, $5, $6, $10, $11, $12 FROM advanced
){{joining}}
SELECT (SELECT state FROM advanced)
"""
_ADD_TURN_ALONE = _ADD_TURN.format(joining="")
_ADD_TURN_AND_JOIN = _ADD_TURN.format(
    joining=""", joined AS (
    UPDATE orchestrator.runs SET state = 'joined', joined_run = $1, finished_at = now()
    WHERE id = ANY ($13) AND EXISTS (SELECT FROM advanced))"""
)
_UNCHANGED = f"id = $1 AND turns = $2 AND {IS_LIVE}"
_DELAY = (
    f"UPDATE orchestrator.runs SET attempts = attempts + 1, note = $3, due_at = now() + $4 WHERE {_UNCHANGED}"
)
_HOLD = f"UPDATE orchestrator.runs SET held = true, note = $3, due_at = NULL WHERE {_UNCHANGED}"
_SHADOW = "UPDATE orchestrator.runs SET shadow = true WHERE id = $1 AND NOT shadow"
_RELEASE = f"""
UPDATE orchestrator.runs AS run SET held = false, due_at = CASE WHEN {IS_LIVE} THEN now() ELSE due_at END
WHERE held AND NOT EXISTS (SELECT FROM catalog.halts WHERE tenant = run.tenant AND what = $1 || run.agent)
"""
# Calls that sleep on although they were told, as a question does, are not prompted for days on end.
_OVERTAKE = f"""
UPDATE orchestrator.runs SET overtaken = true, due_at = CASE
    WHEN overtaken AND arrivals = $4 AND cardinality($5::uuid[]) = (
        SELECT count(*) FROM gateway.calls
        WHERE id = ANY ($5) AND waited AND state = 'RUNNING' AND busy_until IS NULL)
    THEN NULL ELSE now() + $3 END
WHERE {_UNCHANGED}
"""
# The gateway wakes a run whose calls have waited for a person, so such a run needs no due time.
_PARK = f"""
UPDATE orchestrator.runs SET due_at = NULL
WHERE {_UNCHANGED} AND arrivals = $3 AND cardinality($4::uuid[]) = (
    SELECT count(*) FROM gateway.calls WHERE id = ANY ($4) AND waited AND outcome IS NULL)
"""


class RunStore:
    def __init__(self, database: Database, lease: timedelta) -> None:
        self._database = database
        self._lease = lease

    async def load(self, tenant: str, run_id: str) -> Run | None:
        """None unless the run is live."""
        row = await self._database.grouped(_LOAD, run_id, tenant)
        if row["agent"] is None:
            return None
        opening = _arrival(row["opening"]) if row["opening"] else None
        start = None if row["origin"] == "mail" else await agenda.start_of(self._database, run_id)
        first = None if row["turns"] else opening or start
        context = first.context if first else Context.model_validate(row["context"])
        requests = row["requests"] or []
        outcomes = {call: Outcome.model_validate(it) for call, it in (row["outcomes"] or {}).items() if it}
        for outcome in outcomes.values():
            context = context.having_read(outcome.label).under(outcome.mode)
        outcomes |= {it["id"]: Outcome(error=it["refusal"]) for it in requests if "refusal" in it}
        thread = (tenant, row["agent"], row["thread"])
        queued = await self._database.pool.fetch(_QUEUED, *thread) if row["arrivals"] else []
        return Run(
            run_id,
            *thread,
            turns=row["turns"],
            tokens=row["tokens"],
            attempts=row["attempts"],
            arrivals=row["arrivals"],
            acted=row["acted"] or any(outcome.acts for outcome in outcomes.values()),
            brief=row["brief"],
            transcript=[message for turn in row["transcript"] or () for message in turn],
            requests=requests,
            outcomes=outcomes,
            context=context.under("shadow") if row["shadow"] else context,
            opening=opening,
            queued=[_arrival(it) for it in queued],
            start=start,
            turns_before=row["turns_before"],
        )

    async def add_turn(self, run: Run, turn: Turn) -> str | None:
        """The run's new state, or None if another replica stored this turn first."""
        reply = turn.reply
        row = await self._database.grouped(
            _ADD_TURN_AND_JOIN if turn.joined else _ADD_TURN_ALONE,
            run.id,
            run.turns + 1,
            turn.pending,
            turn.brief,
            reply.input_tokens,
            reply.output_tokens,
            turn.acted,
            reply.message["text"] if turn.is_last else None,
            self._lease,
            [*turn.told, reply.message],
            turn.requests,
            turn.context,
            *([turn.joined] if turn.joined else []),
        )
        state: str | None = row[0]
        return state

    async def delay(self, run: Run, seconds: float, why: str) -> None:
        await self._database.pool.execute(_DELAY, run.id, run.turns, why, timedelta(seconds=seconds))

    async def hold(self, run: Run, why: str) -> None:
        await self._database.pool.execute(_HOLD, run.id, run.turns, why)

    async def mark_shadow(self, run: Run) -> None:
        await self._database.pool.execute(_SHADOW, run.id)

    async def release_resumed(self) -> None:
        await self._database.pool.execute(_RELEASE, agent_key(""))

    async def overtake(self, run: Run) -> None:
        await self._database.pool.execute(
            _OVERTAKE, run.id, run.turns, self._lease, run.arrivals, run.unfinished
        )

    async def park(self, run: Run) -> None:
        await self._database.pool.execute(_PARK, run.id, run.turns, run.arrivals, run.unfinished)


def _arrival(row: Row) -> Arrival:
    return Arrival(row["id"], Mail.model_validate(row["content"]), Context.model_validate(row["context"]))
