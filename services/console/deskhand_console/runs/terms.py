"""What a run can be found by, and what a list asks for."""

import hashlib
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass

from deskhand.db import Row
from deskhand.flow.audience import PUBLIC
from deskhand_console.runs import rows
from deskhand_console.runs.schemas import RunKind, RunState

_MOST_WORDS = 48
_LONGEST_TEXT = 1000
# Chinese and Japanese put no spaces between words, so each character counts as one.
_WORD = re.compile(r"[\u3040-\u9fff]|[^\W_\u3040-\u9fff]+")
_ACCENTS = re.compile(r"[\u0300-\u036f]")


@dataclass(frozen=True)
class Filter:
    state: RunState | None = None
    agent: str = ""
    kind: RunKind | None = None
    search: str = ""

    def terms(self, tenant: str) -> set[int]:
        facets: list[str] = [it for it in (self.state, self.kind) if it]
        if not facets and (self.agent or not self.search):
            facets = [""]
        return {_term(tenant, "facet", self.agent, it) for it in facets} | _word_terms(tenant, self.search)


def facet_terms(row: Row) -> set[int]:
    """Each is also entered with the agent, so that the two filters together are one look-up."""
    flags = (name for name in ("shadow", "asked_person", "waiting") if row[name])
    facets = ("", row["state"], *([] if row["origin"] == "mail" else [row["origin"]]), *flags)
    return {_term(row["tenant"], "facet", agent, it) for it in facets for agent in ("", row["agent"])}


def word_terms(row: Row) -> set[int]:
    if row["erased"]:
        return set()
    mail = rows.opening(row)
    return _word_terms(
        row["tenant"], f"{mail['sender']} {mail.get('subject', '')} {mail.get('sender_name', '')}"
    )


def narrowest_readers(row: Row) -> set[int]:
    """Whoever may read the run is among these. They narrow a search, and the label still decides."""
    audiences = [source["readers"] for source in rows.label(row).get("sources", ())]
    narrowest = min(audiences, key=lambda it: ("organization" in it, len(it)), default=[PUBLIC])
    return reader_terms(row["tenant"], narrowest)


def reader_terms(tenant: str, keys: Iterable[str]) -> set[int]:
    return {_term(tenant, "reader", key) for key in keys}


def _word_terms(tenant: str, text: str) -> set[int]:
    plain = _ACCENTS.sub("", unicodedata.normalize("NFKD", text[:_LONGEST_TEXT]).casefold())
    return {_term(tenant, "word", word) for word in list(dict.fromkeys(_WORD.findall(plain)))[:_MOST_WORDS]}


def _term(*parts: str) -> int:
    hashed = hashlib.blake2b("\n".join(parts).encode(errors="replace"), digest_size=8)
    return int.from_bytes(hashed.digest(), signed=True)
