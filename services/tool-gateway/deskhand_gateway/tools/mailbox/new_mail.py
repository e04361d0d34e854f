"""Mail that answers no other."""

from collections.abc import Sequence

from pydantic import Field

from deskhand.catalog.config.fields import Effect
from deskhand.values import digest
from deskhand_gateway.tools.addressed import known_links
from deskhand_gateway.tools.fields import Importance
from deskhand_gateway.tools.graph_items import own_mailbox
from deskhand_gateway.tools.lineage import Lineage
from deskhand_gateway.tools.mailbox import html
from deskhand_gateway.tools.mailbox.letter import (
    LONGEST_BODY,
    Addresses,
    Letter,
    draw_up,
)
from deskhand_gateway.tools.mailbox.plan import MailPlan
from deskhand_gateway.tools.mailbox.writer import DRAFTING, Writer
from deskhand_gateway.tools.tool import Use

SEND = "mailbox_messages.send:me"


def original_of(recipients: Sequence[str], subject: str) -> str:
    """A run sends one subject to the same people once."""
    return digest([sorted(recipients), subject])


def why_not_to(use: Use, recipients: Sequence[str]) -> str:
    """New mail to a robot would start the same loop as a reply."""
    context = use.context
    return context.cannot_reply if context.message_ids and context.requester.address in recipients else ""


class SendArguments(Letter):
    to: Addresses = Field(min_length=1)
    cc: Addresses = ()
    bcc: Addresses = ()
    subject: str = Field(pattern=r"\S", max_length=255)
    body: str = Field(pattern=r"\S", max_length=LONGEST_BODY, description="The text, in markdown or HTML.")
    importance: Importance = "normal"


class Send(Writer[SendArguments]):
    name = SEND
    description = "Send a new mail, which starts a thread of its own."
    arguments = SendArguments
    verb = "Send a mail"

    async def plan(self, use: Use, arguments: SendArguments) -> MailPlan:
        own_mailbox(self.runtime, use)
        people = (arguments.to, arguments.cc, arguments.bcc)
        fields = await draw_up(self.runtime, use, arguments, self.wording(use, self.verb), people)
        subject = html.plain(" ".join(arguments.subject.split()), known_links(use))
        return MailPlan(
            **fields,
            place=self.place(use),
            action="send",
            # Daily limits, and the hold after an unknown outcome, go by the work that it is part of.
            thread=(await Lineage.of(self.runtime, use)).thread,
            original=original_of(fields["recipients"], subject),
            subject=subject,
            importance=arguments.importance,
            cannot_reply=why_not_to(use, fields["recipients"]),
        )


class DraftNew(Send):
    name = "mailbox_drafts.create:me"
    description = "Save a new mail as a draft, to be reviewed before it is sent."
    effect = Effect.REVERSIBLE
    graph_roles = DRAFTING
    verb = "Draft a mail"
