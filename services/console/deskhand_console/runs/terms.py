"""What a run can be found by, and what a list asks for."""

import hashlib
import re
import unicodedata
from dataclasses import dataclass

from deskhand.db import Row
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

    def facet_terms(self, tenant: str) -> set[int]:
        facets: list[str] = [it for it in (self.state, self.kind) if it]
        if not facets and (self.agent or not self.search):
            facets = [""]
        return {term(tenant, "facet", self.agent, it) for it in facets}


def facet_terms(row: Row) -> set[int]:
    """Each is also entered with the agent, so that the two filters together are one look-up."""
    flags = (name for name in ("shadow", "asked_person", "waiting") if row[name])
    facets = ("", row["state"], *([] if row["origin"] == "mail" else [row["origin"]]), *flags)
    return {term(row["tenant"], "facet", agent, it) for it in facets for agent in ("", row["agent"])}


def words_of(row: Row) -> list[str]:
    if row["erased"]:
        return []
    mail = rows.opening(row)
    return words_in(f"{mail['sender']} {mail.get('subject', '')} {mail.get('sender_name', '')}")


def words_in(text: str) -> list[str]:
    plain = _ACCENTS.sub("", unicodedata.normalize("NFKD", text[:_LONGEST_TEXT]).casefold())
    return list(dict.fromkeys(_WORD.findall(plain)))[:_MOST_WORDS]


def word_terms(tenant: str, words: list[str]) -> set[int]:
    """For those who may read everything."""
    return {term(tenant, "word", word) for word in words}


def term(*parts: str) -> int:
    hashed = hashlib.blake2b("\n".join(parts).encode(errors="replace"), digest_size=8)
    return int.from_bytes(hashed.digest(), signed=True)
