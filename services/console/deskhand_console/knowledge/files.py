"""An uploaded file's title and text. This runs apart from the console."""

import orjson

from deskhand.formats import read_content


def content_of(content: bytes, suffix: str) -> bytes:
    return orjson.dumps(list(read_content(suffix, lambda: content)))
