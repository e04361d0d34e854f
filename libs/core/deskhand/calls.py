"""What the orchestrator and the gateway tell each other about a tool call, through their rows."""

from typing import Any, Literal, NotRequired, TypedDict

from deskhand.flow.labels import Label
from deskhand.modes import Mode
from deskhand.values import Value

ErrorKind = Literal["", "denied", "invalid", "failed", "rejected", "unknown_outcome"]

# Every agent has this tool.
COMPLETE = "complete"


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


class Outcome(Value):
    result: Any = None
    error: str = ""
    error_kind: ErrorKind = ""
    # Of the result or the error.
    label: Label = Label()
    # The tool does more than read, whether or not this call succeeded.
    acts: bool = False
    # Ends the run, for this reason.
    ending: str | None = None
    # Fails the run, for this reason.
    fatal: str = ""
    # What the call was judged under, which its run keeps from then on.
    mode: Mode = "live"
