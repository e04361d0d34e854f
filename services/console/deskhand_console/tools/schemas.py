from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, Field

from deskhand.modes import Mode
from deskhand.values import Value

CallState = Annotated[
    Literal[
        "CREATED",
        "WAITING_CONFIRMATION",
        "CONFIRMED",
        "REJECTED",
        "WAITING_INPUT",
        "RUNNING",
        "DONE",
        "ERROR",
    ],
    BeforeValidator(lambda state: str(state).strip().upper().replace("-", "_")),
]


class Badge(BaseModel):
    kind: str = Field(description="authorization, plan, feature, connection or consent")
    name: str
    label: str
    authorize_url: str


class Tool(BaseModel):
    name: str
    display_name: str
    description: str
    parameters: Any = Field(description="JSON Schema")
    effect: str
    badges: list[Badge] = Field(description="What stands between this tool and its use")
    active: bool
    enabled: bool
    previews: bool
    required_permissions: list[str]
    admin_tags: list[str]
    agents: list[str]


class Finding(BaseModel):
    check: str
    verdict: str
    reason: str


class CallSummary(BaseModel):
    """What can be told of a call without quoting mail."""

    id: str
    run_id: str
    agent: str
    tool: str
    state: CallState
    error_kind: str
    mode: Mode = Field("live", description="A shadow call changed nothing, whatever its state and result say")
    verdict: str = Field("", description="allow, hold or deny. In shadow mode also unknown")
    parent: str = Field("", description="For a step of a flow, the flow's call")
    step: str = ""
    created_at: datetime | None = None
    updated_at: datetime | None = None
    expires_at: datetime | None = None


class ToolCall(CallSummary):
    arguments: Any
    plan: Any = Field(description="Exactly what would happen")
    plan_hash: str
    findings: list[Finding]
    result: Any
    error: str
    requester: str
    approver: str
    form_schema: Any
    question: str = Field("", description="What its requester is asked. Nobody else can answer")
    response: str = Field("", description="What is configured to follow it, as text")
    card: Any = Field(None, description="The Adaptive Card of the question or the response")
    admin_tags: list[str]
    explanation: list[str] = Field(description="Why it was allowed, held or denied, and who decided")
    had_read: list[str] = Field(description="What its run had read by then that is not public")


class Confirmation(Value):
    plan_hash: str = Field("", description="The plan that you saw. If it has changed, nothing is confirmed.")
    edits: dict[str, Any] | None = Field(None, description="Arguments to change first")


class Rejection(Value):
    comment: str = ""


class Submission(Value):
    values: dict[str, Any] = Field({}, description="Answers that fit the call's form_schema")
