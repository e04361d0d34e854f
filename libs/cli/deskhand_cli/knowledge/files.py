"""Turns files and folders into documents. A bad file is reported, and the rest go on."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from deskhand.errors import Invalid
from deskhand.flow.audience import parse_entry
from deskhand.formats import READERS, UNKNOWN_TYPE, read
from deskhand_cli.client import Api
from deskhand_cli.knowledge.uploads import Report, progress, upload

# Hidden files, Office's lock files, and what macOS adds to a zip.
_CLUTTER = (".", "~$", "__MACOSX")


def add_files(
    api: Api, source: str, paths: Sequence[Path], audience: Sequence[str], root: Path, encoding: str | None
) -> Report:
    try:
        readers = [parse_entry(entry) for entry in audience]
        "".encode(encoding or "utf-8")
    except (ValueError, LookupError) as error:
        raise Invalid(f"{error}.") from None
    report = Report()
    files = {_document_id(file, root): file for path in paths for file in files_in(path, report)}
    if not files and not report.failed:
        raise Invalid(f"There is no file to add. Deskhand reads {', '.join(READERS)}.")

    def documents() -> Iterator[dict[str, Any]]:
        for name in progress(list(files), "Adding"):
            try:
                title, text = read(files[name], encoding)
            except Invalid as error:
                report.failed[name] = str(error)
            else:
                yield {"id": name, "title": title, "text": text, "audience": readers}

    upload(api, source, documents(), report)
    return report


def _document_id(file: Path, root: Path) -> str:
    """The same whether a file is named itself or through its folder, and never that of another file."""
    path, root = file.parent.resolve() / file.name, root.resolve()
    return (path.relative_to(root) if path.is_relative_to(root) else path).as_posix()


def files_in(path: Path, report: Report) -> Iterator[Path]:
    def unreadable(error: OSError) -> None:
        report.failed[error.filename] = f"{error.strerror}."

    if not path.is_dir():
        yield path
        return
    for parent, folders, names in os.walk(path, onerror=unreadable):
        folders[:] = sorted(name for name in folders if not name.startswith(_CLUTTER))
        for entry in (Path(parent, name) for name in (*sorted(names), *folders)):
            if entry.name.startswith(_CLUTTER):
                continue
            if entry.is_symlink() and not entry.resolve().is_relative_to(path.resolve()):
                report.skipped[str(entry)] = "It links to something outside the folder."
            elif entry.is_dir():
                continue
            elif entry.suffix.lower() in READERS:
                yield entry
            else:
                report.skipped[str(entry)] = UNKNOWN_TYPE
