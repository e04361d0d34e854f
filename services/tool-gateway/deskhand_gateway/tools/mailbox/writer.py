"""The base of the tools that send a mail, or save it as a draft."""

from deskhand.catalog.config.fields import Effect
from deskhand_gateway.tools.graph_items import own_mailbox
from deskhand_gateway.tools.mailbox import drafts, saved, sending
from deskhand_gateway.tools.mailbox.letter import drafts_of
from deskhand_gateway.tools.mailbox.plan import MailPlan
from deskhand_gateway.tools.tool import BuiltIn, Json, M, Place, Result, Use

DRAFTING = ("Mail.ReadWrite",)
# What a send answers in draft mode, so that the model does not look for another way.
_FOR_REVIEW = "drafted for a person to review and send, which completes this step"


class Writer(BuiltIn[M, MailPlan]):
    application = "mail"
    graph_roles: tuple[str, ...] = ("Mail.ReadWrite", "Mail.Send")
    # With any other effect it only saves a draft.
    effect = Effect.OUTWARD
    markup = ("body",)

    def place(self, use: Use) -> Place | None:
        return None if self.effect is Effect.OUTWARD and use.context.mode != "draft" else drafts_of(use)

    def wording(self, use: Use, verb: str) -> str:
        """How its plan's summary begins."""
        return f"As a draft: {verb}" if self.effect is Effect.OUTWARD and self.place(use) else verb

    async def run(self, use: Use, arguments: M, plan: MailPlan) -> Result:
        box = own_mailbox(self.runtime, use)
        if not plan.place:
            sent = await sending.send(self.runtime, box, use, plan)
            if plan.action == "send":
                return Result({"status": "sent", "thread_id": sent["conversationId"]})
            return Result({"status": "sent", **_link_note(plan)})
        if plan.draft_id:
            return Result({"status": _FOR_REVIEW, "draft_id": plan.draft_id})
        draft = await drafts.compose(self.runtime, box, use, plan)
        await saved.begin_edit(self.runtime, use, draft, plan.label, plan)
        await saved.end_edit(self.runtime, box, use, draft["id"])
        status = _FOR_REVIEW if self.effect is Effect.OUTWARD else "drafted"
        return Result({"status": status, "draft_id": draft["id"], **_link_note(plan)})

    async def recover(self, use: Use) -> Result | None:
        if self.effect is not Effect.OUTWARD:
            return None  # Another attempt finds the draft by its marker, so it is always safe.
        sent = await sending.was_sent(self.runtime, own_mailbox(self.runtime, use), use)
        return Result({"status": "sent"}) if sent else None


def _link_note(plan: MailPlan) -> Json:
    note = "Links that stood in nothing you had read were made unclickable."
    return {"note": note} if plan.disabled_links else {}
