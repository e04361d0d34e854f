"""A call: what was asked, what was decided, and how it ended."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, Literal

import orjson

from deskhand.calls import Outcome, Question
from deskhand.flow.authority import Context
from deskhand.flow.labels import Label, Source
from deskhand.ids import derived_id
from deskhand.modes import Mode
from deskhand.values import Value
from deskhand_gateway.calls.states import WAITING, State
from deskhand_gateway.inputs.state import Filling

Verdict = Literal["allow", "hold", "deny"]


def now() -> datetime:
    return datetime.now(UTC)


def question_id(asker: str) -> str:
    """Of the reply that carries a call's question. There is one id, so it goes once."""
    return derived_id(asker, "question")


class Via(Value):
    """How a call came about, if a topic or a flow made it."""

    topic: str = ""
    # The flows that it is inside, the outermost first, then the innermost's call and step.
    flows: tuple[str, ...] = ()
    parent: str = ""
    step: str = ""


class Request(Value):
    tool: str
    # As they were written, so possibly not JSON.
    arguments: str
    agent: str
    context: Context
    # The token's name, for a service that calls directly. Empty for a run's call.
    caller: str = ""
    dry_run: bool = False
    via: Via | None = None
    # The call that led to it: it carries that one's question or response, or repeats it.
    follows: str = ""

    @property
    def is_step(self) -> bool:
        return bool(self.via and self.via.parent)


class Finding(Value):
    check: str
    verdict: Verdict
    reason: str


class Approval(Value):
    """Flow rule 8: for one plan, and for the holds that its approver was shown."""

    plan_hash: str
    holds: tuple[Finding, ...]


class Decision(Value):
    what: Literal["confirmed", "edited and confirmed", "rejected", "filled in", "released"]
    by: str
    at: datetime


class Record(Value):
    findings: tuple[Finding, ...] = ()
    plan: dict[str, Any] | None = None
    plan_hash: str = ""
    # What people changed in its arguments, and wrote in its form.
    edits: dict[str, Any] = {}
    inputs: dict[str, Any] | None = None
    approval: Approval | None = None
    decisions: tuple[Decision, ...] = ()
    # When it was last held, and when that hold ends unless sending is stopped meanwhile.
    held_at: datetime | None = None
    expires_at: datetime | None = None
    attempts: int = 0
    # Under a failure policy: how often it has failed, and the last error.
    failures: int = 0
    failure: str = ""
    # Covers the stored data that its plan and its errors show.
    quotes: Label | None = None
    # Why it has not moved on.
    delay: str = ""
    # It sleeps until the stop on all sending is lifted.
    stopped: bool = False
    # It sleeps because a call that it made waits for a person.
    for_person: bool = False
    # The strictest that it has been judged under.
    mode: Mode = "live"
    filling: Filling | None = None

    @property
    def filled(self) -> dict[str, Any]:
        """The inputs that came from the configuration or the requester."""
        return self.filling.values if self.filling else {}

    @property
    def question(self) -> Question | None:
        """What it has asked its requester. Nobody else may answer."""
        return self.filling.question if self.filling else None

    @property
    def verdict(self) -> Verdict:
        found = {finding.verdict for finding in self.findings}
        return "deny" if "deny" in found else "hold" if "hold" in found else "allow"

    def but(self, **changes: Any) -> "Record":
        return self.model_copy(update=changes)

    def quoting(self, label: Label) -> "Record":
        if not (label.sources or label.outside or label.links):
            return self
        return self.but(quotes=self.quotes & label if self.quotes else label)


@dataclass(slots=True)
class Call:
    id: str
    tenant: str
    # A run, or the session of a service that calls directly.
    run_id: str
    request: Request
    trace: str = ""
    state: State = State.CREATED
    # 0 until it is stored.
    version: int = 0
    record: Record = field(default_factory=Record)
    outcome: Outcome | None = None
    once: str | None = None
    waited: bool = False
    in_doubt: bool = False
    # Decided in shadow mode. Unlike its record, this outlasts an erasure.
    shadow: bool = False
    created_at: datetime = field(default_factory=now)
    updated_at: datetime = field(default_factory=now)
    # As of reading: another replica has it or a backoff lasts; its run has moved on or has newer mail.
    busy: bool = False
    stale: bool = False
    cancelled: bool = False
    # Those whom an escalation has asked to decide on it.
    passed_to: Sequence[str] = ()

    @property
    def label(self) -> Label:
        """Of all that it shows: its arguments, its plan and its outcome."""
        carried = map(Source.model_validate, (self.record.plan or {}).get("carries", ()))
        label = self.request.context.label & Label.of(*carried) & (self.record.quotes or Label())
        return label & self.outcome.label if self.outcome else label

    @property
    def is_question(self) -> bool:
        return bool(self.request.follows) and self.id == question_id(self.request.follows)

    @property
    def needs_person(self) -> bool:
        return self.state in WAITING or (self.state is State.RUNNING and self.record.for_person)

    @property
    def verdict(self) -> Verdict | Literal["", "unknown"]:
        """Empty before it is judged. Unknown if its plan needed something that shadow mode had not made."""
        if not (self.record.plan or self.record.findings):
            return ""
        verdict = self.record.verdict
        return "unknown" if verdict == "deny" and self.state is State.DONE else verdict

    @property
    def arguments(self) -> dict[str, Any]:
        """With an approver's edits. Only for a call whose arguments have been parsed before."""
        return {**orjson.loads(self.request.arguments.strip() or "{}"), **self.record.edits}
