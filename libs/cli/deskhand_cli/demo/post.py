"""Mail for the demo's mailbox."""

import textwrap
from codecs import BOM_UTF8
from email.message import EmailMessage
from email.parser import BytesHeaderParser
from email.utils import formatdate, make_msgid, parseaddr
from pathlib import Path

import httpx

from deskhand.errors import Invalid, Unavailable
from deskhand_cli.demo import company
from deskhand_cli.folder import DataFolder, read_json


def compose(
    text: str, subject: str | None = None, sender: str | None = None, to: str = company.MAILBOX
) -> bytes:
    if "@" not in (address := parseaddr(sender or company.CUSTOMER)[1]):
        raise Invalid("--from takes an email address.")
    message = EmailMessage()
    try:
        message["From"], message["To"] = sender or company.CUSTOMER, to
        message["Subject"] = subject or textwrap.shorten(text, 60, placeholder="...")
        message["Date"], message["Message-ID"] = formatdate(), make_msgid(domain=address.rpartition("@")[2])
        message.set_content(text)
        return message.as_bytes()
    except ValueError as error:
        raise Invalid(f"That cannot be put in a mail: {error}") from None


def read_eml(path: Path) -> bytes:
    try:
        mime = path.read_bytes().removeprefix(BOM_UTF8).lstrip()
    except OSError as error:
        raise Invalid(f"Cannot read {path}: {error.strerror}.") from None
    if not _sender(mime):
        raise Invalid(f"{path} has no From header. Save the mail as .eml, which is MIME text.")
    return mime


def deliver(folder: DataFolder, mime: bytes, auth: str | None) -> str:
    """Returns the mailbox."""
    if not (folder.running() and (demo := read_json(folder.demo))):
        raise Unavailable(f"No demo is ready in {folder.path}. Start one, or name its folder with --data.")
    query = {
        "to": demo["mailbox"],
        "auth": auth or ("internal" if _sender(mime) in company.PEOPLE else "pass"),
    }
    url = f"{demo['sandbox_url']}/_sandbox/deliver"
    try:
        response = httpx.post(url, params=query, content=mime, trust_env=False, timeout=60)
    except httpx.TransportError as error:
        raise Unavailable(f"The demo's sandbox did not answer: {error}") from None
    if response.is_error:
        raise Invalid(response.json()["error"])
    return str(demo["mailbox"])


def _sender(mime: bytes) -> str:
    return parseaddr(str(BytesHeaderParser().parsebytes(mime).get("From", "")))[1].lower()
