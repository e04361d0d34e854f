"""SES has no idempotency key and no outbox to look in. So a mail is posted again only after a refusal."""

import asyncio

import orjson
from pydantic import Field

from deskhand.catalog.config.connectors import Ses
from deskhand.catalog.config.fields import Effect
from deskhand.errors import Invalid
from deskhand.flow.audience import domain_of
from deskhand_gateway.connections.link import joined
from deskhand_gateway.connections.wire import Request
from deskhand_gateway.tools.connector import Connected
from deskhand_gateway.tools.mailbox import html
from deskhand_gateway.tools.mailbox.writing import Addresses
from deskhand_gateway.tools.tool import Arguments, Json, Plan, Result, Use

_PATH = "/v2/email/outbound-emails"
_MOST_RECIPIENTS = 50  # SES's limit.


class Email(Arguments):
    to: Addresses = Field(min_length=1)
    cc: Addresses = ()
    subject: str = Field(pattern=r"\S", max_length=250)
    body: str = Field(pattern=r"\S", max_length=100_000, description="The text, in markdown or HTML.")


class EmailPlan(Plan):
    sender: str
    to: tuple[str, ...]
    cc: tuple[str, ...]
    subject: str
    body_html: str
    disabled_links: int
    # The mail that the run is about, if there is one.
    occasion: str

    def once(self) -> str | None:
        """Rewording a mail whose outcome is unknown does not make it another mail."""
        return f"ses {self.occasion} {sorted(self.to)}"


class SendEmail(Connected[Email, EmailPlan, Ses]):
    name = "send_email"
    markup = ("body",)
    description = "Send a new mail from the organization's notification address."
    arguments = Email
    effect = Effect.OUTWARD
    attempts = 20

    async def plan(self, use: Use, arguments: Email) -> EmailPlan:
        context, sender = use.context, self.settings.sender
        to = tuple(dict.fromkeys(arguments.to))
        cc = tuple(address for address in dict.fromkeys(arguments.cc) if address not in to)
        if len(recipients := to + cc) > _MOST_RECIPIENTS:
            raise Invalid(f"A mail through SES can have {_MOST_RECIPIENTS} recipients at most.")
        if not "".join(recipients).isascii():
            raise Invalid("SES takes only ASCII addresses.")
        if context.cannot_reply and context.requester.address in recipients:
            raise Invalid(f"This mail must not be replied to: {context.cannot_reply}")
        known = {*context.label.links, *use.tenant.config.policy.links, domain_of(sender)}
        body = html.render(arguments.body, known)
        subject = " ".join("".join(it if it.isprintable() else " " for it in arguments.subject).split())
        return EmailPlan(
            summary=f"Send a mail from {sender} to {', '.join(recipients)}",
            recipients=recipients,
            sender=sender,
            to=to,
            cc=cc,
            subject=html.plain(subject, known),
            body_html=body.html,
            disabled_links=body.disabled_links,
            occasion="".join(context.message_ids[-1:]),
        )

    async def run(self, use: Use, arguments: Email, plan: EmailPlan) -> Result:
        content = orjson.dumps(self._message(use, plan))
        # In a thread, because the first signature loads the library.
        headers = await asyncio.to_thread(self._signed, content)
        await self.link.send(use, Request("POST", _PATH, content=content, headers=headers))
        return Result({"status": "sent", "disabled_links": plan.disabled_links})

    def _message(self, use: Use, plan: EmailPlan) -> Json:
        content = {
            "Subject": {"Data": plan.subject, "Charset": "UTF-8"},
            "Body": {"Html": {"Data": plan.body_html, "Charset": "UTF-8"}},
            # Keeps robots, our own agents among them, from answering it.
            "Headers": [{"Name": "Auto-Submitted", "Value": "auto-generated"}],
        }
        events = self.settings.configuration_set
        return {
            "FromEmailAddress": plan.sender,
            "Destination": {"ToAddresses": plan.to, "CcAddresses": plan.cc},
            "Content": {"Simple": content},
            "EmailTags": [{"Name": "deskhand-call", "Value": use.call_id}],
        } | ({"ConfigurationSetName": events} if events else {})

    def _signed(self, content: bytes) -> dict[str, str]:
        from botocore.auth import SigV4Auth
        from botocore.awsrequest import AWSRequest
        from botocore.credentials import Credentials

        settings, url = self.settings, joined(self.link.connection.url, _PATH)
        request = AWSRequest("POST", url, {"Content-Type": "application/json"}, content)
        key = Credentials(settings.access_key_id, settings.secret_access_key.get_secret_value())
        SigV4Auth(key, "ses", settings.region).add_auth(request)
        return dict(request.headers)
