"""A pass is a set of keys that together open all that a run has read.

A run's words are entered under each of its passes. So whoever searches under the passes that they hold
never comes upon a withheld run's words, and neither the time nor the place at which a page ends tells of any.
"""

from collections.abc import Iterable, Set

from deskhand.db import Database, Row
from deskhand.flow.audience import PUBLIC
from deskhand_console.runs import rows
from deskhand_console.runs.terms import term, words_of

Pass = tuple[str, ...]

_MOST_PASSES = 64
# Stands for the words of a run with more passes than that. Every search by its readers looks at it.
_ANY_WORD = "*"
_ENTERED = """
SELECT asked.term FROM unnest($1::bigint[]) AS asked (term),
    LATERAL (SELECT FROM console.run_terms WHERE term = asked.term ORDER BY run_id LIMIT 1) AS one
"""


def pass_terms(row: Row) -> set[int]:
    readers = (source["readers"] for source in rows.label(row).get("sources", ()))
    audiences = sorted((it for it in readers if PUBLIC not in it), key=len)
    passes, words = _passes(audiences), words_of(row)
    if passes is None:
        passes, words = {(key,) for key in audiences[0]}, [_ANY_WORD]
    beginnings = {it[: length + 1] for it in passes for length in range(len(it))}
    tenant = row["tenant"]
    return {_mark(tenant, it) for it in beginnings} | _under(tenant, passes, words)


async def held_passes(database: Database, tenant: str, keys: Set[str]) -> list[Pass]:
    """Key by key, and only as far as some run's pass begins that way."""
    held: list[Pass] = [()]
    newest = held
    while longer := {
        _mark(tenant, (*it, key)): (*it, key) for it in newest for key in keys if not it or key > it[-1]
    }:
        newest = [longer[found] for (found,) in await database.pool.fetch(_ENTERED, list(longer))]
        held = [*held, *newest]
    return held


def terms_for(tenant: str, passes: Iterable[Pass], word: str) -> set[int]:
    """A run that has the word, and that the passes open, has one of these."""
    return _under(tenant, passes, [word, _ANY_WORD])


def _passes(audiences: list[list[str]]) -> set[Pass] | None:
    """None if they are too many."""
    found = {frozenset[str]()}
    for audience in audiences:
        opening = {it for it in found if not it.isdisjoint(audience)}
        longer = {it | {key} for it in found - opening for key in audience}
        found = opening | {it for it in longer if not any(shorter < it for shorter in opening)}
        if len(found) > _MOST_PASSES:
            return None
    return {tuple(sorted(it)) for it in found}


def _mark(tenant: str, keys: Pass) -> int:
    return term(tenant, "pass", *keys)


def _under(tenant: str, passes: Iterable[Pass], words: list[str]) -> set[int]:
    return {term(tenant, "passed", word, *it) for it in passes for word in words}
