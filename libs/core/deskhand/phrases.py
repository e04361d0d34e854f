"""Finds a phrase in what a person wrote, however they cased, spaced, accented or punctuated it."""

import re
import unicodedata
from collections.abc import Sequence

Words = tuple[str, ...]

# Thai, Lao, kana and Han are written without spaces, so each character counts as a word.
_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"
# Indic vowel signs are part of a word, although they are not letters to `re`.
_WORD = re.compile(rf"[{_UNSPACED}]|(?:[^\W_{_UNSPACED}]|[\u0900-\u0963\u0966-\u0dff])+")
# Accents of Latin, Greek and Cyrillic, Hebrew and Arabic vowel marks, apostrophes, and what cannot be seen.
_IGNORED = re.compile(
    "[\u0300-\u036f\u05b0-\u05bd\u064b-\u0652'`\u2018\u2019\u02bc\u200b-\u200f\u00ad\ufeff]"
)
_SHORTEST_MISTYPED = 5


def words_of(text: str) -> Words:
    plain = _IGNORED.sub("", unicodedata.normalize("NFKD", text.replace("\u00b4", "")).casefold())
    return tuple(_WORD.findall(unicodedata.normalize("NFC", plain)))


def slips_in(text: Words, phrase: Words) -> int | None:
    """0 if the text has the phrase, 1 if it has it with one word mistyped, and otherwise None.

    A phrase of one word must be exact: with no other word to go by, `cancer` would pass for `cancel`.
    """
    found = None
    for start in range(len(text) - len(phrase) + 1):
        if text[start][0] != phrase[0][0]:
            continue
        pairs = zip(text[start : start + len(phrase)], phrase, strict=True)
        differing = [(typed, meant) for typed, meant in pairs if typed != meant]
        if not differing:
            return 0
        if len(differing) == 1 and len(phrase) > 1 and _is_slip(*differing[0]):
            found = 1
    return found


def _is_slip(typed: str, meant: str) -> bool:
    """One letter is missing, added, wrong or swapped with the next. People seldom miss the first."""
    if len(meant) < _SHORTEST_MISTYPED or typed[0] != meant[0] or not (typed + meant).isalpha():
        return False
    at = _shared_start(typed, meant)
    typed, meant = typed[at:], meant[at:]
    swapped = typed[1::-1] + typed[2:]
    return typed[1:] in (meant, meant[1:]) or meant[1:] == typed or swapped == meant


def _shared_start(one: Sequence[str], other: Sequence[str]) -> int:
    pairs = enumerate(zip(one, other, strict=False))
    return next((at for at, (a, b) in pairs if a != b), min(len(one), len(other)))
