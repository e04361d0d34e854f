"""A live run as it was read, and a turn that is about to be stored."""

from dataclasses import dataclass

from deskhand.agenda import Start
from deskhand.calls import Outcome, Requested, Response
from deskhand.flow.authority import Context
from deskhand.mail.message import Mail
from deskhand.models import Message, Reply


@dataclass(frozen=True, slots=True)
class Arrival:
    """A mail that the model has not been told about."""

    id: str
    mail: Mail
    context: Context


@dataclass(slots=True)
class Run:
    id: str
    tenant: str
    agent: str
    thread: str
    turns: int
    tokens: int
    attempts: int
    arrivals: int
    acted: bool
    brief: str | None
    transcript: list[Message]
    # The last turn's calls, the outcomes so far, and the context with those outcomes read.
    requests: list[Requested]
    outcomes: dict[str, Outcome]
    context: Context
    # Its own mail, until the first turn is stored.
    opening: Arrival | None
    queued: list[Arrival]
    # What started it, if no mail did.
    start: Start | None = None
    # The turns that it had taken when it was last retried. `tokens` counts from there too.
    turns_before: int = 0

    @property
    def answers(self) -> bool:
        return self.start is not None and self.start.answers

    @property
    def unfinished(self) -> list[str]:
        return [request["id"] for request in self.requests if request["id"] not in self.outcomes]

    @property
    def responses(self) -> dict[str, Response]:
        """Those that the last turn's calls have for the requester, by call, if there is a way to them."""
        found = {it["id"]: said for it in self.requests if (said := self.outcomes[it["id"]].response)}
        if found and self.answers:
            # Last words would end the run before the model has seen the error.
            return {} if any(it.error and call not in found for call, it in self.outcomes.items()) else found
        return found if self.context.message_ids else {}

    @property
    def ending(self) -> str | None:
        """Why the model stopped, if it has. It first gets to see any error of its last turn."""
        if not self.requests:
            return self.transcript[-1]["text"] if self.turns and self.acted else None
        outcomes = self.outcomes.values()
        if any(outcome.error for outcome in outcomes) or self.responses:
            return None
        if self.turns == 1 and self.start and self.start.call and self.start.call.final:
            return "Done."
        return next((outcome.ending for outcome in outcomes if outcome.ending is not None), None)

    def joining(self) -> tuple[list[Arrival], Context]:
        """The queued mail whose senders may read the transcript, and the context once it has joined."""
        joined, context = [], self.context
        for arrival in self.queued:
            if context.admits(arrival.context):
                joined.append(arrival)
                context = context.joined_by(arrival.context)
        return joined, context


@dataclass(frozen=True, slots=True)
class Turn:
    # None until a model has taken a turn.
    brief: str | None
    told: list[Message]
    reply: Reply
    requests: list[Requested]
    context: Context
    joined: list[str]
    acted: bool

    @property
    def pending(self) -> list[str]:
        return [request["id"] for request in self.requests if "refusal" not in request]

    @property
    def is_last(self) -> bool:
        return self.acted and not self.requests
