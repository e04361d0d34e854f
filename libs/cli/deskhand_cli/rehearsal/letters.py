"""A scenario's mails as MIME."""

import mimetypes
from collections.abc import Sequence
from dataclasses import dataclass
from email.message import EmailMessage
from email.parser import BytesHeaderParser
from email.utils import formatdate, getaddresses, make_msgid
from pathlib import Path

from deskhand.catalog.config import Config
from deskhand.errors import Invalid
from deskhand.flow.audience import domain_of, fold
from deskhand_cli.demo.post import read_eml
from deskhand_cli.rehearsal.world import Mail


@dataclass(frozen=True)
class Letter:
    mime: bytes
    sender: str
    mailbox: str
    folder: str
    auth: str
    # It replies to the letter before it, or to the agent's answer to that.
    is_reply: bool

    def replying_to(self, thread: Sequence[str]) -> bytes:
        if not (self.is_reply and thread):
            return self.mime
        references = "\n ".join(thread)
        return f"In-Reply-To: {thread[-1]}\nReferences: {references}\n".encode() + self.mime

    @property
    def message_id(self) -> str:
        return _header(self.mime, "Message-ID")


def own_domains(config: Config) -> set[str]:
    return {domain_of(address) for address in config.mailboxes}


def watched_folders(config: Config, mailbox: str) -> list[str]:
    named = config.mailboxes[mailbox].folders if mailbox in config.mailboxes else ()
    return [it.strip().removesuffix("/*") for it in named]


def letters(mails: Sequence[Mail], config: Config, folder: Path, *, watched: bool = True) -> list[Letter]:
    written: list[Letter] = []
    for mail in mails:
        last = written[-1] if written else None
        saved = read_eml(folder / mail.eml) if mail.eml else b""
        saved = saved if b"\n" in saved else saved.replace(b"\r", b"\n")
        mailbox = mail.to or (last.mailbox if last else _only_mailbox(config, saved))
        if watched and not (mailbox in config.mailboxes and config.mailboxes[mailbox].agent):
            raise Invalid(f"mail.to: no agent works {mailbox}")
        if not watched and domain_of(mailbox) not in own_domains(config):
            raise Invalid(f"world.mail: {mailbox} is in none of the mailboxes' domains")
        mime = saved or _compose(mail, mailbox, last, folder)
        sender = fold(getaddresses([_header(mime, "From")])[0][1])
        usual = "internal" if domain_of(sender) in own_domains(config) else "pass"
        auth = mail.auth or (last.auth if last and last.sender == sender else usual)
        place = mail.folder or (*watched_folders(config, mailbox), "inbox")[0]
        is_reply = bool(last and not saved and not mail.subject)
        written.append(Letter(mime, sender, mailbox, place, auth, is_reply))
    return written


def _only_mailbox(config: Config, saved: bytes) -> str:
    watched = [address for address, it in config.mailboxes.items() if it.agent]
    named = {fold(address) for _, address in getaddresses([_header(saved, "To")])}
    if len(fitting := [it for it in watched if it in named] or watched) != 1:
        raise Invalid(f"mail.to: name one of the mailboxes that have an agent ({', '.join(watched)})")
    return fitting[0]


def _compose(mail: Mail, mailbox: str, last: Letter | None, folder: Path) -> bytes:
    if not (sender := mail.sender or (last and _header(last.mime, "From"))):
        raise Invalid("mail.from: say who sends it")
    earlier = _header(last.mime, "Subject").removeprefix("RE: ") if last else ""
    fields = {
        "From": sender,
        "To": mailbox,
        "Cc": ", ".join(mail.cc),
        "Subject": mail.subject or (last and f"RE: {earlier}"),
        "Date": formatdate(),
        "Message-ID": make_msgid(domain="scenario.invalid"),
    }
    message = EmailMessage()
    try:
        for name, value in (*fields.items(), *mail.headers.items()):
            del message[name]
            if value:
                message[name] = value
        message.set_content(mail.body)
        for name, path in mail.attachments.items():
            kind, _, subtype = (mimetypes.guess_type(name)[0] or "application/octet-stream").partition("/")
            message.add_attachment((folder / path).read_bytes(), kind, subtype, filename=name)
        return message.as_bytes()
    except OSError as error:
        raise Invalid(f"mail.attachments: cannot read {error.filename}: {error.strerror}") from None
    except ValueError as error:
        raise Invalid(f"mail: that cannot be put in a mail: {error}") from None


def _header(mime: bytes, name: str) -> str:
    return " ".join(str(BytesHeaderParser().parsebytes(mime).get(name, "")).split())
