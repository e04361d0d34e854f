"""A form's body, up to a limit. Only an administrator's may hold files."""

from collections.abc import AsyncGenerator
from typing import NamedTuple
from urllib.parse import parse_qsl

from fastapi import Request
from starlette.exceptions import HTTPException
from starlette.formparsers import MultiPartException, MultiPartParser

_LARGEST_FORM = 2**20
_LARGEST_UPLOAD = 16 * 2**20
_MOST_FILES = 100


class Upload(NamedTuple):
    name: str
    content: bytes


async def read_form(request: Request) -> tuple[list[tuple[str, str]], list[Upload]]:
    visitor = getattr(request.state, "visitor", None)
    if not request.headers.get("content-type", "").startswith("multipart/form-data"):
        body = b"".join([chunk async for chunk in _bounded(request, _LARGEST_FORM)])
        return parse_qsl(body.decode(errors="replace"), keep_blank_values=True), []
    if not visitor:
        raise HTTPException(415, "This page takes no files.")
    visitor.caller.token.require("admin")
    parser = MultiPartParser(request.headers, _bounded(request, _LARGEST_UPLOAD), max_files=_MOST_FILES)
    try:
        parts = await parser.parse()
    except MultiPartException as error:
        raise HTTPException(400, f"The form cannot be read. {error.message}") from None
    try:
        given = parts.multi_items()
        # A file field that was left empty comes without a name.
        files = [
            Upload(it.filename, await it.read()) for _, it in given if not isinstance(it, str) and it.filename
        ]
        return [(name, it) for name, it in given if isinstance(it, str)], files
    finally:
        await parts.close()


async def _bounded(request: Request, limit: int) -> AsyncGenerator[bytes, None]:
    size = 0
    async for chunk in request.stream():
        if (size := size + len(chunk)) > limit:
            raise HTTPException(413, f"The form is larger than {limit >> 20} MiB.")
        yield chunk
