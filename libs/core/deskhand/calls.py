"""What the orchestrator and the gateway tell each other about a tool call, through their rows."""

from typing import Any, Literal, NotRequired, TypedDict

from deskhand.flow.labels import Label
from deskhand.modes import Mode
from deskhand.values import Value

ErrorKind = Literal["", "denied", "invalid", "failed", "rejected", "unknown_outcome"]

# Every agent has this tool.
COMPLETE = "complete"
REPLY, SHOW_CARD = "mailbox_messages.reply:me", "ui_resource"


def model_name(name: str) -> str:
    """A tool's name as models see it."""
    return name.replace(".", "_").replace(":", "_")


class Requested(TypedDict):
    """One call of a stored turn."""

    id: str
    tool: str
    arguments: str
    # Set when the orchestrator answers the call itself, and the gateway never sees it.
    refusal: NotRequired[str]
    # The topic that made it, in place of the model, and whether the run ends if it succeeds.
    topic: NotRequired[str]
    final: NotRequired[bool]
    # The call whose outcome led to this one, if no model asked for it.
    follows: NotRequired[str]


class Response(Value):
    """What the requester is to get now that a tool has run."""

    # As plain text, and as a mail's body.
    text: str = ""
    body: str = ""
    card: dict[str, Any] | None = None
    # The card has buttons.
    waits: bool = False
    # In place of all that: instructions for the model that writes it.
    write: str | None = None


class Question(Value):
    """What a call in WAITING_INPUT has asked its requester."""

    text: str
    # JSON Schema of the answer.
    form: dict[str, Any]
    card: dict[str, Any] | None = None
    # The requester's address, and the body of the reply if they are asked by mail.
    asked: str
    body: str = ""


class Outcome(Value):
    result: Any = None
    error: str = ""
    error_kind: ErrorKind = ""
    # Of the result or the error.
    label: Label = Label()
    # The tool does more than read, whether or not this call succeeded.
    acts: bool = False
    # It failed, but some of its steps have had their effect.
    partly_done: bool = False
    # Its outcome is unknown because that of this step's call is, which is the one for a person to check.
    doubt: str = ""
    # Ends the run, for this reason.
    ending: str | None = None
    # Fails the run, for this reason.
    fatal: str = ""
    # The whole result, if the agent is shown only a part.
    whole: Any = None
    response: Response | None = None
    # It waited for mail, which has come. The same call is made again once that mail has joined the run.
    again: bool = False
    # What the call was judged under, which its run keeps from then on.
    mode: Mode = "live"
