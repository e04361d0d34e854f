"""A file's text. This runs apart from the gateway."""

import email
import email.policy
import re

from deskhand.formats import read_content
from deskhand.mail.message import shorten

_LONGEST_TEXT = 5_000_000
_PLAIN = (".ics", ".json", ".log", ".vcf", ".xml")
# Their readers write Markdown, whose escapes would garble an address or an order number.
_ESCAPED = (".docx", ".html", ".htm")
_ESCAPE_OR_CODE = re.compile(r"\\([!-/:-@\[-`{-~])|```.*?```|`[^`\n]*`", re.DOTALL)


def text_of(content: bytes, suffix: str) -> bytes:
    if suffix == ".eml":
        text = _mail(content)
    else:
        text = read_content(".txt" if suffix in _PLAIN else suffix, lambda: content).text
    return shorten(_unescaped(text) if suffix in _ESCAPED else text, _LONGEST_TEXT).encode(errors="replace")


def _unescaped(markdown: str) -> str:
    return _ESCAPE_OR_CODE.sub(lambda found: found[1] or found[0], markdown)


def _mail(content: bytes) -> str:
    message = email.message_from_bytes(content, policy=email.policy.default)
    heading = "".join(f"{name}: {message[name]}\n" for name in ("Subject", "To", "Cc") if message[name])
    # The signed part of a mail has no headers of its own, and the reader asks for one.
    text = read_content(".eml", lambda: b"Subject: -\r\n" + content).text
    return heading + (_unescaped(text) if message.get_body(("html",)) else text)
