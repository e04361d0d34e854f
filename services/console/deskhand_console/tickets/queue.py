"""Flow rule 6: a ticket is for those in the queue's audience who may read all that its run had read."""

from deskhand.db import Row
from deskhand.errors import Forbidden, NotFound
from deskhand.flow.audience import admits
from deskhand.flow.labels import Label
from deskhand.runtime import Runtime
from deskhand_console.api.callers import Caller
from deskhand_console.api.pages import Page, Window
from deskhand_console.tickets.schemas import Status, TagCount, Ticket

_CONTENT = ("requester", "verified", "subject", "description", "priority", "category")
_TICKETS = """
SELECT ticket.*, closed_by, closed_at FROM gateway.tickets AS ticket
LEFT JOIN console.closed_tickets USING (id) WHERE ticket.tenant = $1
"""
_ONE = f"{_TICKETS} AND number = $2"
_PAGE = f"""
{_TICKETS} AND number < $2::bigint AND ($3::text IS NULL OR ($3 = 'open') = (closed_at IS NULL))
ORDER BY number DESC LIMIT $4
"""
_CLOSE = (
    "INSERT INTO console.closed_tickets (id, tenant, closed_by) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING"
)
_TAGS = """
SELECT tag, count(*) AS conversations FROM gateway.conversation_tags
WHERE tenant = $1 AND tagged_at > now() - make_interval(days => $2) GROUP BY tag ORDER BY 2 DESC, tag
"""


class Queue:
    def __init__(self, runtime: Runtime) -> None:
        self._pool = runtime.database.pool
        self._directory = runtime.directory

    async def page(self, caller: Caller, window: Window, status: Status | None) -> Page[Ticket]:
        caller.token.require("read", "approve")
        before, limit = window.offset() or 2**31, window.limit
        rows = await self._pool.fetch(_PAGE, caller.tenant.name, before, status, limit + 1)
        tickets = [await self._shown(caller, row) for row in rows[:limit]]
        return Page(items=tickets, next=str(tickets[-1].number) if len(rows) > limit else None)

    async def get(self, caller: Caller, number: int) -> Ticket:
        caller.token.require("read", "approve")
        return await self._shown(caller, await self._row(caller, number))

    async def set_status(self, caller: Caller, number: int, status: Status) -> Ticket:
        caller.token.require("approve", "admin")
        row = await self._row(caller, number)
        if not await self._may_read(caller, row):
            raise Forbidden(f"Only one who may read ticket {number} may close or reopen it.")
        if status == "closed":
            await self._pool.execute(
                _CLOSE, row["id"], row["tenant"], caller.token.subject or caller.token.name
            )
        else:
            await self._pool.execute("DELETE FROM console.closed_tickets WHERE id = $1", row["id"])
        return await self.get(caller, number)

    async def tag_counts(self, caller: Caller, days: int) -> list[TagCount]:
        caller.token.require("read")
        return [TagCount(**row) for row in await self._pool.fetch(_TAGS, caller.tenant.name, days)]

    async def _row(self, caller: Caller, number: int) -> Row:
        if not (row := await self._pool.fetchrow(_ONE, caller.tenant.name, number)):
            raise NotFound(f"There is no ticket {number}.")
        return row

    async def _may_read(self, caller: Caller, row: Row) -> bool:
        if caller.token.admin:
            return True
        keys = await caller.reader_keys(self._directory)
        works_queue = admits(set(caller.tenant.config.tickets.audience), keys)
        return works_queue and not Label.model_validate(row["label"]).barring(keys)

    async def _shown(self, caller: Caller, row: Row) -> Ticket:
        withheld = not await self._may_read(caller, row)
        facts = {name: it for name, it in row.items() if not (withheld and name in _CONTENT)}
        return Ticket(**facts, withheld=withheld, status="closed" if row["closed_at"] else "open")
