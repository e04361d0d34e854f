"""Migrations and protobuf stubs."""

import asyncio
import shutil
import subprocess
import sys

import asyncpg
import pytest

from deskhand.db import open_database
from deskhand.db.migrate import migrate, require_migrated, shipped
from deskhand.errors import Conflict

TABLES = """
SELECT table_schema || '.' || table_name AS name, bool_or(column_name = 'tenant' AND is_nullable = 'NO') has
FROM information_schema.columns JOIN information_schema.tables USING (table_schema, table_name)
WHERE table_schema NOT IN ('pg_catalog', 'information_schema') AND table_type = 'BASE TABLE' GROUP BY 1
"""


@pytest.fixture
async def empty(new_database):
    async with open_database(await new_database(migrated=False)) as opened:
        yield opened


async def test_concurrent_migrations_of_an_empty_database_apply_each_script_once(empty):
    with pytest.raises(Conflict, match="deskhand migrate"):
        await require_migrated(empty)
    applied = await asyncio.gather(*(migrate(empty) for _ in range(4)))
    assert sorted(applied) == [[], [], [], list(shipped())]
    await require_migrated(empty)


async def test_a_failing_script_leaves_nothing_and_a_changed_one_is_refused(empty):
    first = {"0001_a": "CREATE TABLE a ()"}
    with pytest.raises(asyncpg.PostgresSyntaxError):
        await migrate(empty, first | {"0002_b": "CREATE NONSENSE"})
    assert await migrate(empty, first) == ["0001_a"]
    with pytest.raises(Conflict, match="0001_a differs"):
        await migrate(empty, {"0001_a": "CREATE TABLE a (id int)"})
    with pytest.raises(Conflict, match="older than this version"):
        await require_migrated(empty)


async def test_an_older_version_still_starts_on_a_newer_database(empty):
    await migrate(empty, shipped() | {"9999_later": "CREATE TABLE later ()"})
    await require_migrated(empty)
    assert await migrate(empty) == []


async def test_every_table_has_a_tenant(database):
    tables = await database.pool.fetch(TABLES)
    assert len(tables) > 10
    # Each only says how far the whole installation has come.
    bookmarks = {"public.deskhand_migrations", "console.ledger"}
    assert {table["name"] for table in tables if not table["has"]} == bookmarks


def test_stubs_are_current_and_stale_ones_are_detected(tmp_path, pytestconfig):
    for folder in ("tools", "proto", "libs/core/deskhand/v1"):
        shutil.copytree(pytestconfig.rootpath / folder, tmp_path / folder)

    def check():
        command = [sys.executable, tmp_path / "tools/protos.py", "--check"]
        return subprocess.run(command, capture_output=True, text=True)

    current = check()
    assert current.returncode == 0, current.stderr
    with (tmp_path / "proto/deskhand/v1/events.proto").open("a") as proto:
        proto.write("message Added {}\n")
    stale = check()
    assert stale.returncode == 1
    assert "events_pb2.py" in stale.stderr
