"""Tools ranked by their words, with SQLite's full-text search."""

import re
import sqlite3
import weakref
from collections.abc import Sequence

# A table for each, so that a tool with many arguments is not marked down for its length.
_WEIGHTS = {"title": 2, "about": 1, "inputs": 0.5}
_CREATE = "CREATE VIRTUAL TABLE {} USING fts5(name UNINDEXED, words, tokenize = 'porter')"
_SCORES = " UNION ALL ".join(
    f"SELECT name, rank * {weight} AS score FROM {table} WHERE {table} MATCH :query"
    for table, weight in _WEIGHTS.items()
)
_SEARCH = f"SELECT name FROM ({_SCORES}) GROUP BY name ORDER BY sum(score), name"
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
_ACT_OF = {word: words[0] for words in _SAME_ACT for word in words}


class ToolIndex:
    def __init__(self, tools: Sequence[tuple[str, str, str]]) -> None:
        """Each is a name, a description, and what is said of its arguments."""
        self._database = sqlite3.connect(":memory:", check_same_thread=False)
        weakref.finalize(self, self._database.close)
        for part, table in enumerate(_WEIGHTS):
            self._database.execute(_CREATE.format(table))
            rows = ((tool[0], " ".join(_words(tool[part]))) for tool in tools)
            self._database.executemany(f"INSERT INTO {table} VALUES (?, ?)", rows)

    def ranked(self, query: str) -> list[str]:
        """Best first. Each word is quoted, so none is read as an operator."""
        match = " OR ".join(f'"{word}"' for word in dict.fromkeys(_words(query)))
        return [name for (name,) in self._database.execute(_SEARCH, {"query": match})] if match else []


def _words(text: str) -> list[str]:
    words = re.findall(r"[^\W_]+", _HUMP.sub(" ", text).lower())
    return [_ACT_OF.get(word, word) for word in words if word not in _FILLERS]
