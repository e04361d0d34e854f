"""Reads a folder in the Agent Skills format: SKILL.md with front matter, and supporting files."""

import codecs
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from deskhand.catalog.config.skills import LARGEST_SKILL, MOST_FILES, SKILL_FILE
from deskhand.errors import Invalid

_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)^---[ \t]*$", re.DOTALL | re.MULTILINE)
_DEEPEST = 10
# UTF-16 takes up to twice the bytes, and CRLF doubles them again.
_MOST_BYTES = 4 * LARGEST_SKILL
_TOO_LARGE = f"a skill holds {LARGEST_SKILL >> 20} MiB of text at most"


def read_skill(path: Path) -> dict[str, Any]:
    """From the folder or its SKILL.md. Raises Invalid."""
    try:
        return _read((path.parent if _is_main(path.name) else path).resolve())
    except OSError as error:
        raise Invalid(f"cannot read {error.filename}: {error.strerror}") from None
    except RuntimeError:
        raise Invalid(f"{path} has a link that leads to itself") from None


def _read(folder: Path) -> dict[str, Any]:
    files: dict[str, str] = {}
    left_out: list[str] = []
    for number, path in enumerate(_files_in(folder, folder)):
        if number > MOST_FILES:
            raise Invalid(f"a skill has {MOST_FILES} supporting files at most")
        name = path.relative_to(folder).as_posix()
        if (text := _text_of(path)) is None:
            left_out.append(name)
        else:
            files[SKILL_FILE if _is_main(name) else name] = text
        if sum(map(len, files.values())) > _MOST_BYTES:
            raise Invalid(_TOO_LARGE)
    if any(map(_is_main, left_out)):
        raise Invalid(f"{SKILL_FILE} is not text in UTF-8 or UTF-16")
    if SKILL_FILE not in files:
        raise Invalid(f"{folder} has no {SKILL_FILE}")
    return _fields(files.pop(SKILL_FILE)) | {"files": files, "left_out": left_out}


def _is_main(name: str) -> bool:
    return name.lower() == SKILL_FILE.lower()


def _files_in(folder: Path, top: Path) -> Iterator[Path]:
    """Anyone who writes to an agent may learn its skills, so nothing hidden or from elsewhere gets in."""
    if len(folder.relative_to(top).parts) > _DEEPEST:
        raise Invalid(f"its folders nest more than {_DEEPEST} deep")
    for path in sorted(folder.iterdir()):
        if path.name.startswith("."):
            continue
        real = path.resolve()
        if not real.is_relative_to(top) or any(it.startswith(".") for it in real.relative_to(top).parts):
            raise Invalid(f"{path.relative_to(top)} is a link that leaves the skill's files")
        if path.is_dir():
            yield from _files_in(path, top)
        elif path.is_file():
            yield path


def _text_of(path: Path) -> str | None:
    with path.open("rb") as file:
        content = file.read(_MOST_BYTES + 1)
    encoding = "utf-16" if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"
    try:
        text = codecs.getincrementaldecoder(encoding)().decode(content, final=len(content) <= _MOST_BYTES)
    except UnicodeDecodeError:
        return None
    if "\0" in text:
        return None
    if len(content) > _MOST_BYTES:
        raise Invalid(_TOO_LARGE)
    return text.replace("\r\n", "\n")


def _fields(text: str) -> dict[str, str]:
    """Other fields of the front matter are for other programs. `allowed-tools` grants nothing here."""
    if not (found := _FRONT_MATTER.match(text)):
        raise Invalid(f"{SKILL_FILE} must begin with front matter between two lines of ---")
    try:
        front = yaml.load(found[1], yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError):
        raise Invalid(
            f"the front matter of {SKILL_FILE} is not YAML: quote a value that has a colon"
        ) from None
    if not isinstance(front, dict) or not isinstance(front.get("description"), str):
        raise Invalid(f"the front matter of {SKILL_FILE} needs a description")
    kept = {key: front[key].strip() for key in ("description", "license") if isinstance(front.get(key), str)}
    return kept | {"instructions": text[found.end() :].strip()}
