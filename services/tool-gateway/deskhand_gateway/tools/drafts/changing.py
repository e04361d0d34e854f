"""Changing and deleting a draft. A second attempt at either does no harm."""

import re
from typing import Self

from pydantic import Field, model_validator

from deskhand.catalog.config.fields import Effect
from deskhand.errors import Invalid
from deskhand.flow.labels import Label
from deskhand.graph.transport import url_of
from deskhand_gateway.tools.addressed import known_links
from deskhand_gateway.tools.drafts.reading import AboutDraft
from deskhand_gateway.tools.fields import Importance
from deskhand_gateway.tools.files.file import Attached
from deskhand_gateway.tools.graph_items import own_mailbox, people
from deskhand_gateway.tools.mailbox import html, letter, saved
from deskhand_gateway.tools.mailbox.attaching import attach
from deskhand_gateway.tools.mailbox.letter import LONGEST_BODY, Addresses, Files
from deskhand_gateway.tools.tool import BuiltIn, Json, Plan, Result, Use

# Where Outlook begins what a reply or a forward quotes. An agent's text can have no id and no style.
_QUOTE = re.compile(
    r"""(?:<hr[^<>]{0,200}>\s*)?<div[^<>]{0,200}
        (?:id=["']?(?:appendonsend|divRplyFwdMsg|mail-editor-reference-message-container)
          |border-top:\s*solid\ \#(?:E1E1E1|B5C4DF))""",
    re.IGNORECASE | re.VERBOSE,
)


class UpdateArguments(AboutDraft):
    to: Addresses | None = None
    cc: Addresses | None = None
    bcc: Addresses | None = None
    subject: str | None = Field(None, max_length=255)
    body: str | None = Field(None, max_length=LONGEST_BODY, description="Replaces the text above any quote.")
    importance: Importance | None = None
    attachments: Files = Field((), description="Files to add. Each replaces one of the same name.")
    remove_attachments: Files = Field((), description="By name.")

    @model_validator(mode="after")
    def _changes_something(self) -> Self:
        if self.model_fields_set == {"draft_id"}:
            raise ValueError("say what to change")
        return self


class UpdatePlan(Plan):
    draft_id: str
    # Graph's properties, apart from the body.
    changes: Json
    new_text: str | None
    files: tuple[Attached, ...]
    removed: tuple[str, ...]


class UpdateDraft(BuiltIn[UpdateArguments, UpdatePlan]):
    name = "mailbox_drafts.update:me"
    markup = ("body",)
    description = "Change a draft. What you leave out stays as it is."
    arguments = UpdateArguments
    application = "mail"
    graph_roles = ("Mail.ReadWrite",)
    effect = Effect.REVERSIBLE

    async def plan(self, use: Use, arguments: UpdateArguments) -> UpdatePlan:
        draft = await saved.open_draft(self.runtime, own_mailbox(self.runtime, use), use, arguments.draft_id)
        resumed = draft.is_resumed_by(use)
        if not resumed and (lacking := set(arguments.remove_attachments) - set(draft.mail.attachments)):
            raise Invalid(f"remove_attachments: the draft has no {min(lacking)[:100]!r}")
        lines = {"toRecipients": arguments.to, "ccRecipients": arguments.cc, "bccRecipients": arguments.bcc}
        known = known_links(use)
        changes: Json = {field: people(line) for field, line in lines.items() if line is not None}
        if arguments.subject is not None:
            changes["subject"] = html.plain(" ".join(arguments.subject.split()), known)
        if arguments.importance:
            changes["importance"] = arguments.importance
        files = await letter.find_files(self.runtime, use, arguments.attachments)
        by_person = not (draft.untouched or resumed)
        return UpdatePlan(
            summary="Change a draft" + " that a person wrote in" * by_person,
            recipients=tuple(address for line in lines.values() for address in line or ()),
            place=letter.drafts_of(use),
            carries=letter.carried_by(files),
            envelope=draft.vouched,
            # What a person wrote cannot be brought back.
            persistent=by_person,
            draft_id=draft.mail.id,
            changes=changes,
            new_text=None if arguments.body is None else letter.signed(use, arguments.body, known).html,
            files=tuple(file.attached() for file in files),
            removed=arguments.remove_attachments,
        )

    async def run(self, use: Use, arguments: UpdateArguments, plan: UpdatePlan) -> Result:
        box = own_mailbox(self.runtime, use)
        draft = await saved.open_draft(self.runtime, box, use, plan.draft_id)
        added = draft.label & Label.of(*plan.carries, outside=bool(plan.files))
        await saved.begin_edit(self.runtime, use, draft.message, added, None)
        resource, changes = box.user.messages.by_message_id(plan.draft_id), dict(plan.changes)
        if plan.new_text is not None:
            old = draft.message["body"]["content"]
            quote = old[found.start() :] if (found := _QUOTE.search(old)) else "</body></html>"
            changes["body"] = {"contentType": "html", "content": f"<html><body>{plan.new_text}{quote}"}
        if changes:
            await box.session.request("PATCH", url_of(resource), changes)
        gone = {*plan.removed, *(file.name for file in plan.files)}
        for item in draft.message.get("attachments") or ():
            if item["name"] in gone:
                await box.session.request("DELETE", url_of(resource.attachments.by_attachment_id(item["id"])))
        await attach(self.runtime, box, use, plan.draft_id, plan.files)
        await saved.end_edit(self.runtime, box, use, plan.draft_id)
        return Result({"status": "updated", "draft_id": plan.draft_id})

    async def recover(self, use: Use) -> Result | None:
        return None


class DeleteDraft(BuiltIn[AboutDraft, Plan]):
    name = "mailbox_drafts.delete:me"
    description = "Move a draft to Deleted Items."
    arguments = AboutDraft
    application = "mail"
    graph_roles = ("Mail.ReadWrite",)
    effect = Effect.REVERSIBLE

    async def plan(self, use: Use, arguments: AboutDraft) -> Plan:
        draft = await saved.open_draft(self.runtime, own_mailbox(self.runtime, use), use, arguments.draft_id)
        return Plan(summary=f"Move the draft {draft.mail.subject!r} to Deleted Items", quotes=draft.label)

    async def run(self, use: Use, arguments: AboutDraft, plan: Plan) -> Result:
        box = own_mailbox(self.runtime, use)
        url = url_of(box.user.messages.by_message_id(arguments.draft_id.strip()).move)
        await box.session.request("POST", url, {"destinationId": "deleteditems"})
        return Result({"status": "deleted"})

    async def recover(self, use: Use) -> Result | None:
        return None
