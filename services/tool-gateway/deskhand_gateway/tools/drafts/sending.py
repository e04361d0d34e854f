"""Sending a draft as it really stands, whoever wrote it."""

from html import escape

from deskhand.errors import Invalid
from deskhand.mail.message import addresses
from deskhand_gateway.tools.drafts.reading import AboutDraft
from deskhand_gateway.tools.graph_items import own_mailbox
from deskhand_gateway.tools.lineage import Lineage
from deskhand_gateway.tools.mailbox import letter, saved
from deskhand_gateway.tools.mailbox.new_mail import original_of, why_not_to
from deskhand_gateway.tools.mailbox.plan import MailPlan
from deskhand_gateway.tools.mailbox.writer import Writer
from deskhand_gateway.tools.tool import Use

_LINES = ("toRecipients", "ccRecipients", "bccRecipients")
_ABOUT_ORIGINAL = ("action", "thread", "original", "original_received_at")


class SendDraft(Writer[AboutDraft]):
    name = "mailbox_drafts.send:me"
    description = "Send a draft, with the recipients, text and attachments that it has now."
    arguments = AboutDraft

    async def plan(self, use: Use, arguments: AboutDraft) -> MailPlan:
        box = own_mailbox(self.runtime, use)
        draft = await saved.open_draft(self.runtime, box, use, arguments.draft_id)
        mail, begun = draft.mail, draft.begun
        if mail.folder_id == await box.well_known_folder("deleteditems"):
            raise Invalid("This draft has been deleted.")
        recipients = tuple(dict.fromkeys((*mail.to, *mail.cc, *draft.bcc)))
        # Exchange would resolve a bare name or a personal list only as it sends.
        entries = (person for line in _LINES for person in draft.message.get(line) or ())
        if not recipients or not all(addresses([person]) for person in entries):
            raise Invalid("The draft needs recipients, and each must be an address.")
        own = (await self.runtime.directory.lookup(use.tenant, box.address)).addresses
        if send_as := mail.sender * (mail.sender not in own):
            letter.check_sender(use, send_as)
        about = {"action": "send", "thread": mail.thread, "original": mail.id}
        if begun and begun.action != "send":
            about = {field: getattr(begun, field) for field in _ABOUT_ORIGINAL}
        elif begun:
            about["thread"] = (await Lineage.of(self.runtime, use)).thread
            about["original"] = original_of(recipients, mail.subject)
        # An approver is shown the text alone: what it quotes may have remote images.
        text = escape(f"{mail.text}\n\n{mail.quoted}".strip()).replace("\n", "<br>")
        return MailPlan(
            **about,
            summary=f"{'Leave' if self.place(use) else 'Send'} a draft to {', '.join(recipients)}"
            + (send_as and f", as {send_as}"),
            place=self.place(use),
            recipients=recipients,
            carries=draft.label.sources,
            quotes=draft.label,
            envelope=draft.vouched,
            mailbox=box.address,
            send_as=send_as,
            subject=mail.subject,
            to=mail.to,
            cc=mail.cc,
            bcc=draft.bcc,
            body_html=text,
            attachments=mail.attachments,
            cannot_reply=why_not_to(use, recipients),
            draft_id=mail.id,
            draft_fingerprint=draft.fingerprint,
            draft_edits=draft.row["edits"] if draft.row else 0,
            carries_outside_text=draft.label.outside,
        )
