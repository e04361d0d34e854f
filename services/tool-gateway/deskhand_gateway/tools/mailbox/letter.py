"""What every mail that an agent writes has in common: its people, its text, its files and its sender."""

import re
from collections.abc import Iterable, Sequence, Set
from functools import lru_cache
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, WithJsonSchema

from deskhand.catalog.config.fields import Many
from deskhand.catalog.config.microsoft import Mailbox
from deskhand.catalog.tenant import Tenant
from deskhand.errors import Forbidden, Invalid
from deskhand.flow.audience import Address
from deskhand.flow.labels import Source
from deskhand.flow.links import links_in
from deskhand.runtime import Runtime
from deskhand_gateway.tools.addressed import known_links
from deskhand_gateway.tools.files.attachments import find_file
from deskhand_gateway.tools.files.file import File, check_size
from deskhand_gateway.tools.mailbox import html
from deskhand_gateway.tools.tool import Arguments, Place, Use

MOST_RECIPIENTS = 500  # Exchange's limit.
LONGEST_BODY = 100_000
_MOST_FILES = 20
_DISCLOSURE = "This message was written by an AI assistant."
_NO_SETTINGS = Mailbox()
# A quoted name may hold a comma.
_RECIPIENT = re.compile(r'(?:"[^"]*"|[^,;])+')


def _listed(value: object) -> object:
    """Models also write recipients as people do, on one line."""
    if isinstance(value, str):
        return [part for part in _RECIPIENT.findall(value) if part.strip()]
    return value


# For a model whose output is held to the schema. What is accepted is wider.
_Shaped = Annotated[
    Address, WithJsonSchema({"type": "string", "pattern": "^[A-Za-z0-9._%+'-]+@[A-Za-z0-9.-]+$"})
]
Addresses = Annotated[tuple[_Shaped, ...], BeforeValidator(_listed), Field(max_length=MOST_RECIPIENTS)]
Files = Annotated[Many[Annotated[str, Field(min_length=1, max_length=2000)]], Field(max_length=_MOST_FILES)]


class Letter(Arguments):
    body: str
    attachments: Files = Field((), description="Names of this mail's attachments, or a tool's `file`.")
    send_as: Address | None = Field(None, description="Another address to send from, if you were given one.")

    @classmethod
    def unshown(cls, tenant: Tenant) -> frozenset[str]:
        has_others = any(it.send_as for it in tenant.config.mailboxes.values())
        return super().unshown(tenant) | (set() if has_others else {"send_as"})


def drafts_of(use: Use) -> Place:
    mailbox = use.context.mailbox
    return Place(name=f"the drafts of {mailbox}", readers=use.tenant.mailbox_audience(mailbox))


def signed(use: Use, body: str, known: Set[str]) -> html.Rendered:
    """The text is made whole HTML first, so it cannot swallow what follows it."""
    settings, rendered = _settings(use), html.render(body, known)
    closing = _closing(settings.signature, settings.ai_disclosure)
    return html.Rendered(rendered.html + closing, rendered.disabled_links)


@lru_cache(maxsize=1000)
def _closing(signature: str, disclosure: bool | str) -> str:
    parts = (signature, _DISCLOSURE if disclosure is True else disclosure)
    return "".join(html.render(part, links_in(part)).html for part in parts if part)


def _settings(use: Use) -> Mailbox:
    return use.tenant.config.mailboxes.get(use.context.mailbox, _NO_SETTINGS)


def check_sender(use: Use, address: str) -> None:
    if address not in (use.context.mailbox, *_settings(use).send_as):
        raise Forbidden(f"{address} is not in the send_as of mailbox {use.context.mailbox}. This is final.")


async def find_files(
    runtime: Runtime, use: Use, references: Iterable[str], message_id: str = "", taken: Sequence[str] = ()
) -> list[File]:
    """`taken` are the names that the mail has already. A second attempt tells files apart by name."""
    files: list[File] = []
    for reference in dict.fromkeys(references):
        files.append(await find_file(runtime, use, reference, message_id))
        check_size(sum(len(file.content) for file in files), "What is attached")
    names = [file.name for file in files]
    if len(set(names) - set(taken)) < len(names):
        raise Invalid("attachments: the mail would have two files of the same name")
    return files


def carried_by(files: Iterable[File]) -> tuple[Source, ...]:
    return tuple(source for file in files for source in file.label.sources)


async def draw_up(
    runtime: Runtime,
    use: Use,
    letter: Letter,
    verb: str,
    people: tuple[Sequence[str], Sequence[str], Sequence[str]],
    *,
    links: Set[str] = frozenset(),
    quoted: Sequence[Source] = (),
    message_id: str = "",
    attached: Sequence[str] = (),
) -> dict[str, Any]:
    """Fields of a MailPlan, given To, Cc and Bcc, and what comes with the mail that it quotes."""
    mailbox = use.context.mailbox
    check_sender(use, letter.send_as or mailbox)
    seen = set((await runtime.directory.lookup(use.tenant, mailbox)).addresses)
    lines = []
    for line in people:
        lines.append(tuple(address for address in dict.fromkeys(line) if address not in seen))
        seen.update(line)
    to, cc, bcc = lines
    if not to:
        raise Invalid("There is nobody to write to, besides this mailbox itself.")
    if len(recipients := (*to, *cc, *bcc)) > MOST_RECIPIENTS:
        raise Invalid(f"A mail can have {MOST_RECIPIENTS} recipients at most.")
    files = await find_files(runtime, use, letter.attachments, message_id, attached)
    body = signed(use, letter.body, known_links(use) | set(links))
    return {
        "summary": f"{verb} to {', '.join(recipients)}"
        + (f", as {letter.send_as}" if letter.send_as else ""),
        "recipients": recipients,
        "carries": (*quoted, *carried_by(files)),
        "mailbox": mailbox,
        "send_as": letter.send_as or "",
        "to": to,
        "cc": cc,
        "bcc": bcc,
        "body_html": body.html,
        "disabled_links": body.disabled_links,
        "attachments": (*attached, *(file.name for file in files)),
        "files": tuple(file.attached() for file in files),
    }
