"""Tools ranked by their words, with SQLite's full-text search."""

import re
import sqlite3
import weakref
from collections.abc import Iterable

_CREATE = "CREATE VIRTUAL TABLE tools USING fts5(name UNINDEXED, title, about, inputs, tokenize = 'porter')"
_SEARCH = "SELECT name FROM tools WHERE tools MATCH ? ORDER BY bm25(tools, 0, 6, 2, 0.5), name"
_HUMP = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_FILLERS = frozenset("a an and by for from in is me my of on or our that the this to with".split())
# A model says what it wants to do, and an API has its own word for that.
_SAME_ACT = (
    ("get", "fetch", "retrieve", "read", "show"),
    ("list", "search", "find"),
    ("create", "add", "new", "send", "make"),
    ("update", "change", "edit", "modify"),
    ("delete", "remove"),
)


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", _HUMP.sub(" ", text).lower())


class ToolIndex:
    def __init__(self, tools: Iterable[tuple[str, str, Iterable[str]]]) -> None:
        """Each is a name, a description and the names of its arguments."""
        self._database = sqlite3.connect(":memory:", check_same_thread=False)
        weakref.finalize(self, self._database.close)
        self._database.execute(_CREATE)
        rows = (
            (name, *map(_text, (name, about, " ".join(inputs)))) for name, about, inputs in tools
        )  # fmt: skip
        self._database.executemany("INSERT INTO tools VALUES (?, ?, ?, ?)", rows)

    def ranked(self, query: str) -> list[str]:
        """Best first. Each word is quoted, so none is read as an operator."""
        match = " OR ".join(f'"{word}"' for word in dict.fromkeys(_text(query).split()))
        return [name for (name,) in self._database.execute(_SEARCH, (match,))] if match else []


_ACT_OF = {word: words[0] for words in _SAME_ACT for word in words}


def _text(text: str) -> str:
    return " ".join(_ACT_OF.get(word, word) for word in _words(text) if word not in _FILLERS)
