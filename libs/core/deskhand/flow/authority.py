"""Who asked, and the context that a call is judged in."""

from enum import StrEnum

from deskhand.flow.labels import Label
from deskhand.modes import Mode, stricter
from deskhand.values import Value


class Trust(StrEnum):
    """From least to most."""

    UNVERIFIED = "unverified"
    OUTSIDER = "verified outsider"
    COLLEAGUE = "colleague"
    OWNER = "owner"

    @property
    def rank(self) -> int:
        return list(Trust).index(self)

    @property
    def inside(self) -> bool:
        return self in (Trust.COLLEAGUE, Trust.OWNER)


class Requester(Value):
    address: str
    trust: Trust
    # The audience entries that cover them. An unverified sender has none.
    keys: frozenset[str] = frozenset()

    def __and__(self, other: "Requester") -> "Requester":
        """What both may do, under the other's name."""
        trust = min(self.trust, other.trust, key=lambda trust: trust.rank)
        return Requester(address=other.address, trust=trust, keys=self.keys & other.keys)


class Context(Value):
    requester: Requester
    label: Label = Label()
    # Addresses on the thread's envelope, or in an owner's or colleague's own new text.
    vouched: frozenset[str] = frozenset()
    # The To and Cc of the newest mail.
    addressed: frozenset[str] = frozenset()
    mailbox: str = ""
    thread: str = ""
    # Graph's ids of the mail that the run is about, the newest last.
    message_ids: tuple[str, ...] = ()
    # Why the newest mail must not be answered.
    cannot_reply: str = ""
    # How many times our own agents have passed this on by mail.
    hops: int = 0
    # The mark of the token that asked. The work ends with that token, however far it was handed on.
    token: str = ""
    # The strictest that the work has been under.
    mode: Mode = "live"

    def admits(self, later: "Context") -> bool:
        """Whether a later mail's sender may read the transcript, and so may join the run."""
        verified = later.requester.trust is not Trust.UNVERIFIED
        same_place = (later.mailbox, later.thread) == (self.mailbox, self.thread)
        # An automatic mail must not take the place of the mail that the run is answering.
        answerable = not (later.cannot_reply or self.cannot_reply)
        # Mail that came after its agent left shadow mode is owed a real run.
        served = self.mode != "shadow" or later.mode == "shadow"
        fits = same_place and answerable and served
        return verified and fits and not self.label.barring(later.requester.keys)

    def joined_by(self, later: "Context") -> "Context":
        # Recipients that an agent chose are not a participant's decision.
        verified = later.requester.trust is not Trust.UNVERIFIED
        decided = verified and later.thread == self.thread and not later.hops
        copied_in = later.addressed if decided else frozenset()
        return later.model_copy(
            update={
                "requester": self.requester & later.requester,
                "label": self.label.copied_in(self.thread, later.requester.keys, copied_in) & later.label,
                "vouched": self.vouched | later.vouched,
                "message_ids": self.message_ids + later.message_ids,
                "hops": max(self.hops, later.hops),
                "token": self.token or later.token,
                "mode": stricter(self.mode, later.mode),
            }
        )

    def under(self, mode: Mode) -> "Context":
        mode = stricter(self.mode, mode)
        return self if mode == self.mode else self.model_copy(update={"mode": mode})

    def having_read(self, label: Label) -> "Context":
        return self.model_copy(update={"label": self.label & label})
