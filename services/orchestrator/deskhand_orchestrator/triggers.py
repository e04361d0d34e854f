"""Which of an agent's topics a mail or a request is about."""

import logging
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Any

from deskhand.catalog.config.topics import MAIL_FIELDS, Topic
from deskhand.errors import Invalid
from deskhand.flow.audience import domain_of
from deskhand.flow.authority import Requester, Trust
from deskhand.mail.message import Mail
from deskhand.patterns import first_match
from deskhand.phrases import Words, slips_in, words_of

log = logging.getLogger(__name__)

# Of a longer text, only the start is looked at.
LONGEST_READ = 10_000
_REPLY = re.compile(r"\s*(\[[^\]]*\]\s*)?(re|aw|sv|vs|antw|odp|res|rif|回复|答复)\s*[:\uff1a]", re.IGNORECASE)
_NO_MAIL = {name: [] if name in ("to", "cc", "attachments") else "" for name in MAIL_FIELDS}


@dataclass(frozen=True)
class Heard:
    """What someone has newly written. What they quote is not theirs, and triggers nothing."""

    text: str
    requester: Requester
    mail: Mail | None = None

    @cached_property
    def subject(self) -> str:
        return self.mail.subject[:LONGEST_READ] if self.mail else ""

    @cached_property
    def said(self) -> tuple[Words, ...]:
        """A reply's subject was written earlier, and would run the same flow for every "thanks"."""
        subject = "" if _REPLY.match(self.subject) else self.subject
        return words_of(subject), words_of(self.text[:LONGEST_READ])

    def variables(self, topic: Topic, configured: Mapping[str, Any]) -> dict[str, Any]:
        searched = f"{self.text[:LONGEST_READ]}\n{self.subject}"
        return {
            "text": self.text,
            "mail": self.mail.model_dump(mode="json", include=MAIL_FIELDS) if self.mail else _NO_MAIL,
            "requester": self.requester.model_dump(mode="json", include={"address", "trust"}),
            "found": {name: first_match(pattern, searched) for name, pattern in topic.find.items()},
            "vars": configured,
        }


def topic_for(topics: Mapping[str, Topic], heard: Heard, configured: Mapping[str, Any]) -> str | None:
    """The closest match. Some formats lose the order in which topics are written, so it plays no part."""
    ranked = [
        (topic.fallback, -topic.priority, *fit, -topic.conditions, name)
        for name, topic in topics.items()
        if _is_from(topic, heard.requester)
        and _is_such_mail(topic, heard)
        and (fit := _fit(topic, heard)) is not None
        and _holds(name, topic, heard, configured)
    ]
    return min(ranked)[-1] if ranked else None


def _is_from(topic: Topic, requester: Requester) -> bool:
    """Anyone can write any From, so a named sender must be proven unless the topic says otherwise."""
    if topic.trust and requester.trust not in topic.trust:
        return False
    believed = requester.trust is not Trust.UNVERIFIED or bool(topic.trust)
    names = {requester.address, domain_of(requester.address)}
    return not topic.sender or (believed and not names.isdisjoint(topic.sender))


def _is_such_mail(topic: Topic, heard: Heard) -> bool:
    mail = heard.mail
    if topic.channel not in (None, "mail" if mail else "chat"):
        return False
    if topic.to and not (mail and mail.addressed.intersection(topic.to)):
        return False
    if topic.subject and not _best(map(words_of, topic.subject), [words_of(heard.subject)]):
        return False
    files = [name.lower() for name in mail.attachments] if mail else []
    if isinstance(wanted := topic.attachments, tuple):
        return not wanted or any(fnmatchcase(name, pattern) for name in files for pattern in wanted)
    return wanted in (None, bool(files))


def _fit(topic: Topic, heard: Heard) -> tuple[int, int] | None:
    return _best(topic.phrase_words, heard.said) if topic.phrases else (0, 0)


def _best(phrases: Iterable[Words], texts: Iterable[Words]) -> tuple[int, int] | None:
    """Lower is closer: the longer phrase, then the one without a slip."""
    texts = tuple(texts)
    fits = (
        (-len(it), slips) for it in phrases for text in texts if (slips := slips_in(text, it)) is not None
    )
    return min(fits, default=None)


def _holds(name: str, topic: Topic, heard: Heard, configured: Mapping[str, Any]) -> bool:
    try:
        return topic.when is None or topic.when.holds(heard.variables(topic, configured))
    except Invalid as error:
        log.warning("Topic %s is passed over: %s", name, error)
        return False
