"""Lists against a plain reading of their filters, with some runs entered in the ledger and some not."""

import asyncio
import itertools
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bench import history
from deskhand.catalog.tokens import Token
from deskhand.db import open_database
from deskhand.privacy.tables import STATEMENTS
from deskhand_console.api.pages import Window
from deskhand_console.overview.charts import chart
from deskhand_console.runs.history import History
from deskhand_console.runs.ledger import enter_ended_runs
from deskhand_console.runs.passes import held_passes, pass_terms, terms_for
from deskhand_console.runs.terms import Filter
from tests.support.world import until

_ALL = """
SELECT id, run.agent, run.state, content ->> 'subject' AS subject
FROM orchestrator.runs AS run JOIN ingest.mails USING (id) ORDER BY id DESC
"""
_REVIVE = """
UPDATE orchestrator.runs SET state = $1, finished_at = CASE $1 WHEN 'completed' THEN now() END
WHERE id IN (SELECT id FROM orchestrator.runs WHERE state = 'failed' ORDER BY id LIMIT 8)
"""


@pytest.fixture(scope="module")
async def filled(new_database):
    async with open_database(await new_database()) as database:
        await history.fill(database, history.ORIGINALS)
        for state in ("live", "queued", "completed"):
            await database.pool.execute(_REVIVE, state)
        yield database


async def listed(database, asked, limit, scope="admin", tenant=history.TENANT):
    """The ids on each page."""

    async def limits(directory):
        return None if scope == "admin" else {history.VIEWER}

    token = Token(tenant=tenant, name="test", scopes=scope)
    caller = SimpleNamespace(token=token, tenant=SimpleNamespace(name=tenant), limits=limits)
    runs, pages, cursor = (
        History(SimpleNamespace(database=database, directory=None, settings=None), None),
        [],
        "",
    )
    while cursor is not None:
        page = await runs.page(caller, Window(cursor, limit), asked)
        pages, cursor = [*pages, [it.id for it in page.items]], page.next
    return pages


async def test_every_match_is_listed_once_and_in_order(filled):
    everything, loop = await filled.pool.fetch(_ALL), asyncio.get_running_loop()

    @settings(max_examples=30)
    @given(
        state=st.sampled_from([None, "failed", "live", "queued", "completed"]),
        agent=st.sampled_from(["", *history.AGENTS]),
        words=st.sets(st.sampled_from(["order", "late", "invoice", history.NEEDLE]), max_size=2),
        limit=st.sampled_from([13, 200]),
        scope=st.sampled_from(["admin", "read"]),
    )
    def check(state, agent, words, limit, scope):
        expected = [
            it["id"]
            for it in everything
            if state in (None, it["state"])
            and agent in ("", it["agent"])
            and words <= set(it["subject"].lower().split())
            and (scope == "admin" or not words or it["agent"] == "billing")
        ]
        listing = listed(filled, Filter(state, agent, None, " ".join(sorted(words))), limit, scope)
        pages = asyncio.run_coroutine_threadsafe(listing, loop).result()
        assert [run for page in pages for run in page] == expected

    await asyncio.to_thread(check)


async def test_a_page_may_end_early_but_never_because_of_withheld_runs(filled):
    assert len(await listed(filled, Filter(search="invoice late"), 1)) > 1
    assert await listed(filled, Filter(search="late"), 1, "read") == [[]]


class Watched:
    """A database that notes how many rows each query gives."""

    def __init__(self, database):
        self.pool, self._pool, self.sizes, self.fetchrow = self, database.pool, [], database.pool.fetchrow

    async def fetch(self, *query):
        self.sizes.append(len(rows := await self._pool.fetch(*query)))
        return rows


async def test_a_withheld_word_takes_just_the_work_of_one_that_no_run_has(filled):
    for other in ("", "invoice "):
        withheld, unknown = Watched(filled), Watched(filled)
        for database, word in ((withheld, "late"), (unknown, "zeppelin")):
            assert await listed(database, Filter(search=other + word), 50, "read") == [[]]
        assert withheld.sizes == unknown.sizes


