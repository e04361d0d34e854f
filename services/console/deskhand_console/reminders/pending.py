from datetime import datetime

from pydantic import BaseModel, Field

from deskhand import agenda
from deskhand.agenda import Start
from deskhand.errors import NotFound
from deskhand.ids import parse_id
from deskhand.runtime import Runtime
from deskhand_console.api.callers import Caller
from deskhand_console.api.pages import Page, Window

_PENDING = f"""
SELECT id, parent, fire_at, content FROM agenda.starts
WHERE tenant = $1 AND id < $2 AND {agenda.IS_PENDING} ORDER BY id DESC LIMIT $3
"""


class Reminder(BaseModel):
    id: str
    agent: str
    set_by: str = Field(description="The run that set it")
    fire_at: datetime
    title: str | None = Field(description="Left out if the token may not read that run")


async def pending_reminders(runtime: Runtime, caller: Caller, window: Window) -> Page[Reminder]:
    caller.token.require("read")
    found = await runtime.database.pool.fetch(
        _PENDING, caller.tenant.name, window.before_id(), window.limit + 1
    )
    rows, cursor = window.cut(found)
    keys, items = await caller.reader_keys(runtime.directory), []
    for row in rows:
        start = Start.model_validate(row["content"])
        title = start.title if caller.token.admin or not start.context.label.barring(keys) else None
        items.append(Reminder(**row, agent=start.agent, set_by=row["parent"], title=title))
    return Page(items=items, next=cursor)


async def cancel(runtime: Runtime, caller: Caller, reminder_id: str) -> None:
    caller.token.require("admin")
    row = await agenda.find(runtime.database, caller.tenant.name, parse_id(reminder_id, "reminder"))
    if not row or row["origin"] != "reminder":
        raise NotFound(f"There is no reminder {reminder_id}.")
    await agenda.cancel(runtime.database, row, f"Cancelled by {caller.token.subject or caller.token.name}.")
