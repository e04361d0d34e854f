"""An Adaptive Card under flow rule 7: nothing in it is fetched, and it links only to known addresses."""

import re
from collections.abc import Iterator, Set
from typing import Any

from pydantic import ValidationError

from deskhand.calls import Response
from deskhand.catalog.config.inputs import Ask
from deskhand.errors import Invalid
from deskhand.expressions import Variables, as_card_text, fill
from deskhand.values import describe_errors, to_json
from deskhand_gateway.inputs.answers import Json, Wanted
from deskhand_gateway.tools.mailbox import html

MEDIA_TYPE = "application/vnd.microsoft.card.adaptive"
# The answer that says which button was pressed.
ACTION = "action"
_LARGEST, _MOST_REPEATS = 100_000, 100
# Each may have a pattern to compile.
_MOST_INPUTS = 25
_INPUTS = {
    "Input.Text": "text",
    "Input.Number": "number",
    "Input.Date": "date",
    "Input.Toggle": "boolean",
    "Input.ChoiceSet": "text",
}
_LAYOUT = "Container ColumnSet Column Table TableRow TableCell ActionSet".split()
_TYPES = (
    *_LAYOUT,
    "TextBlock",
    "RichTextBlock",
    "TextRun",
    "FactSet",
    *_INPUTS,
    "Action.Submit",
    "Action.OpenUrl",
)
_PARTS = "body items columns rows cells inlines facts choices actions".split()
_WORDS = "text title value label placeholder errorMessage tooltip".split()
_PLAIN = """type id style size weight color wrap isSubtle separator spacing width horizontalAlignment italic
    isRequired isMultiline min max maxLength regex associatedInputs firstRowAsHeaders""".split()


def _is_markdown(part: Json, key: str, within: str) -> bool:
    return (
        within == "facts"
        or key in ("label", "errorMessage")
        or (key, part.get("type")) == ("text", "TextBlock")
    )


def filled_card(part: Any, variables: Variables, within: str = "") -> Any:
    """A part with `$when` stays if that holds. One with `$data` is repeated for each `item` of that list."""
    if isinstance(part, list):
        return [it for each in part for it in _repeated(each, variables, within)]
    if not isinstance(part, dict):
        return fill(part, variables)
    filled = {}
    for key, it in part.items():
        if key in _PARTS:
            filled[key] = filled_card(it, variables, key)
        elif key not in ("$when", "$data"):
            filled[key] = fill(it, variables, as_card_text if _is_markdown(part, key, within) else str)
            if _is_markdown(part, key, within) and isinstance(filled[key], dict | list):
                filled[key] = as_card_text(to_json(filled[key]).decode())
    return filled


def _repeated(part: Any, variables: Variables, within: str) -> Iterator[Any]:
    if not isinstance(part, dict):
        yield fill(part, variables)
        return
    items = fill(part["$data"], variables) if "$data" in part else [None]
    if not isinstance(items, list) or len(items) > _MOST_REPEATS or ("$data" in part and "item" in variables):
        raise Invalid(f"card: $data must be a list of {_MOST_REPEATS} at most, and not inside another.")
    for item in items:
        inner = {**variables, "item": item} if "$data" in part else variables
        if fill(part.get("$when", True), inner):
            yield filled_card(part, inner, within)


