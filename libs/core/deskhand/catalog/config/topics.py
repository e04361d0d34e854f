"""Topics: what a mail or a chat message must say or be for a flow to run, with no model asked."""

import re
from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from deskhand.catalog.config.fields import Many, Section, ToolName
from deskhand.catalog.config.flows import Identifier, check_keys
from deskhand.catalog.config.inputs import Pattern, Saying
from deskhand.expressions import Formula, Shape, check_variables, paths_in
from deskhand.flow.audience import Address, fold, parse_address
from deskhand.flow.authority import Trust
from deskhand.phrases import Words, words_of

MAIL_FIELDS = {"sender", "sender_name", "to", "cc", "subject", "attachments", "automatic"}
_VARIABLES = ("text", "mail", "requester", "found", "vars")
_CONDITIONS = ("phrases", "channel", "sender", "trust", "to", "subject", "attachments", "when")
_DOMAIN = re.compile(r"(?:\*?@)?([\w-]+(?:\.[\w-]+)+)")


def _has_words(phrase: str) -> str:
    if not words_of(phrase):
        raise ValueError("a phrase needs a letter or a digit")
    return phrase


def _address_or_domain(text: str) -> str:
    domain = _DOMAIN.fullmatch(fold(text.strip()))
    return domain[1] if domain else parse_address(text)


def _as_pattern(text: str) -> str:
    """`pdf` and `.pdf` mean `*.pdf`."""
    pattern = text.strip().lower()
    return f"*.{pattern.removeprefix('.')}" if re.fullmatch(r"\.?\w+", pattern) else pattern


def _as_trust(text: Any) -> Any:
    if not isinstance(text, str):
        return text
    name = " ".join(text.lower().replace("_", " ").split())
    return Trust.OUTSIDER if name == "outsider" else name


Phrase = Annotated[Saying, AfterValidator(_has_words)]


class Topic(Section):
    flow: ToolName
    inputs: dict[str, Shape] = {}
    # Every condition that is given must hold. Of a list, one entry is enough.
    phrases: Many[Phrase] = Field((), max_length=200)
    channel: Literal["mail", "chat"] | None = None
    sender: Many[Annotated[str, AfterValidator(_address_or_domain)]] = ()
    trust: Many[Annotated[Trust, BeforeValidator(_as_trust)]] = ()
    to: Many[Address] = ()
    subject: Many[Phrase] = Field((), max_length=200)
    attachments: bool | Many[Annotated[str, AfterValidator(_as_pattern)]] | None = None
    when: Formula | None = None
    # Regular expressions, whose first matches become the variable `found`.
    find: dict[Identifier, Pattern] = {}
    # It is tried only if no other topic matches.
    fallback: bool = False
    priority: int = 0
    # What follows a flow that succeeded.
    then: Literal["end", "model"] = "end"

    @cached_property
    def phrase_words(self) -> list[Words]:
        return [words_of(phrase) for phrase in self.phrases]

    @cached_property
    def conditions(self) -> int:
        return sum(getattr(self, name) not in (None, ()) for name in _CONDITIONS)

    @model_validator(mode="after")
    def _references_hold(self) -> Self:
        if not (self.conditions or self.fallback):
            raise ValueError("give phrases or another condition, or set fallback: true")
        if self.channel == "chat" and (self.to or self.subject or self.attachments):
            raise ValueError("a chat has no to, subject or attachments")
        for where, paths in (("inputs", paths_in(self.inputs)), ("when", self.when and self.when.paths)):
            check_variables(paths or (), _VARIABLES, where)
            check_keys(paths or (), "mail", MAIL_FIELDS, where)
            check_keys(paths or (), "requester", ("address", "trust"), where)
            check_keys(paths or (), "found", self.find, where)
        return self
