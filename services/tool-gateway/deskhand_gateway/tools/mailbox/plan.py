from datetime import UTC, datetime
from typing import Literal

from deskhand.flow.labels import Label
from deskhand_gateway.tools.files.file import Attached
from deskhand_gateway.tools.tool import Plan


class MailPlan(Plan):
    """Below the `body_html` of a reply or a forward Graph adds the original, and to a forward its files."""

    action: Literal["reply", "forward", "send"]
    mailbox: str
    thread: str
    message_id: str = ""
    # Names that mail and its copies in other mailboxes.
    original: str
    original_received_at: datetime = datetime.fromtimestamp(0, UTC)
    subject: str
    to: tuple[str, ...]
    cc: tuple[str, ...]
    bcc: tuple[str, ...] = ()
    send_as: str = ""
    importance: str = "normal"
    body_html: str
    # The names of all that it carries, and the files among them that are to be added.
    attachments: tuple[str, ...]
    files: tuple[Attached, ...] = ()
    disabled_links: int = 0
    # Why the original must not be replied to.
    cannot_reply: str = ""
    # For a draft that is there already: how it stood, and how many calls had changed it.
    draft_id: str = ""
    draft_fingerprint: str = ""
    draft_edits: int = 0
    carries_outside_text: bool = False

    @property
    def label(self) -> Label:
        """Of what it holds besides the run's own words."""
        return Label.of(*self.carries, outside=self.carries_outside_text or bool(self.files))

    @property
    def answers(self) -> str | None:
        return self.original if self.action == "reply" and not self.place else None

    def once(self) -> str | None:
        effect = f"{self.action} {self.original} {sorted(self.to) if self.action == 'forward' else ''}"
        return f"draft {effect}{self.draft_id}" if self.place else effect