class Card:
    def __init__(self, written: Any, known_links: Set[str], *, unfilled: bool = False) -> None:
        """Raises Invalid. Properties that are not listed here are left out."""
        if not (isinstance(written, dict) and isinstance(written.get("body"), list)):
            raise Invalid("card: it needs a body, which is a list of elements.")
        if len(to_json(written)) > _LARGEST:
            raise Invalid(f"card: it has {_LARGEST:,} bytes at most.")
        self._known = known_links
        self.buttons: dict[str, Json] = {}
        self._inputs: list[Json] = []
        # In Markdown.
        self._paragraphs: list[str] = []
        parts = {key: self._parts(written[key], key) for key in ("body", "actions") if key in written}
        self.document: Json = {"type": "AdaptiveCard", "version": "1.5", **parts}
        if not unfilled:
            self.wanted({})

    @property
    def body(self) -> str:
        return "\n\n".join(self._paragraphs)

    @property
    def text(self) -> str:
        return _unescaped(self.body)

    @property
    def response(self) -> Response:
        return Response(text=self.text, body=self.body, card=self.document, waits=bool(self.buttons))

    def wanted(self, answers: Json) -> list[Wanted]:
        button = Wanted(ACTION, Ask(display_name="Your choice"), {title: title for title in self.buttons})
        pressed = str(answers.get(ACTION, "")).strip(" .!").casefold()
        skips = any(
            title.casefold() == pressed and str(it.get("associatedInputs", "")).lower() == "none"
            for title, it in self.buttons.items()
        )
        return [button, *([] if skips else map(_wanted, self._inputs))]

    def _parts(self, parts: Any, within: str) -> list[Any]:
        if not isinstance(parts, list):
            raise Invalid(f"card: {within} must be a list.")
        cleaned = (
            self._part({"type": "TextRun", "text": it} if isinstance(it, str) else it, within) for it in parts
        )
        return [it for it in cleaned if it is not None]

    def _part(self, part: Any, within: str) -> Json | None:
        if not isinstance(part, dict):
            raise Invalid(f"card: each of {within} must be an object.")
        kind = part.get("type")
        if kind not in _TYPES and not (
            kind is None and within in ("facts", "choices", "columns", "rows", "cells")
        ):
            raise Invalid(f"card: each of {within} needs one of the types {', '.join(_TYPES)}.")
        clean = {key: self._inert(it) for key, it in part.items() if key in _PLAIN and _is_scalar(it)}
        clean |= {key: part[key] for key in ("type", "regex") if isinstance(part.get(key), str)}
        for key in part.keys() & _WORDS:
            words = (
                part[key]
                if isinstance(part[key], str)
                else ""
                if part[key] is None
                else to_json(part[key]).decode()
            )
            clean[key] = self._markdown(words) if _is_markdown(part, key, within) else self._inert(words)
        if kind == "Input.Number" and isinstance(part.get("value"), int | float):
            clean["value"] = part["value"]
        if kind == "Action.OpenUrl":
            url = part.get("url")
            if not (isinstance(url, str) and url in self._known and url.startswith(("https://", "http://"))):
                return None
            clean["url"] = url
            self._paragraphs.append(f"[{as_card_text(clean.get('title', 'Open'))}](<{url}>)")
        elif kind == "Action.Submit":
            self._add_button(clean, part.get("data"))
        elif kind in _INPUTS:
            if not isinstance(clean.get("id"), str) or clean["id"] in (
                ACTION,
                *(it["id"] for it in self._inputs),
            ):
                raise Invalid(f"card: each input needs an id of its own, other than {ACTION}.")
            if len(self._inputs) == _MOST_INPUTS:
                raise Invalid(f"card: it has {_MOST_INPUTS} inputs at most.")
            self._inputs.append(clean)
        elif within == "facts":
            self._paragraphs.append(f"{clean.get('title', '').removesuffix(':')}: {clean.get('value', '')}")
        elif clean.get("text"):
            self._paragraphs.append(clean["text"] if kind == "TextBlock" else as_card_text(clean["text"]))
        clean |= {key: self._parts(part[key], key) for key in _PARTS if key in part}
        return clean

    def _add_button(self, button: Json, data: Any) -> None:
        title = button["title"] = " ".join(button.get("title", "").split())
        if not title or title.casefold() in map(str.casefold, self.buttons):
            raise Invalid("card: each Action.Submit needs a title of its own.")
        data = data if isinstance(data, dict) else {} if data is None else {"value": data}
        # Teams takes orders from `msteams`. Of what a client sends back, only the title is believed.
        data = {key: it for key, it in data.items() if key != ACTION and key.lower() != "msteams"}
        self.buttons[title] = button | {"data": data}
        button["data"] = data | {ACTION: title}

    def _inert(self, value: Any) -> Any:
        return html.plain(value, self._known) if isinstance(value, str) else value

    def _markdown(self, text: str) -> str:
        marked_up = re.search(r"!\[|<", re.sub(r"\\.", "", text))
        if marked_up or html.render_markdown(text, self._known).disabled_links:
            return as_card_text(self._inert(_unescaped(text)))
        return text


def _is_scalar(value: Any) -> bool:
    return isinstance(value, str | int | float)


def _unescaped(text: str) -> str:
    return re.sub(r"\\([!-/:-@\[-`{-~])", r"\1", text)


def _wanted(field: Json) -> Wanted:
    title = _unescaped(field.get("label") or field.get("title") or "")
    settings = {
        "display_name": " ".join(title.replace(":", " ").split())[:100],
        "pattern": field.get("regex"),
    }
    settings |= {key: field.get(key) for key in ("min", "max") if field["type"] == "Input.Number"}
    try:
        ask = Ask.model_validate({"type": _INPUTS[field["type"]], **settings})
    except ValidationError as error:
        raise Invalid(f"card: an input is wrong: {describe_errors(error.errors())}") from None
    options = {it.get("title", ""): it.get("value", "") for it in field.get("choices", ())}
    return Wanted(field["id"], ask, options, required=field.get("isRequired") is True)
