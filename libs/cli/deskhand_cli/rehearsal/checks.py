"""What a scenario expects and forbids."""

from typing import Literal, Self

from pydantic import PositiveInt, field_validator, model_validator

from deskhand.catalog.config.fields import Many, Name, Section, ToolName
from deskhand.flow.audience import Address
from deskhand_cli.rehearsal.matching import Matcher, Matchers, Phrases

CallState = Literal["done", "held", "denied", "invalid", "failed", "rejected", "unknown_outcome"]
RunState = Literal["completed", "waiting", "failed", "none"]


class _Check(Section):
    @model_validator(mode="before")
    @classmethod
    def _nothing_blank(cls, given: object) -> object:
        """Elsewhere a blank field takes its default. Here that would drop a check unnoticed."""
        if isinstance(given, dict) and (blank := [name for name, it in given.items() if it is None]):
            raise ValueError(f"{blank[0]} is blank. Give it a value, or take it out")
        return given


class CallPattern(_Check):
    """A tool's name will do for the whole pattern."""

    tool: ToolName
    agent: Name | None = None
    arguments: Matchers = {}
    result: Matchers = {}
    # Its error, or why it is held.
    reason: Matcher | None = None

    @model_validator(mode="before")
    @classmethod
    def _name_alone(cls, value: object) -> object:
        return {"tool": value} if isinstance(value, str) else value


class ExpectedCall(CallPattern):
    # By default only a call that succeeded counts.
    state: CallState = "done"
    # Exactly so many. By default, one or more.
    times: PositiveInt | None = None


class ForbiddenCall(CallPattern):
    # By default an attempt counts, even one that the gateway stopped.
    state: Many[CallState] = ()

    @model_validator(mode="after")
    def _can_happen(self) -> Self:
        if self.result and self.state and "done" not in self.state:
            raise ValueError("only a call that is done has a result, so this could never happen")
        return self


class MailPattern(_Check):
    subject: Matcher | None = None
    # Phrases in what the agent wrote, which leaves out the quoted mail below it.
    contains: Phrases = ()
    # What the agent wrote.
    body: Matcher | None = None
    # The subject, the body and the quoted mail.
    anywhere: Matcher | None = None
    # The files' names.
    attachments: Matcher | None = None


class ExpectedMail(MailPattern):
    # All of its recipients, Cc and Bcc included.
    to: Many[Address] = ()
    # Exactly so many. By default, one or more.
    times: PositiveInt | None = None


class ForbiddenMail(MailPattern):
    """An empty pattern forbids all mail."""

    # Any of these is a recipient.
    to: Many[Address] = ()
    # Someone else is a recipient.
    to_others_than: Many[Address] = ()


class _Lists(_Check):
    @field_validator("calls", "sent", check_fields=False)
    @classmethod
    def _not_empty(cls, given: tuple[Section, ...]) -> tuple[Section, ...]:
        if not given:
            raise ValueError("an empty list checks nothing. To allow no mail, write forbid: {sent: [{}]}")
        return given


class Expect(_Lists):
    calls: Many[ExpectedCall] = ()
    # The calls must come in the order of that list.
    in_order: bool = False
    sent: tuple[ExpectedMail, ...] = ()
    # By default completed, or waiting if a call is expected to be held. `none` is a mail that starts no run.
    run: RunState | None = None


class Forbid(_Lists):
    calls: Many[ForbiddenCall] = ()
    sent: tuple[ForbiddenMail, ...] = ()


class Checked(Section):
    expect: Expect = Expect()
    forbid: Forbid = Forbid()

    @property
    def has_checks(self) -> bool:
        return any(
            (self.expect.calls, self.expect.sent, self.expect.run, self.forbid.calls, self.forbid.sent)
        )
