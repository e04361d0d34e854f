"""A value that is wanted of the requester: how it is asked for, and how an answer is read."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date
from typing import Any

from deskhand.catalog.config.inputs import Ask
from deskhand.errors import Invalid
from deskhand.flow.audience import parse_address
from deskhand.patterns import matches_whole

Json = dict[str, Any]

_LONGEST = 20_000
_KINDS = {
    "text": "text",
    "integer": "a whole number",
    "number": "a number",
    "boolean": "yes or no",
    "date": "a date, as YYYY-MM-DD",
    "email": "an email address",
}
_YES_OR_NO = {"yes": True, "y": True, "true": True, "no": False, "n": False, "false": False}
# A comma before three digits may separate thousands or decimals, so alone it is refused.
_NUMBER = re.compile(r"[+-]?(?:\d{1,15}(?:\.\d{1,9}|,\d{1,2})?|(?P<grouped>\d{1,3}(?:,\d{3}){1,4}\.\d{1,9}))")
_DRESSING = " \t*_\"'<>()[].,;!?\u201c\u201d\u00a0\ufeff\u200b"
# A point before a number matters.
_OPENING = _DRESSING.replace(".", "").replace(",", "") + "#"
_GREETING = re.compile(
    r"(hi|hello|hey|dear|good (morning|afternoon|evening))\b([^\d@,]{0,40},|( [^\W\d]+)?[!.]?)", re.IGNORECASE
)


@dataclass(frozen=True)
class Wanted:
    name: str
    ask: Ask
    # What may be answered, and the value that each stands for.
    options: Json = field(default_factory=dict)
    required: bool = True
    # The parameter is a list, of which this is the one item.
    listed: bool = False

    @classmethod
    def for_parameter(cls, name: str, ask: Ask, schema: Json) -> "Wanted":
        one = schema.get("items", {}) if (listed := _type_of(schema) == "array") else schema
        kind: Any = it if (it := _type_of(one)) in ("integer", "number", "boolean") else "text"
        kind = ask.type or (one["format"] if one.get("format") in ("date", "email") else kind)
        typed = cls(name, Ask.model_construct(type=kind))
        options = {str(it): it for it in one.get("enum", ()) if it is not None}
        if ask.choices:
            options = {it: options[it] if it in options else typed.read(it, "") for it in ask.choices}
        return cls(name, ask.model_copy(update={"type": kind}), options, listed=listed)

    @property
    def title(self) -> str:
        return self.ask.display_name or self.name.replace("_", " ").capitalize()

    @property
    def expected(self) -> str:
        if self.options:
            return "one of: " + ", ".join(self.options)
        bounds = [
            f"{word} {it:.15g}"
            for word, it in (("at least", self.ask.min), ("at most", self.ask.max))
            if it is not None
        ]
        return ", ".join([_KINDS[self.ask.type or "text"], *bounds])

    @property
    def schema(self) -> Json:
        ask, kind = self.ask, self.ask.type or "text"
        schema: Json = {"type": kind if kind in ("integer", "number", "boolean") else "string"}
        more = {
            "format": kind if kind in ("date", "email") else None,
            "pattern": ask.pattern and f"^(?:{ask.pattern})$",
            "minimum": ask.min,
            "maximum": ask.max,
        }
        if self.options:
            schema, more = {"type": "string", "enum": list(self.options)}, {}
        more |= {"title": self.title, "description": ask.hint}
        return schema | {key: it for key, it in more.items() if it not in (None, "")}

    def read(self, given: Any, today: str) -> Any:
        """Raises Invalid, in words for the requester that quote nothing of theirs."""
        if self.listed:
            items = given if isinstance(given, list) else [given]
            return [self._one(it, today) for it in items]
        return self._one(given, today)

    def _one(self, given: Any, today: str) -> Any:
        ask, unfit = self.ask, Invalid(f"it must be {self.expected}")
        if not isinstance(given, str | int | float) or len(text := str(given).strip()) > _LONGEST:
            raise unfit
        try:
            value = self._chosen(text) if self.options else _typed(ask.type, text)
        except (ValueError, KeyError):
            raise unfit from None
        if isinstance(value, int | float) and not (
            (ask.min is None or value >= ask.min) and (ask.max is None or value <= ask.max)
        ):
            raise unfit
        if ask.pattern and not matches_whole(ask.pattern, str(value)):
            raise Invalid("it is not in the expected form")
        if ask.valid:
            with suppress(Invalid):
                if ask.valid.holds({"value": value, "today": today}):
                    return value
            raise Invalid("that value is not possible")
        return value

    def _chosen(self, text: str) -> Any:
        folded = {str(it).strip(_DRESSING).casefold(): it for it in self.options.values()}
        folded |= {title.strip(_DRESSING).casefold(): it for title, it in self.options.items()}
        return self.options[text] if text in self.options else folded[text.strip(_DRESSING).casefold()]

    def found_in(self, lines: Sequence[str], today: str) -> str:
        """In words without its name. A choice, or a yes, must stand alone: "not yes" is none."""
        ask = self.ask
        if not (self.options or ask.pattern) and ask.type in ("text", None):
            return "\n".join(lines)
        if self.options or ask.type == "boolean" or self._fits(lines[0], today):
            return lines[0]
        shape = Wanted(self.name, Ask(type=ask.type, pattern=ask.pattern))
        words = {word.rstrip(_DRESSING).lstrip(_OPENING) for word in lines[0].split()[:200]}
        fitting = [word for word in words if shape._fits(word, today)]
        return fitting[0] if len(fitting) == 1 else lines[0]

    def _fits(self, text: str, today: str) -> bool:
        with suppress(Invalid):
            self._one(text, today)
            return True
        return False


def _type_of(schema: Json) -> Any:
    """Nobody is asked for null."""
    kinds = schema.get("type")
    return next((it for it in kinds if it != "null"), None) if isinstance(kinds, list) else kinds


def _typed(kind: str | None, text: str) -> Any:
    bare = text.strip(_DRESSING)
    if kind == "boolean":
        return _YES_OR_NO[bare.casefold()]
    if kind == "date":
        return date.fromisoformat(bare).isoformat()
    if kind == "email":
        return parse_address(bare)
    if kind in ("integer", "number"):
        if not (found := _NUMBER.fullmatch(text.rstrip(_DRESSING).lstrip(_OPENING))):
            raise ValueError
        number = float(found[0].replace(",", "" if found["grouped"] else "."))
        if kind == "integer" and not number.is_integer():
            raise ValueError
        return int(number) if number.is_integer() else number
    if not text:
        raise ValueError
    return text


def answers_in(text: str, asked: Sequence[Wanted], today: str) -> Json:
    """From a mail: lines of `Name: value`, and its first paragraph if just one value is left to find."""
    names = {it.casefold(): wanted.name for wanted in asked for it in (wanted.name, wanted.title)}
    answers: Json = {}
    rest: list[str] = []
    for line in map(str.strip, text.splitlines()):
        title, colon, value = line.partition(":")
        if colon and (name := names.get(title.strip(_DRESSING + "-").casefold())):
            answers.setdefault(name, value.strip().removeprefix("**").strip())
        elif rest or (line and not _GREETING.fullmatch(line)):
            rest.append(line)
    left = [it for it in asked if it.required and it.name not in answers]
    # Beside named values, free text is more likely a closing than an answer.
    if len(left) == 1 and rest and (not answers or left[0].options):
        answers[left[0].name] = left[0].found_in(rest[: [*rest, ""].index("")], today)
    return answers


def wording(asked: Sequence[Wanted], faults: dict[str, str]) -> list[str]:
    """A line for each."""
    lines = []
    for wanted in asked:
        plain = wanted.expected == _KINDS["text"]
        notes = [wanted.ask.hint, "" if plain else wanted.expected, "" if wanted.required else "optional"]
        fault = faults.get(wanted.name, "")
        line = wanted.title + "".join(f" ({note})" for note in notes if note)
        lines.append(f"{line}. The last answer did not fit: {fault}." if fault else line)
    return lines
