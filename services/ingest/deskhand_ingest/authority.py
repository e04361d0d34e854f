"""The context that a mail's run starts with: flow rules 1, 2 and 5, applied to one mail."""

import re

from deskhand.catalog.tenant import Tenant
from deskhand.flow.audience import addresses_in
from deskhand.flow.authority import Context, Requester, Trust
from deskhand.flow.labels import Label
from deskhand.mail.audience import audience_in
from deskhand.mail.message import Mail
from deskhand.mail.sender import identify
from deskhand.runtime import Runtime

# The marks that Outlook and other clients put before a subject, in their main languages.
_FORWARD = "fw|fwd|wg|tr|rv|i|enc|doorst|vs|vb|vl|pd|転送|转发"
_REPLY = "re|aw|sv|r|res|antw|odp|返信|答复|回复"
_MARK = r"(?:^|[:\uff1a\]])\s*(?:{}) ?[:\uff1a]"
_FORWARDED = re.compile(_MARK.format(_FORWARD), re.IGNORECASE)
_PASSED_ON = re.compile(_MARK.format(f"{_FORWARD}|{_REPLY}"), re.IGNORECASE)

_SEND = """
SELECT mailbox, context,
    (SELECT context FROM gateway.drafts WHERE internet_message_id = $1 AND tenant = $2 LIMIT 1) AS drafted
FROM (SELECT) AS one LEFT JOIN gateway.sends ON internet_message_id = $1 AND tenant = $2 LIMIT 1
"""


async def context_of(runtime: Runtime, tenant: Tenant, mailbox: str, mail: Mail) -> Context:
    sender = await identify(runtime.directory, tenant, mailbox, mail)
    audience = audience_in(tenant, mailbox, mail)
    if mail.proof != "internal" or not mail.internet_message_id:
        return from_person(mail, mailbox, audience, sender)
    if mail.meeting and not tenant.watches.keys().isdisjoint(sender.keys):
        # Exchange writes an agent's meeting messages, so they have neither our header nor a record.
        mail = mail.model_copy(update={"claims_agent": True})
    send = await runtime.database.grouped(_SEND, mail.internet_message_id, tenant.name)
    if send["context"] is None:
        if send["drafted"] is None:
            return from_person(mail, mailbox, audience, sender)
        # Flow rule 6: a person has sent a draft that an agent wrote in. If they began it, it has no header.
        context = from_person(mail.model_copy(update={"claims_agent": True}), mailbox, audience, sender)
        return context.having_read(Context.model_validate(send["drafted"]).label)
    origin = Context.model_validate(send["context"])
    if mail.sender not in (await runtime.directory.lookup(tenant, send["mailbox"])).addresses:
        # Whoever has seen a Message-ID can reuse it, so in other hands it only narrows.
        narrowed = {"requester": origin.requester & sender, "label": origin.label & Label(outside=True)}
        origin = origin.model_copy(update=narrowed)
    return from_agent(mail, mailbox, audience, origin)


def from_person(mail: Mail, mailbox: str, audience: frozenset[str], sender: Requester) -> Context:
    """For all mail that is not in our own record of sends."""
    if mail.claims_agent and sender.trust.inside:
        # Some agent wrote it in a colleague's name, and nothing here says who had asked for that.
        sender = Requester(address=sender.address, trust=Trust.UNVERIFIED)
    own_words = sender.trust.inside and not _may_be_relayed(mail, sender)
    # Nothing proves who first wrote a quote, an attachment or the subject of a reply.
    borrows = bool(mail.quoted or mail.attachments or _PASSED_ON.search(mail.subject))
    label = Label.of(mail.source(audience), outside=borrows or not own_words, links=mail.links())
    vouched = mail.envelope | addresses_in(mail.text if own_words else "")
    unanswerable = "It comes from another automated agent." if mail.claims_agent else ""
    return _context(mail, mailbox, sender, label, vouched, unanswerable, hops=0)


def from_agent(mail: Mail, mailbox: str, audience: frozenset[str], origin: Context) -> Context:
    """A model wrote the text, so it vouches for no address and no link."""
    label = origin.label & Label.of(mail.source(audience), outside=not origin.requester.trust.inside)
    return _context(mail, mailbox, origin.requester, label, mail.envelope, "", origin.hops + 1)


def _may_be_relayed(mail: Mail, sender: Requester) -> bool:
    """Whether even the new text may be someone else's: a web form's, or a forward's with no visible start."""
    seamless = not mail.quoted and _FORWARDED.search(mail.subject)
    return bool(mail.automatic or seamless or set(mail.reply_to) - sender.keys)


def _context(
    mail: Mail,
    mailbox: str,
    requester: Requester,
    label: Label,
    vouched: frozenset[str],
    unanswerable: str,
    hops: int,
) -> Context:
    if mail.automatic:
        unanswerable = f"It is {mail.automatic}."
    elif mail.encrypted:
        unanswerable = "It is encrypted."
    elif not mail.sender:
        unanswerable = "It has no sender."
    return Context(
        requester=requester,
        label=label,
        vouched=vouched,
        addressed=mail.addressed,
        mailbox=mailbox,
        thread=mail.thread,
        message_ids=(mail.id,),
        cannot_reply=unanswerable,
        hops=hops,
    )
