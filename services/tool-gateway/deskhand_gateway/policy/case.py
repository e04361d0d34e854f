"""One call before the checks, with what they have established so far."""

from collections.abc import Sequence
from typing import Any

from deskhand.catalog.config.agents import ASK_PERSON, Agent, Assignment
from deskhand.catalog.config.fields import Approval, Effect
from deskhand.catalog.config.people import Urgency
from deskhand.catalog.config.tools import ToolSettings
from deskhand.catalog.tenant import Tenant
from deskhand.errors import NotFound
from deskhand.runtime import Runtime
from deskhand.values import digest
from deskhand_gateway.calls.call import Call, Finding, Verdict
from deskhand_gateway.tools.tool import AnyTool, Json, Plan, ToolFailed, Use

Objections = Sequence[tuple[Verdict, str]]
NO_SETTINGS = ToolSettings()
_NO_ASSIGNMENT = Assignment()


def deny(reason: str) -> Objections:
    return (("deny", reason),)


def hold(reason: str) -> Objections:
    return (("hold", reason),)


def approval_mode(settings: ToolSettings, assignment: Assignment) -> Approval | None:
    """The stricter of the tool's own and the agent's."""
    modes = (settings.approval, assignment.approval)
    strictest_first: tuple[Approval, ...] = ("required", "agent_decides", "auto")
    return next((mode for mode in strictest_first if mode in modes), None)


class Case:
    agent: Agent
    written: Json
    arguments: Any = None
    plan: Plan
    # The addresses behind its stand-ins, which the model has not been told.
    unveiled: frozenset[str] = frozenset()

    def __init__(self, runtime: Runtime, tenant: Tenant, call: Call, tool: AnyTool | None) -> None:
        self.runtime = runtime
        self.tenant = tenant
        self.call = call
        self.record = call.record
        self.found = tool
        self.settings = tenant.config.tools.get(tool.name, NO_SETTINGS) if tool else NO_SETTINGS
        self.assignment = _NO_ASSIGNMENT
        request = call.request
        self.use = Use(
            tenant,
            request.context,
            call.id,
            call.run_id,
            request.agent,
            bool(request.caller),
            attempts=call.record.attempts,
        )
        self.findings: list[Finding] = []
        # False for a check or a dry run, which counts against no limit.
        self.for_real = False
        self.needs_input = False
        # Why there is no plan, if that quotes data and so must not stand in a finding.
        self.failure: ToolFailed | None = None
        self.agent_asks_approval = False

    @property
    def tool(self) -> AnyTool:
        if self.found is None:
            raise NotFound("There is no such tool.")
        return self.found

    @property
    def acts(self) -> bool:
        if self.found is None or self.found.effect is Effect.READ:
            return False
        return self.arguments is None or not self.found.only_reads(self.arguments)

    @property
    def approval_mode(self) -> Approval | None:
        return approval_mode(self.settings, self.assignment) or (
            self.found.default_approval if self.found else None
        )

    @property
    def urgency(self) -> Urgency:
        """A question's own, or else its tool's."""
        question = self.found and self.found.name == ASK_PERSON and self.record.plan
        urgency: Urgency = question["urgency"] if question else self.settings.urgency
        return urgency

    @property
    def shadow(self) -> bool:
        """As of its last judgement. A call that began for real is seen to its end for real."""
        return self.record.mode == "shadow"

    @property
    def held(self) -> bool:
        return any(finding.verdict == "hold" for finding in self.findings)

    @property
    def once(self) -> str | None:
        """A service's calls are told apart by their idempotency keys instead."""
        if self.use.direct or not self.acts:
            return None
        named = self.plan.once()
        if named and self.call.is_question:
            named = f"question {named}"  # If no answer comes, the mail is still owed its reply.
        return digest(named) if named else self.record.plan_hash

    def note(self, finding: Finding) -> None:
        self.findings.append(finding)
        self.record = self.record.but(findings=tuple(self.findings))
