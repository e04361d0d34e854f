"""Who may read a stored mail, and whose words it may hold."""

from collections.abc import Sequence

from deskhand.catalog.tenant import Tenant
from deskhand.db import Database
from deskhand.flow.authority import Context
from deskhand.flow.labels import Label, Source
from deskhand.mail.audience import audience_in
from deskhand.mail.message import Mail

_SENT = """
SELECT json_agg(json_build_array(internet_message_id, context)) FROM (
    SELECT internet_message_id, context FROM gateway.sends
    WHERE internet_message_id = ANY ($1) AND tenant = $2
    UNION ALL
    SELECT internet_message_id, context FROM gateway.drafts
    WHERE internet_message_id = ANY ($1) AND tenant = $2
) AS written
"""


async def labels_of(
    database: Database, tenant: Tenant, mailbox: str, mails: Sequence[Mail]
) -> dict[str, Label]:
    """By id. Flow rule 6: what an agent wrote keeps its run's label, for all but those who were sent it."""
    [rows] = await database.grouped(_SENT, [mail.internet_message_id for mail in mails], tenant.name)
    labels: dict[str, Label] = {}
    for message_id, context in rows or ():
        labels[message_id] = labels.get(message_id, Label()) & Context.model_validate(context).label
    found = {}
    for mail in mails:
        own = mail.source(audience_in(tenant, mailbox, mail))
        label = labels.get(mail.internet_message_id)
        if mail.is_draft and mail.claims_agent and label is None:
            label = Label.of(Source(name="a mail that is being sent", readers=frozenset()))
        sent_to = frozenset() if mail.is_draft else mail.envelope
        kept = label.sources if label else ()
        sources = (Source(name=it.name, readers=it.readers | sent_to, thread=own.thread) for it in kept)
        # An agent's meeting message has no header of ours, and nor has a person's draft that an agent sent.
        by_agent = mail.claims_agent or label is not None or (mail.meeting and mail.sender in tenant.watches)
        # An insider's mail may quote anyone.
        outside = mail.proof != "internal" or bool(mail.quoted or by_agent)
        found[mail.id] = Label.of(own, *sources, outside=outside)
    return found
