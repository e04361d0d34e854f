"""The agent loop. A step reads the run, asks the model once, commits, and only then publishes."""

import logging
from collections.abc import Collection, Sequence
from functools import partial

from deskhand.agenda import FirstCall
from deskhand.calls import model_name
from deskhand.catalog.config.agents import Budgets
from deskhand.catalog.requesters import TOKEN_LAPSED
from deskhand.catalog.tenant import Tenant, agent_key
from deskhand.errors import DeskhandError
from deskhand.models import (
    AssistantMessage,
    Brief,
    Message,
    Model,
    ModelRefused,
    ModelUnavailable,
    Reply,
    ToolCall,
)
from deskhand.models.observed import observed_reply
from deskhand.runtime import Runtime
from deskhand.tasks import Claims, backoff
from deskhand.telemetry import span
from deskhand.values import to_json
from deskhand_orchestrator import budgets, prompt, sequels, spend, topics
from deskhand_orchestrator.briefs import Briefs
from deskhand_orchestrator.memory import recall
from deskhand_orchestrator.openings import open_run
from deskhand_orchestrator.run import Run, Turn
from deskhand_orchestrator.store import RunStore
from deskhand_orchestrator.threads import Threads

log = logging.getLogger(__name__)


class Loop:
    def __init__(self, runtime: Runtime, model: Model | None, briefs: Briefs, threads: Threads) -> None:
        self.claims = Claims()
        self._runtime = runtime
        self._model = model
        self._briefs = briefs
        self._threads = threads
        self._store = RunStore(runtime.database, runtime.lease)

    async def advance(self, tenant: str, run_id: str, *, overdue: bool = False) -> bool:
        """Take the run as far as it can go now. False if it was found not to be live."""
        async with self.claims.hold(run_id):
            while run := await self._store.load(tenant, run_id):
                if run.unfinished:
                    if overdue:
                        await self._recheck(run)
                    return True
                attributes = {
                    "gen_ai.operation.name": "invoke_agent",
                    "gen_ai.provider.name": self._model.provider if self._model else "none",
                    "gen_ai.agent.name": run.agent,
                    "gen_ai.conversation.id": run.id,
                    "deskhand.tenant": tenant,
                }
                with span(f"invoke_agent {run.agent}", attributes):
                    if not await self._step(run):
                        return True
            return False

    async def _step(self, run: Run) -> bool:
        """True if there may be another step to take at once."""
        tenant = await self._runtime.catalog.tenant(run.tenant)
        agent = tenant.config.agents.get(run.agent)
        run.context = run.context.under(agent.mode) if agent else run.context
        if run.context.mode == "shadow":
            await self._store.mark_shadow(run)
        if agent and agent.classic and not any(it.again for it in run.outcomes.values()):
            run.queued = []  # Each mail gets a run of its own, unless it answers a question.
        obstacle = budgets.exhausted(agent.budgets, run) if agent else f"Agent {run.agent} was removed."
        if (ending := run.ending) is not None and (obstacle or not run.joining()[0]):
            return not await self._threads.end(run, "completed", ending)
        if run.context.token and await self._runtime.catalog.has_lapsed(tenant, run.context.token):
            return not await self._threads.end(run, "cancelled", TOKEN_LAPSED)
        if obstacle or not agent:
            return await self._fail(run, obstacle)
        if pauser := tenant.halts.get(agent_key(run.agent)):
            await self._store.hold(run, f"Agent {run.agent} was paused by {pauser}.")
            return False
        try:
            turn = await self._take_turn(tenant, agent.budgets, run)
        except (ModelRefused, topics.Unhandled) as refusal:
            return await self._fail(run, str(refusal))
        except (ModelUnavailable, DeskhandError) as outage:
            log.warning("Run %s is delayed: %s", run.id, outage)
            wait = backoff(run.attempts, getattr(outage, "retry_after", None), longest=60)
            await self._store.delay(run, wait, str(outage))
            return False
        if turn.context.mode == "shadow" and (turn.joined or run.start):
            await self._store.mark_shadow(run)  # What it has just taken in may be what made it so.
        state = await self._store.add_turn(run, turn)
        if state == "completed":
            self._threads.announce_end(run.tenant, run.id, run.agent, state, run.start)
        if state == "live":
            self._threads.request(run.tenant, run.id, turn.pending)
        return state == "live" and not turn.pending

    async def _take_turn(self, tenant: Tenant, limits: Budgets, run: Run) -> Turn:
        opening: list[Message] = []
        start = None if run.turns else run.start
        if start:
            opening, run.context = await open_run(self._runtime, tenant, run, start)
        if any(it.response or it.again for it in run.outcomes.values()):
            instructions = tenant.config.agents[run.agent].instructions
            if turn := await sequels.take_turn(run, instructions, partial(self._ask, tenant, run)):
                return turn
        has_topics = tenant.config.agents[run.agent].topics and not (start and start.call)
        if has_topics and (turn := await topics.take_turn(self._runtime.database, tenant, run, opening)):
            return turn
        brief_id, brief = await self._briefs.of(tenant, run)
        if start and start.call:
            reply = _as_reply(start.call)
            requests = budgets.requests_of(limits, reply, set())
            return Turn(brief_id, opening, reply, requests, run.context, joined=[], acted=False)
        joined, context = run.joining()
        told = prompt.news(run, joined, opening)
        if not run.turns:
            told, context = await recall(self._runtime.database, tenant, told, context)
        messages = run.transcript + told
        withdrawn = budgets.withdrawn_tools(limits, messages)
        reply = await self._ask(tenant, run, brief, messages, withdrawn)
        reminded = bool(run.turns and not run.requests)
        return Turn(
            brief=brief_id,
            told=told,
            reply=reply,
            requests=budgets.requests_of(limits, reply, withdrawn),
            context=context,
            joined=[arrival.id for arrival in joined],
            acted=(run.acted or reminded or run.answers) and not joined,
        )

    async def _ask(
        self,
        tenant: Tenant,
        run: Run,
        brief: Brief,
        messages: Sequence[Message],
        withdrawn: Collection[str] = (),
    ) -> Reply:
        if not self._model:
            raise DeskhandError("DESKHAND_MODEL is not set, and only a classic agent works without it.")
        ask = partial(observed_reply, self._model, brief, messages, withdrawn, agent=run.agent, run_id=run.id)
        return await spend.within_cap(self._runtime.database, tenant, run.agent, (brief, messages), ask)

    async def _recheck(self, run: Run) -> None:
        """Its calls are taking long, or their events were lost, or mail has arrived."""
        if run.joining()[0]:
            await self._store.overtake(run)
        else:
            await self._store.park(run)
        self._threads.request(run.tenant, run.id, run.unfinished)

    async def _fail(self, run: Run, why: str) -> bool:
        log.error("Run %s failed: %s", run.id, why)
        return not await self._threads.end(run, "failed", why)


def _as_reply(first: FirstCall) -> Reply:
    call = ToolCall(id="call_first", name=model_name(first.tool), arguments=to_json(first.arguments).decode())
    return Reply(AssistantMessage(role="assistant", text="", calls=[call]), 0, 0, truncated=False)
