from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, Field

from deskhand.values import Value


class Fact(BaseModel):
    name: str
    value: str


class Passage(BaseModel):
    heading: str
    text: str
    html: str = Field(description="Set for a mail, as it would be sent")


class HumanRequest(BaseModel):
    id: str = Field(description="Its call's, or for a failure its run's")
    kind: Literal["approval", "form", "question", "doubt", "failure"]
    state: Literal["open", "answered", "expired", "closed"]
    agent: str
    run_id: str = Field(description="Empty for a service's own call")
    urgency: str
    title: str
    reasons: list[str]
    facts: list[Fact]
    passages: list[Passage]
    ending: str
    mine: bool = Field(description="The caller may decide or answer it")
    asked: list[str]
    plan_hash: str
    form_schema: Any = Field(description="A form, or the arguments that an approver may edit")
    values: Any
    requester: str = Field(description="Whom a shared answer may be passed on to")
    notifications: list[str]
    created_at: datetime
    expires_at: datetime | None = None


class QuestionAnswer(Value):
    text: str
    share: bool = Field(False, description="The agent may pass it on to the requester")
