"""What a run that no mail started is told first, and the context that it begins in."""

from deskhand.agenda import Start
from deskhand.catalog.requesters import as_of_today
from deskhand.catalog.tenant import Tenant
from deskhand.flow.authority import Context
from deskhand.models import AssistantMessage, Message
from deskhand.runtime import Runtime
from deskhand_orchestrator import prompt
from deskhand_orchestrator.run import Run

_CHAT = """
SELECT start.content, run.note, turn.context
FROM agenda.starts AS start
JOIN orchestrator.runs AS run ON run.id = start.run_id
JOIN orchestrator.turns AS turn ON turn.run_id = run.id AND turn.number = run.turns
WHERE start.thread = $1 AND start.origin = 'chat' AND run.state = 'completed' AND ($2 OR NOT run.shadow)
ORDER BY start.created_at DESC LIMIT 20
"""
_TURNS = "SELECT messages, context FROM orchestrator.turns WHERE run_id = $1 ORDER BY number"


async def open_run(runtime: Runtime, tenant: Tenant, run: Run, start: Start) -> tuple[list[Message], Context]:
    context, pool = start.context, runtime.database.pool
    told: list[Message] = []
    earlier_work: list[Message] = []
    if start.origin == "chat":
        for row in reversed(await pool.fetch(_CHAT, run.thread, run.context.mode == "shadow")):
            label = Context.model_validate(row["context"]).label
            # An answer that was withheld would have every later one withheld too.
            if not label.barring(context.requester.keys):
                answer = AssistantMessage(role="assistant", text=row["note"] or "Done.", calls=[])
                told += [prompt.request(Start.model_validate(row["content"]), None), answer]
                context = context.having_read(label)
    if start.resumes and (turns := await pool.fetch(_TURNS, start.parent)):
        earlier_work = [message for turn in turns for message in turn["messages"]]
        # That run may have read more, and been joined by more mail, since it set the reminder.
        context = Context.model_validate(turns[-1]["context"])
    if start.origin == "reminder":
        requester = await as_of_today(runtime.directory, tenant, context.requester)
        context = context.model_copy(update={"requester": requester})
    context = context.under(run.context.mode)
    start = start.model_copy(update={"context": context})
    return [*told, prompt.request(start, tenant.zone(context.mailbox), earlier_work)], context
