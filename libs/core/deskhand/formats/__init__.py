"""Reads a file as a title and markdown. A reader takes its bytes and the encoding that the user named."""

import zipfile
from collections.abc import Callable
from io import BytesIO
from pathlib import Path

from deskhand.errors import Invalid
from deskhand.formats import office, tables, text

READERS: dict[str, Callable[[bytes, str | None], text.Content]] = {
    ".pdf": office.pdf,
    ".docx": office.word,
    ".pptx": office.slides,
    **dict.fromkeys((".xlsx", ".xlsm", ".xls", ".ods"), tables.workbook),
    **dict.fromkeys((".csv", ".tsv"), tables.delimited),
    **dict.fromkeys((".html", ".htm"), text.html),
    **dict.fromkeys((".md", ".markdown"), text.markdown),
    ".txt": text.plain,
    ".eml": text.mail,
}
UNKNOWN_TYPE = "Deskhand does not read this type of file."
_LARGEST_MEGABYTES = 100
_LARGEST_EXPANSION_MEGABYTES = 200
_LONGEST_TITLE = 200


def read(path: Path, encoding: str | None = None) -> text.Content:
    if not path.is_file():
        raise Invalid("There is no such file.")
    if path.stat().st_size > _LARGEST_MEGABYTES * 1_000_000:
        raise Invalid(f"It is larger than {_LARGEST_MEGABYTES} MB.")
    title, body = read_content(path.suffix.lower(), path.read_bytes, encoding)
    return text.Content(title or path.stem, body)


def check_expansion(content: bytes) -> None:
    """Office files are archives. One that lies about its sizes meets the limit on memory instead."""
    if zipfile.is_zipfile(BytesIO(content)):
        with zipfile.ZipFile(BytesIO(content)) as archive:
            if sum(it.file_size for it in archive.infolist()) > _LARGEST_EXPANSION_MEGABYTES * 2**20:
                raise Invalid(f"It unpacks to more than {_LARGEST_EXPANSION_MEGABYTES} MB.")


def read_content(suffix: str, load: Callable[[], bytes], encoding: str | None = None) -> text.Content:
    if suffix not in READERS:
        raise Invalid(f"{UNKNOWN_TYPE} Save it as one of {', '.join(READERS)}.")
    try:
        check_expansion(content := load())
        title, body = READERS[suffix](content, encoding)
    except Invalid:
        raise
    except Exception as error:  # Each library fails in ways of its own.
        raise Invalid(
            f"It cannot be read as {suffix}. Is it damaged or locked with a password? ({error})"
        ) from None
    if not body.strip():
        raise Invalid("It holds no text. A scan needs text recognition first.")
    return text.Content(" ".join(title.split())[:_LONGEST_TITLE], body.strip())