async def test_words_are_entered_for_just_those_whom_every_source_admits(database):
    loop, keys, tenants = asyncio.get_running_loop(), st.sets(st.sampled_from("abcdef")), itertools.count()

    async def finds(audiences, held):
        tenant, label = str(next(tenants)), {"sources": [{"readers": list(it)} for it in audiences]}
        row = {"tenant": tenant, "erased": False, "last_context": {"label": label}}
        terms = pass_terms(row | {"content": {"sender": "", "subject": "kettle"}})
        add = "INSERT INTO console.run_terms SELECT unnest($1::bigint[]), gen_random_uuid(), 'acme'"
        await database.pool.execute(add, list(terms))
        passes = await held_passes(database, tenant, held)
        return [bool(terms & terms_for(tenant, passes, word)) for word in ("kettle", "zeppelin")]

    @settings(max_examples=60)
    @given(st.lists(keys, max_size=4), keys)
    def check(audiences, held):
        found = asyncio.run_coroutine_threadsafe(finds(audiences, held), loop).result()
        assert found == [all(it & held for it in audiences), False]

    await asyncio.to_thread(check)
    crowd = set(map(str, range(100)))
    assert await finds([crowd], {"7"}) == [True, True]
    assert await finds([crowd], {"a"}) == [False, False]


async def test_search_ignores_case_accents_and_punctuation_and_other_tenants(filled):
    [[needle]] = await listed(filled, Filter(search=history.NEEDLE), 50)
    assert await listed(filled, Filter(search=' "XYLOPHÓNE", order! '), 50) == [[needle]]
    assert await listed(filled, Filter(search="%"), 50) == [[]]
    for asked in (Filter(), Filter(search="order"), Filter(search=needle), Filter("live")):
        assert await listed(filled, asked, 50, tenant="other") == [[]]


async def test_an_end_that_commits_late_is_still_entered_once(database):
    add = "INSERT INTO orchestrator.runs (id, tenant, agent, thread, state, trace, finished_at) "
    add += "SELECT id, tenant, 'a', 't', 'completed', '', now() FROM ingest.mails WHERE message_id = $1"
    await database.pool.execute("""
        INSERT INTO ingest.mails (id, tenant, mailbox, message_id, content, context)
        SELECT gen_random_uuid(), 't', 'm', unnest('{slow,quick}'::text[]), '{"sender": ""}',
            '{"label": {}}'""")
    async with database.transaction() as slow:
        await slow.execute(add, "slow")
        await database.pool.execute(add, "quick")
        await asyncio.sleep(1.1)
        assert await enter_ended_runs(database) == 0
    assert sum(await asyncio.gather(enter_ended_runs(database), enter_ended_runs(database))) == 2
    assert await enter_ended_runs(database) == 0
    assert await database.pool.fetchval("SELECT sum(amount) FROM console.totals WHERE span = 'day'") == 2


async def test_the_ledger_waits_while_an_erasure_is_under_way(filled):
    await until(lambda: enter_ended_runs(filled))
    await filled.pool.execute("UPDATE console.ledger SET finished_at = finished_at - interval '1 s'")
    async with filled.transaction() as erasing:
        await erasing.execute(dict(STATEMENTS)["console.ledger"])
        assert await enter_ended_runs(filled) == 0
    assert await enter_ended_runs(filled) > 0


@given(st.lists(st.tuples(st.integers(0, 10**9), st.none() | st.integers(0, 10**9)), min_size=1, max_size=90))
def test_columns_stay_inside_their_plot(stacks):
    drawn = chart(["day"] * len(stacks), dict(zip("ab", zip(*stacks, strict=True), strict=True)), str, 2)
    for column in drawn.columns:
        assert 0 <= column.left <= column.left + drawn.width <= 100
        assert all(0 <= it.top <= it.top + it.height <= 100.02 for it in column.pieces)
