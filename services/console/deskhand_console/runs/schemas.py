from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from deskhand.agenda import Origin
from deskhand_console.tools.schemas import CallSummary, ToolCall

RunState = Literal["queued", "live", "joined", "completed", "failed", "cancelled"]
RunKind = Literal["waiting", "asked_person", "shadow"] | Origin
LONGEST_WAIT = 300


class Run(BaseModel):
    id: str = Field(description="For a mail's run, also the id of that mail")
    origin: Origin | Literal["mail"]
    parent: str | None = Field(description="The run that set its reminder, or delegated to it")
    agent: str
    mailbox: str
    state: RunState
    joined_run: str | None = Field(description="The run that took this mail in")
    tokens: int
    received_at: datetime
    finished_at: datetime | None
    undelivered: bool = Field(description="A mail that it sent has bounced")
    shadow: bool = Field(description="It has been in shadow mode, where nothing is changed")
    waiting: bool = Field(description="It waits for a person now")
    asked_person: bool = Field(description="It has needed an approval, a form, an answer or a release")
    withheld: bool = Field(description="The token may not read the run, so its content is left out")
    sender: str | None = None
    trust: str | None = None
    subject: str | None = None
    note: str | None = Field(None, description="Why it ended, or why it is delayed")


class NewRun(BaseModel):
    model_config = ConfigDict(extra="forbid")

    text: str = Field(min_length=1)
    agent: str = Field("", max_length=200, description="May be left out if the token has only one")
    conversation: str = Field("", max_length=200, description="Any name. Turns of one name form a chat")
    mailbox: str = Field("", max_length=320, description="May be left out if the agent has only one")
    outside: bool = Field(False, description="The text quotes someone outside the organization")
    shadow: bool = Field(False, description="It reads and changes nothing, whatever the agent's mode")
    idempotency_key: str = Field("", max_length=200)
    wait_seconds: float = Field(
        0, ge=0, le=LONGEST_WAIT, description="How long to wait for its end, or for a client call"
    )
    client_tools: list[str] = Field(
        [], max_length=200, description="The client tools that the caller can carry out"
    )


class ClientCall(BaseModel):
    id: str
    tool: str
    arguments: dict[str, Any]
    output_schema: dict[str, Any] = Field(description="The JSON Schema that the result must fit")
    expires_at: datetime


class ClientAnswer(BaseModel):
    model_config = ConfigDict(extra="forbid")

    result: dict[str, Any] | None = None
    error: str = Field("", description="In place of a result: why the call was not carried out")
    wait_seconds: float = Field(0, ge=0, le=LONGEST_WAIT)


class RunQuestion(BaseModel):
    call_id: str = Field(description="Answer with POST tool-calls/{call_id}/submit")
    text: str
    form_schema: Any
    card: Any = Field(description="An Adaptive Card, if it is one")


class RunStatus(BaseModel):
    id: str
    agent: str
    state: RunState
    answer: str = Field(description="The last words of a completed run")
    note: str = Field(description="Why it failed, was cancelled or is delayed")
    withheld: bool = Field(description="It read something that the token's subject may not")
    shadow: bool = Field(description="Whatever its answer says was done was only recorded")
    client_calls: list[ClientCall] = Field(description="What it waits for the client that started it to do")
    questions: list[RunQuestion] = Field(description="What it waits for its requester to answer")
    card: Any = Field(description="The Adaptive Card that `answer` is the text of")


class Turn(BaseModel):
    number: int
    created_at: datetime
    input_tokens: int
    output_tokens: int
    messages: list[dict[str, Any]] = Field(description="What the model was newly told, then its answer")
    requests: list[dict[str, Any]] = Field(description="The calls that it asked for, each with its `id`")
    cost: float | None


class RunDetail(Run):
    text: str | None = Field(None, description="The mail's new text, or what the run was asked")
    turns: list[Turn]
    calls: list[ToolCall | CallSummary] = Field(description="Oldest first")
    cost: float | None = Field(description="Of its turns, at today's prices. Null unless those are set")
    currency: str
    trace_id: str | None
    trace_url: str | None
