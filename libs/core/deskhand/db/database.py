"""The connection pool, and group commit."""

import asyncio
import contextvars
import time
from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING, Any, TypeAlias

import asyncpg
import orjson

from deskhand.errors import Invalid, Unavailable
from deskhand.values import to_json

Row: TypeAlias = asyncpg.Record
if TYPE_CHECKING:
    Connection: TypeAlias = asyncpg.pool.PoolConnectionProxy[Row] | asyncpg.Connection[Row]
else:
    Connection = asyncpg.Connection
_Request: TypeAlias = tuple[tuple[Any, ...], "asyncio.Future[Row]", Collection[str]]

# Failures that say nothing about the work itself.
OUTAGES = (
    OSError,
    asyncpg.PostgresConnectionError,
    asyncpg.OperatorInterventionError,
    asyncpg.InsufficientResourcesError,
    asyncpg.ReadOnlySQLTransactionError,
    asyncpg.TransactionRollbackError,
)
_LOCK = "SELECT pg_advisory_xact_lock(hashtextextended(it, 0)) FROM unnest($1::text[]) AS it"
_LARGEST_GROUP = 256
# Uses that trickle in, as gRPC's do, would each pay for a round trip and a commit of their own.
_CROWD, _FULL_GROUP = 3, 32
_GATHER_SECONDS, _LONGEST_GATHER_SECONDS = 0.002, 0.02
_SESSION = {
    "jit": "off",
    # Plans are kept, and one made while a table was small must not go on scanning it.
    "enable_seqscan": "off",
    # A frozen replica must not hold its locks for long.
    "idle_in_transaction_session_timeout": "15s",
}


class Database:
    def __init__(self, pool: "asyncpg.Pool[Row]") -> None:
        self.pool = pool
        self._queues: dict[str, list[_Request]] = {}
        self._flushers: set[asyncio.Task[None]] = set()

    def grouped(self, sql: str, *arguments: Any, locks: Collection[str] = ()) -> "asyncio.Future[Row]":
        """Run a statement in one round trip and one commit with concurrent uses of the same statement.

        It must answer exactly one row, and its first argument must be the key of the row that it changes.
        It goes at once, unless it follows a crowd. Uses that share a lock take turns, across replicas too,
        and each sees what the one before it wrote.
        """
        if sql not in self._queues:
            self._queues[sql] = []
            flusher = asyncio.create_task(self._flush(sql), context=contextvars.Context())
            self._flushers.add(flusher)
            flusher.add_done_callback(self._flushers.discard)
        answer: asyncio.Future[Row] = asyncio.get_running_loop().create_future()
        self._queues[sql].append((arguments, answer, locks))
        return answer

    @asynccontextmanager
    async def transaction(self) -> AsyncIterator[Connection]:
        try:
            async with self.pool.acquire() as connection, connection.transaction():
                yield connection
        except asyncpg.InterfaceError as error:
            # The driver reports a connection that was lost in a transaction as the caller's mistake.
            if "connection is closed" in str(error):
                raise asyncpg.ConnectionDoesNotExistError("the connection was lost") from None
            raise

    async def close(self) -> None:
        await asyncio.gather(*self._flushers)
        await self.pool.close()

    async def _flush(self, sql: str) -> None:
        queue = self._queues[sql]
        while queue:
            group, queue[:] = queue[:_LARGEST_GROUP], queue[_LARGEST_GROUP:]
            # Replicas that lock rows in one order cannot deadlock.
            await self._commit(sql, sorted(group, key=lambda request: str(request[0][0])))
            if len(group) + len(queue) >= _CROWD:
                await _gather(queue)
        del self._queues[sql]

    async def _commit(self, sql: str, group: list[_Request]) -> None:
        try:
            rows = await self._fetch(sql, group)
            for (_, answer, _), row in list(zip(group, rows, strict=True)):
                if not answer.done():
                    answer.set_result(row)
        except Exception as error:
            if _is_bad_row(error) and len(group) > 1:
                # Halve until the bad row fails alone.
                await self._commit(sql, group[: len(group) // 2])
                await self._commit(sql, group[len(group) // 2 :])
                return
            for _, answer, _ in group:
                if not answer.done():
                    answer.set_exception(error)

    async def _fetch(self, sql: str, group: list[_Request]) -> list[Row]:
        uses = [arguments for arguments, _, _ in group]
        if not (names := {name for _, _, locks in group for name in locks}):
            return await self.pool.fetchmany(sql, uses)
        async with self.transaction() as connection:
            await connection.execute(_LOCK, sorted(names))
            return await connection.fetchmany(sql, uses)


async def _gather(queue: list[_Request]) -> None:
    """Waits only while uses keep coming."""
    seen, until = -1, time.monotonic() + _LONGEST_GATHER_SECONDS
    while seen < len(queue) < _FULL_GROUP and time.monotonic() < until:
        seen = len(queue)
        await asyncio.sleep(_GATHER_SECONDS)


def _is_bad_row(error: Exception) -> bool:
    """The server refused a row, or the driver could not encode one. Either way nothing was committed."""
    # The driver raises TypeError for a row that it cannot encode after it has sent others.
    return isinstance(error, asyncpg.PostgresError | TypeError) and not isinstance(error, OUTAGES)


@asynccontextmanager
async def open_database(url: str, connections: int = 4) -> AsyncIterator[Database]:
    try:
        pool = await asyncpg.create_pool(
            url,
            min_size=1,
            max_size=connections,
            init=_set_codecs,
            reset=_keep_session,
            command_timeout=60,
            server_settings=_SESSION,
        )
    except (OSError, asyncpg.PostgresError) as error:
        raise Unavailable(f"Cannot connect to PostgreSQL: {error}") from None
    except ValueError:
        # The driver's message can quote the password.
        raise Invalid(
            "DESKHAND_DATABASE_URL is not of the form postgresql://USER:PASSWORD@HOST:PORT/DATABASE. "
            "Percent-encode any of /?#@[] in the password."
        ) from None
    database = Database(pool)
    try:
        yield database
    finally:
        await database.close()


async def _set_codecs(connection: Connection) -> None:
    await connection.set_type_codec("uuid", schema="pg_catalog", encoder=str, decoder=str)
    await connection.set_type_codec(
        "json", schema="pg_catalog", encoder=to_json, decoder=orjson.loads, format="binary"
    )


async def _keep_session(connection: Connection) -> None:
    """No statement changes session state, so the pool's reset would be a wasted round trip."""
