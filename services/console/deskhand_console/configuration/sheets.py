"""An object as the fields of a form, and those fields as the object again. The gateway validates.

What a sheet has no field for goes through its box of other settings, so saving a form loses nothing.
"""

import json
from collections.abc import Mapping
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any, Literal

from pydantic_core import from_json

from deskhand.catalog.config.fields import STORED
from deskhand.errors import Invalid

Json = dict[str, Any]
Typed = Mapping[str, str]
Widget = Literal["text", "long", "code", "secret", "check", "choice", "lines", "many", "names", "rows"]

REST, VARIANT = "rest", "variant"
_EXACT = ("long", "code")


@dataclass(frozen=True)
class Column:
    field: str
    label: str
    options: Mapping[str, str] | None = None
    # The options stand for JSON values.
    literal: bool = False


@dataclass(frozen=True)
class Entry:
    # Dotted, within the object.
    path: str
    label: str
    hint: str = ""
    widget: Widget = "text"
    required: bool = False
    options: Mapping[str, str] = field(default_factory=dict)
    # The section whose names are its further options.
    among: str = ""
    # What holds where the object says nothing.
    default: Any = None
    # Of rows, after their name.
    columns: tuple[Column, ...] = ()
    # Another path that means the same.
    synonym: str = ""
    # Left empty, it is empty text rather than unset.
    may_be_empty: bool = False

    @property
    def key(self) -> str:
        return f"value.{self.path}"

    def under(self, typed: Typed) -> list[str]:
        """The ticked options, or the numbers of the rows."""
        start = f"{self.key}:"
        return list(
            dict.fromkeys(it.removeprefix(start).split(":")[0] for it in typed if it.startswith(start))
        )


@dataclass(frozen=True)
class Group:
    title: str
    entries: tuple[Entry, ...]
    lead: str = ""
    # The field that it fills, if it is one of several that exclude each other.
    variant: str = ""


@dataclass(frozen=True)
class Sheet:
    kind: str
    noun: str
    lead: str
    name_hint: str
    groups: tuple[Group, ...]
    # What a new one starts with.
    start: Json = field(default_factory=dict)
    # Fields that another page edits.
    elsewhere: tuple[str, ...] = ()

    @property
    def entries(self) -> list[Entry]:
        return [entry for group in self.groups for entry in group.entries]


def to_form(sheet: Sheet, value: Json) -> dict[str, str]:
    rest, typed = deepcopy(value), {}
    typed[VARIANT] = next((it.variant for it in sheet.groups if it.variant in value), "")
    typed["elsewhere"] = json.dumps({it: rest.pop(it) for it in sheet.elsewhere if it in rest})
    for entry in sheet.entries:
        if (found := _take(rest, entry.path)) is None and entry.synonym:
            found = _take(rest, entry.synonym)
        if entry.widget == "rows" and found and not _fits_rows(entry, found):
            _place(rest, entry.path, found)
            typed[f"{entry.key}/apart"] = "on"
        elif found in ({}, []):  # Not the same as unset, which an empty field means.
            _place(rest, entry.path, found)
        else:
            typed |= _written(entry, entry.default if found is None else found)
    return typed | {REST: json.dumps(rest, indent=2, ensure_ascii=False) if rest else ""}


def from_form(sheet: Sheet, typed: Typed) -> Json:
    value = json_object(typed.get("elsewhere"), "The form") | json_object(typed.get(REST), "Other settings")
    for group in sheet.groups:
        if group.variant and group.variant != typed.get(VARIANT):
            value.pop(group.variant, None)
            continue
        if group.variant:
            value.setdefault(group.variant, {})
        for entry in group.entries:
            if (found := _read(entry, typed)) not in ("", [], {}, entry.default) or entry.may_be_empty:
                _place(value, entry.path, found)
    return value


def without_secrets(sheet: Sheet, typed: Typed) -> dict[str, str]:
    """For a refused form. A typed secret must be typed again, or the old one would stay unnoticed."""
    shown = dict(typed)
    for entry in sheet.entries:
        if entry.widget == "secret" and shown.pop(entry.key, "").strip():
            shown[f"{entry.key}/secret"] = "again"
    return shown


def json_object(text: str | None, label: str) -> Json:
    try:
        found = from_json((text or "").removeprefix("\ufeff").strip() or "{}", allow_inf_nan=False)
    except ValueError as error:
        raise Invalid(f"{label}: it is not JSON: {error}.") from None
    if not isinstance(found, dict):
        raise Invalid(f"{label}: give a JSON object, in braces.")
    return found


def _written(entry: Entry, value: Any) -> dict[str, str]:
    key = entry.key
    if value is None or value is False:
        return {}
    match entry.widget:
        case "secret":
            return {f"{key}/secret": STORED}
        case "many":
            return {f"{key}:{it}": "on" for it in value}
        case "lines":
            return {key: "\n".join(value)}
        case "names":
            return {key: "\n".join(value), f"{key}/rest": json.dumps(value)}
        case "rows":
            return {
                f"{key}:{number}:{cell}": text
                for number, (name, row) in enumerate(value.items())
                for cell, text in _cells(entry, name, dict(row)).items()
            }
    return {key: _text(value)}


def _cells(entry: Entry, name: str, row: Json) -> dict[str, str]:
    cells = {it.field: _text(row.pop(it.field, "")) for it in entry.columns}
    return cells | {"name": name, REST: json.dumps(row) if row else ""}


def _read(entry: Entry, typed: Typed) -> Any:
    raw = typed.get(entry.key, "")
    lines = [line.strip() for line in raw.splitlines() if line.strip()]
    match entry.widget:
        case "secret":
            state = typed.get(f"{entry.key}/secret")
            if state == "again" and not lines:
                raise Invalid(f"{entry.label}: type it again. A secret is never sent back to the browser.")
            return raw.strip() or (STORED if state == STORED else "")
        case "check":
            return bool(raw)
        case "many":
            return entry.under(typed)
        case "lines":
            return lines
        case "names":
            known = json_object(typed.get(f"{entry.key}/rest"), entry.label)
            return {name: known.get(name, {}) for name in lines}
        case "rows":
            return _rows(entry, typed)
    return raw if lines and entry.widget in _EXACT else raw.strip()


def _rows(entry: Entry, typed: Typed) -> Json:
    rows: Json = {}
    for start in (f"{entry.key}:{number}:" for number in entry.under(typed)):
        if not (name := typed.get(f"{start}name", "").strip()):
            continue
        if name in rows:
            raise Invalid(f"{entry.label}: {name} is given twice.")
        rows[name] = json_object(typed.get(start + REST), entry.label)
        for column in entry.columns:
            if text := typed.get(start + column.field, "").strip():
                rows[name][column.field] = text == "true" if column.literal else text
    return rows


def _fits_rows(entry: Entry, value: Json) -> bool:
    """A full JSON Schema does not."""
    rows = all(isinstance(row, dict) for row in value.values()) and "properties" not in value
    return rows and all(
        isinstance(row.get(it.field, ""), str | bool) for row in value.values() for it in entry.columns
    )


def _text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def _take(value: Json, path: str) -> Any:
    first, _, further = path.partition(".")
    if not further:
        return value.pop(first, None)
    if not isinstance(inner := value.get(first), dict):
        return None
    found = _take(inner, further)
    if not inner:
        del value[first]
    return found


def _place(value: Json, path: str, found: Any) -> None:
    *parents, last = path.split(".")
    for parent in parents:
        if not isinstance(value := value.setdefault(parent, {}), dict):
            raise Invalid(f"Other settings: {parent} must be a JSON object.")
    value[last] = found
