"""A request together with the call or the run that it is about."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from deskhand.catalog.config.people import Urgency
from deskhand.catalog.tenant import Tenant
from deskhand.flow.authority import Context
from deskhand.flow.labels import Label
from deskhand.mail.message import Mail
from deskhand.runtime import Runtime
from deskhand_gateway.calls.store import CallStore
from deskhand_gateway.calls.worker import Worker
from deskhand_gateway.people.approvers import is_approver, owner_to_tell
from deskhand_gateway.people.requests import Request
from deskhand_gateway.policy.case import Case

_RUN = """
SELECT run.finished_at, run.note, mail.content, coalesce(
    (SELECT context FROM orchestrator.turns WHERE run_id = $1 AND number = run.turns),
    mail.context::json,
    (SELECT content -> 'context' FROM agenda.starts WHERE run_id = $1)) AS context
FROM orchestrator.runs AS run LEFT JOIN ingest.mails AS mail USING (id) WHERE id = $1
"""


@dataclass(frozen=True)
class Matter:
    tenant: Tenant
    request: Request
    # Unset for a failed run.
    case: Case | None
    # The mail that started the run, if one did.
    mail: Mail | None
    # The call's, or else the failed run's. Unset once that has been erased.
    origin: Context | None
    run_ended_at: datetime | None
    run_note: str
    # The token that asked for the work is no longer valid.
    disowned: bool

    @property
    def mailbox(self) -> str:
        return self.origin.mailbox if self.origin else ""

    @property
    def label(self) -> Label:
        """Of all that its card shows."""
        return self.case.call.label if self.case else self.origin.label if self.origin else Label()

    @property
    def expires_at(self) -> datetime | None:
        return self.request.expires_at and self.after_stops(self.request.expires_at)

    def after_stops(self, due: datetime) -> datetime:
        """Nobody is notified during a stop on sending, so that time does not count. A set date stands."""
        return due if self.required_by else self.tenant.deadline(self.request.created_at, due)

    @property
    def plan(self) -> dict[str, Any]:
        return (self.case and self.case.record.plan) or {}

    @property
    def context(self) -> Context | None:
        return self.case.call.request.context if self.case else None

    @property
    def urgency(self) -> Urgency:
        return self.case.urgency if self.case and self.request.kind != "doubt" else "high"

    @property
    def required_by(self) -> datetime | None:
        return (
            self.request.expires_at if self.request.kind == "question" and self.plan["required_by"] else None
        )

    @property
    def moot(self) -> bool:
        """Its run has moved on without it."""
        if self.request.kind == "failure":
            return self.run_ended_at != self.request.created_at
        if self.request.kind == "doubt":
            return False
        return self.disowned or (self.request.kind == "question" and self.run_ended_at is not None)


class Matters:
    def __init__(self, runtime: Runtime, store: CallStore, worker: Worker) -> None:
        self._runtime = runtime
        self._store = store
        self._worker = worker

    async def of(self, request: Request) -> Matter:
        call = await self._store.find(request.tenant, request.subject)
        row = await self._runtime.database.pool.fetchrow(_RUN, call.run_id if call else request.subject)
        run = dict(row or {})
        catalog = self._runtime.catalog
        tenant = await catalog.tenant(request.tenant)
        origin = call.request.context if call else None
        if not origin and run.get("context"):
            origin = Context.model_validate(run["context"])
        return Matter(
            tenant,
            request,
            await self._worker.case(call) if call else None,
            Mail.model_validate(run["content"]) if run.get("content") else None,
            origin,
            run.get("finished_at"),
            run.get("note") or "",
            bool(origin and origin.token and await catalog.has_lapsed(tenant, origin.token)),
        )

    async def owner_to_tell(self, matter: Matter) -> str | None:
        """The mailbox's owner, if they may read all that the request shows."""
        owner = owner_to_tell(matter.tenant, matter.request.agent, matter.mailbox)
        return owner if owner and await self._may_read(matter, owner) else None

    async def may_be_shown(self, matter: Matter, person: str) -> bool:
        """To the agent's approvers. A question also to whoever may read all that its run had read."""
        directory, tenant, request = self._runtime.directory, matter.tenant, matter.request
        if request.kind == "question" and matter.context:
            # The gateway's checks have passed the first recipient, or an approver has.
            if person in matter.plan["recipients"] or await self._may_read(matter, person):
                return True
        elif person in request.asked and person == await self.owner_to_tell(matter):
            return True
        return await is_approver(directory, tenant, request.agent, person)

    async def _may_read(self, matter: Matter, person: str) -> bool:
        entry = await self._runtime.directory.lookup(matter.tenant, person)
        return matter.origin is not None and not matter.label.barring(entry.keys)
