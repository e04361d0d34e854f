import asyncio

import asyncpg
import pytest

from deskhand.db import OUTAGES, Database, open_database
from deskhand.errors import DeskhandError, Unavailable
from deskhand.flow.labels import Label
from deskhand.ids import new_id
from deskhand_cli.local.tether import free_port

INSERT = "INSERT INTO jobs VALUES ($1, $2, $3) RETURNING id, size, txid_current() AS commit"


@pytest.fixture(autouse=True)
async def jobs(database):
    await database.pool.execute(
        "CREATE TABLE jobs (id uuid PRIMARY KEY, size int CHECK (size >= 0), body json)"
    )


async def stored(database):
    return {row["id"] for row in await database.pool.fetch("SELECT id FROM jobs")}


async def test_concurrent_writes_share_commits_and_each_gets_its_own_row(database):
    ids = [new_id() for _ in range(300)][::-1]
    rows = await asyncio.gather(*(database.grouped(INSERT, it, size, None) for size, it in enumerate(ids)))
    assert [(row["size"], row["id"]) for row in rows] == list(enumerate(ids))
    assert len({row["commit"] for row in rows}) == 2


async def test_writes_that_trickle_in_after_a_crowd_share_a_commit(database, monkeypatch):
    monkeypatch.setattr("deskhand.db.database._GATHER_SECONDS", 0.3)
    await asyncio.gather(*(database.grouped(INSERT, new_id(), 0, None) for _ in range(3)))
    writes = []
    for _ in range(3):
        writes.append(database.grouped(INSERT, new_id(), 1, None))
        await asyncio.sleep(0.01)
    assert len({row["commit"] for row in await asyncio.gather(*writes)}) == 1


@pytest.mark.parametrize(
    "bad",
    [
        (new_id(), -1, None),
        (new_id(), "text", None),
        (new_id(), 1, object()),
        (None, 1, None),
        ("x", 1, None),
    ],
    ids=["a constraint", "a wrong type", "no JSON", "no key", "no UUID"],
)
async def test_one_bad_row_fails_alone(database, bad):
    # Large enough that the driver has sent some rows before it meets the bad one.
    good = [(f"00000000-0000-0000-0000-{number:012}", 1, "x" * 40_000) for number in range(9)]
    writes = [database.grouped(INSERT, *row) for row in (*good[:4], bad, *good[4:])]
    results = await asyncio.wait_for(asyncio.gather(*writes, return_exceptions=True), 10)
    assert [isinstance(it, Exception) for it in results] == [False] * 4 + [True] + [False] * 5
    assert await stored(database) == {row[0] for row in good}


async def test_writes_to_one_row_keep_their_order(database):
    await database.grouped(INSERT, job := new_id(), 0, None)
    append = "UPDATE jobs SET size = size * 10 + $2 WHERE id = $1 RETURNING size"
    rows = await asyncio.gather(*(database.grouped(append, job, digit) for digit in (3, 1, 2)))
    assert [row["size"] for row in rows] == [3, 31, 312]


async def test_a_caller_who_gives_up_does_not_disturb_the_group(database):
    first, second = (database.grouped(INSERT, new_id(), size, None) for size in (1, 2))
    first.cancel()
    assert (await second)["size"] == 2


async def test_an_outage_fails_the_group_and_the_next_one_works(database, relay):
    async with relay.cut():
        writes = [database.grouped(INSERT, new_id(), 1, None) for _ in range(3)]
        assert all(isinstance(it, OUTAGES) for it in await asyncio.gather(*writes, return_exceptions=True))
    row = await database.grouped(INSERT, new_id(), 1, None)
    assert await stored(database) == {row["id"]}


@pytest.mark.parametrize("then", ["query", "commit"])
async def test_a_connection_lost_in_a_transaction_counts_as_an_outage(database, relay, then):
    with pytest.raises(OUTAGES):
        async with database.transaction() as connection:
            await connection.execute(INSERT, new_id(), 1, None)
            async with relay.cut():
                await asyncio.sleep(0.05)
            if then == "query":
                await connection.execute("SELECT")
    assert await stored(database) == set()


async def test_a_mistake_in_a_transaction_is_no_outage(database):
    with pytest.raises(asyncpg.InterfaceError, match="expects 1 argument"):
        async with database.transaction() as connection:
            await connection.fetch("SELECT $1::int")


async def test_closing_waits_for_grouped_writes(database, database_url):
    async with open_database(database_url) as other:
        write = other.grouped(INSERT, new_id(), 1, None)
    assert await stored(database) == {write.result()["id"]}


async def test_json_keeps_nul_characters_and_takes_values(database):
    label = Label.of(links=["https://a.example"])
    await database.grouped(INSERT, new_id(), 1, {"text": "a\0b", "label": label})
    body = await database.pool.fetchval("SELECT body FROM jobs")
    assert (body["text"], Label(**body["label"])) == ("a\0b", label)


async def test_an_absent_server_is_unavailable():
    with pytest.raises(Unavailable, match="Cannot connect to PostgreSQL"):
        async with open_database(f"postgresql://me@127.0.0.1:{free_port()}/db"):
            pass


@pytest.mark.parametrize("password", ["hunter2/x", "hunter2#x", "hunter2?x", "[hunter2]"])
async def test_a_malformed_url_does_not_show_its_password(password):
    with pytest.raises(DeskhandError, match="DESKHAND_DATABASE_URL") as raised:
        async with open_database(f"postgresql://me:{password}@127.0.0.1:{free_port()}/db"):
            pass
    assert "hunter2" not in str(raised.value)


async def test_uses_that_share_a_lock_see_each_others_writes_across_replicas(database):
    sql = "INSERT INTO jobs SELECT $1, count(*) FROM jobs, pg_sleep(0.002) RETURNING size"
    replicas = [database, Database(database.pool), Database(database.pool)]
    rows = await asyncio.gather(*(it.grouped(sql, new_id(), locks=["jobs"]) for it in replicas * 20))
    assert sorted(row["size"] for row in rows) == list(range(60))
