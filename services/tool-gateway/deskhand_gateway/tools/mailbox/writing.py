"""Replies and forwards, sent or drafted."""

from abc import abstractmethod
from typing import Literal, TypeVar

from pydantic import Field

from deskhand import agenda
from deskhand.catalog.config.fields import Effect
from deskhand.mail.message import Mail
from deskhand_gateway.tools.graph_items import own_mailbox
from deskhand_gateway.tools.mailbox import drafts
from deskhand_gateway.tools.mailbox.letter import LONGEST_BODY, Letter, draw_up
from deskhand_gateway.tools.mailbox.letter import Addresses as Addresses
from deskhand_gateway.tools.mailbox.plan import MailPlan
from deskhand_gateway.tools.mailbox.reading import AboutMail, target_mail
from deskhand_gateway.tools.mailbox.writer import DRAFTING, Writer
from deskhand_gateway.tools.tool import Result, Use


class Response(Letter, AboutMail):
    pass


class ReplyArguments(Response):
    body: str = Field(pattern=r"\S", max_length=LONGEST_BODY, description="The text, in markdown or HTML.")
    cc: Addresses = Field((), description="More people to copy in.")


class ForwardArguments(Response):
    to: Addresses = Field(min_length=1)
    body: str = Field("", max_length=LONGEST_BODY, description="A note above the forwarded mail.")


R = TypeVar("R", bound=Response)


class _Responder(Writer[R]):
    action: Literal["reply", "forward"] = "reply"
    verb: str

    @abstractmethod
    def address(self, mail: Mail, arguments: R) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """To and Cc."""

    async def plan(self, use: Use, arguments: R) -> MailPlan:
        mail, label = await target_mail(self.runtime, use, arguments)
        fields = await draw_up(
            self.runtime,
            use,
            arguments,
            self.wording(use, self.verb),
            (*self.address(mail, arguments), ()),
            links=mail.links(),
            quoted=label.sources,
            message_id=mail.id,
            attached=mail.attachments if self.action == "forward" else (),
        )
        return MailPlan(
            **fields,
            place=self.place(use),
            envelope=mail.envelope,
            quotes=label,
            action=self.action,
            thread=mail.thread,
            message_id=mail.id,
            original=mail.original,
            original_received_at=mail.received_at,
            subject=mail.subject,
            cannot_reply=use.context.cannot_reply or (mail.automatic and f"it is {mail.automatic}"),
        )

    async def run(self, use: Use, arguments: R, plan: MailPlan) -> Result:
        # Follow-ups come round again and again while nobody looks, and must not pile drafts up.
        start = await agenda.start_of(self.runtime.database, use.run_id) if plan.place else None
        no_new_mail = start and start.context.message_ids[-1:] == (plan.message_id,)
        box = own_mailbox(self.runtime, use)
        begun = no_new_mail and use.attempts and await drafts.find_marked(box, use)
        if no_new_mail and not begun and (waiting := await drafts.waiting_on(box, plan.thread)):
            return Result({"status": "a draft is waiting already", "draft_id": waiting["id"]})
        return await super().run(use, arguments, plan)


class Reply(_Responder[ReplyArguments]):
    name = "mailbox_messages.reply:me"
    description = "Send a reply to the sender of this mail, with the original quoted below it."
    arguments = ReplyArguments
    verb = "Reply"

    def address(self, mail: Mail, arguments: ReplyArguments) -> tuple[tuple[str, ...], tuple[str, ...]]:
        return mail.reply_to or tuple(filter(None, [mail.sender])), arguments.cc


class ReplyAll(Reply):
    name = "mailbox_messages.reply_all:me"
    description = "Send a reply to the sender and to everyone else on this mail."

    def address(self, mail: Mail, arguments: ReplyArguments) -> tuple[tuple[str, ...], tuple[str, ...]]:
        to, cc = super().address(mail, arguments)
        return to + mail.to, mail.cc + cc


class Forward(_Responder[ForwardArguments]):
    name = "mailbox_messages.forward:me"
    description = "Forward this mail, with its attachments."
    arguments = ForwardArguments
    action = "forward"
    verb = "Forward"

    def address(self, mail: Mail, arguments: ForwardArguments) -> tuple[tuple[str, ...], tuple[str, ...]]:
        return arguments.to, ()


class CreateDraft(Reply):
    name = "mailbox_messages.create_draft:me"
    description = "Save a reply to this mail as a draft, for a person to review and send."
    effect = Effect.REVERSIBLE
    graph_roles = DRAFTING
    verb = "Draft a reply"


class DraftReplyAll(ReplyAll):
    name = "mailbox_drafts.reply_all:me"
    description = "Save a reply to everyone on this mail as a draft."
    effect = Effect.REVERSIBLE
    graph_roles = DRAFTING
    verb = "Draft a reply"


class DraftForward(Forward):
    name = "mailbox_drafts.forward:me"
    description = "Save a forward of this mail as a draft."
    effect = Effect.REVERSIBLE
    graph_roles = DRAFTING
    verb = "Draft a forward"
