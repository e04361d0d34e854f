"""Reading the agent's own mailbox."""

from pydantic import Field

from deskhand.catalog.tenant import Tenant
from deskhand.errors import Invalid, NotFound
from deskhand.flow.labels import Label
from deskhand.mail.message import FIELDS, Mail, parse_message
from deskhand.runtime import Runtime
from deskhand_gateway.tools.graph_items import own_mailbox
from deskhand_gateway.tools.mailbox.sources import labels_of
from deskhand_gateway.tools.mailbox.views import label_of, view
from deskhand_gateway.tools.tool import Arguments, Json, Plan, Reader, Result, Use

_THREAD_CHARACTERS = 100_000
_SHORTEST_TEXT = 500


class AboutMail(Arguments):
    message_id: str = Field("", max_length=1000, description="Graph's id of the mail.")

    @classmethod
    def unshown(cls, tenant: Tenant) -> frozenset[str]:
        """A run is about a mail already."""
        return super().unshown(tenant) | {"message_id"}


async def target_mail(runtime: Runtime, use: Use, arguments: AboutMail) -> tuple[Mail, Label]:
    """A run's newest mail, or the one that a service names."""
    own = use.context.message_ids
    if use.direct and not arguments.message_id:
        raise Invalid("message_id: say which mail is meant")
    if own and arguments.message_id not in ("", own[-1]):
        raise Invalid("message_id: leave it out. A run acts only on the mail that it is about.")
    return await readable_mail(runtime, use, own[-1] if own else arguments.message_id)


async def readable_mail(runtime: Runtime, use: Use, message_id: str) -> tuple[Mail, Label]:
    """One of the run's own, or one that the requester may read. Never a draft."""
    box = own_mailbox(runtime, use)
    if (mail := await box.message(message_id)) and not mail.is_draft:
        label = (await labels_of(runtime.database, use.tenant, box.address, [mail]))[mail.id]
        if message_id in use.context.message_ids or all(map(use.may_read, label.sources)):
            return mail, label
    raise NotFound("The mail is not in the mailbox, or not for this requester to read.")


class GetThread(Reader[AboutMail]):
    name = "mailbox_messages.get_thread:me"
    description = "Read this conversation, oldest mail first. Only mail that the sender may read is shown."
    arguments = AboutMail
    application = "mail"
    graph_roles = ("Mail.Read",)

    async def run(self, use: Use, arguments: AboutMail, plan: Plan) -> Result:
        box = own_mailbox(self.runtime, use)
        thread = use.context.thread or (await target_mail(self.runtime, use, arguments))[0].thread
        mails = [await parse_message(message) for message in await box.conversation(thread, FIELDS)]
        # The run's own mail is on its label already, with whoever was copied in since.
        earlier = [mail for mail in mails if mail.id not in use.context.message_ids]
        labels = await labels_of(self.runtime.database, use.tenant, box.address, earlier)
        shown = [it for it in mails if it.id not in labels or all(map(use.may_read, labels[it.id].sources))]
        longest = max(_SHORTEST_TEXT, _THREAD_CHARACTERS // max(1, len(shown)))
        read = (_extended(use, labels[mail.id]) for mail in shown if mail.id in labels)
        value: Json = {"messages": [view(mail, longest) for mail in shown]}
        if any(len(mail.text or mail.quoted) > longest for mail in shown):
            value["more"] = "mailbox_messages_get_me with a message's id and verbosity full gives more of it."
        return Result(value, label_of(shown, read))


def _extended(use: Use, label: Label) -> Label:
    """Flow rule 2: the requester, who may read it, has copied these people in on its thread."""
    copied_in = frozenset() if use.context.hops else use.context.addressed
    sources = (it.model_copy(update={"readers": it.readers | copied_in}) for it in label.sources)
    return Label.of(*sources, outside=label.outside)
