"""A file's text. Flow rule 8 also covers a notification that was saved, or attached to a mail."""

import asyncio
import email
import email.policy
import re

from deskhand.apart import apart
from deskhand.errors import Forbidden, Invalid
from deskhand.mail.notices import notice_in
from deskhand_gateway.tools.files.file import File
from deskhand_gateway.tools.tool import ToolFailed

_TEXT_OF = f"{__package__}.extraction:text_of"
_WITHHELD = "It holds a notification to a person, which no agent may read."
_HEADER = re.compile(rb"[!-9;-~]{1,100}:")
_DEEPEST = 10


async def text_of(file: File, *, optional: bool = False) -> str:
    await refuse_notice(file.content)
    try:
        text = (await apart(_TEXT_OF, file.content, file.suffix)).decode()
    except Invalid as refusal:
        if optional:
            return ""
        raise ToolFailed(f"{file.name}: {refusal}", file.label) from None
    if notice_in(text):
        raise ToolFailed(_WITHHELD, file.label)
    return text


async def refuse_notice(content: bytes) -> None:
    """For bytes that are handed out as they are."""
    if await asyncio.to_thread(_holds_notice, content, _DEEPEST):
        raise Forbidden(_WITHHELD)


def _holds_notice(content: bytes, depth: int) -> bool:
    # Without its zero bytes, a mark in UTF-16, as in Outlook's .msg files, is one in ASCII.
    if notice_in(content.replace(b"\0", b"").decode("latin-1")):
        return True
    if not (depth and _HEADER.match(content)):
        return False
    try:
        parts = [it for it in email.message_from_bytes(content).walk() if it["content-transfer-encoding"]]
    except RecursionError:
        raise Invalid("The mail has too many levels to be checked.") from None
    decoded = (part.get_payload(decode=True) for part in parts)
    return any(_holds_notice(it, depth - 1) for it in decoded if isinstance(it, bytes))
