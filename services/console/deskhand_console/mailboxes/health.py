from datetime import UTC, datetime, timedelta
from typing import Literal

from pydantic import BaseModel, Field

from deskhand.runtime import Runtime
from deskhand_console.api.callers import Caller

_MAILBOXES = """
SELECT address, synced_at, sync_problem, subscription_expires_at, subscription_problem,
    coalesce(subscription_expires_at > now(), false) AS subscribed
FROM ingest.mailboxes WHERE tenant = $1
"""
_UNFETCHED = """
SELECT mailbox, count(*) FROM ingest.mails
WHERE tenant = $1 AND due_at IS NOT NULL AND state = 'noticed' GROUP BY mailbox
"""
_MISSED_SYNCS = 3

Health = Literal["healthy", "starting", "late", "failing"]


class Mailbox(BaseModel):
    address: str
    agent: str
    owner: str | None
    folders: list[str] = Field(description="Empty watches every folder that received mail can be filed in")
    health: Health = Field(description="Late once it has missed three syncs")
    unfetched: int = Field(description="Mail that Graph reported and that has not been read yet")
    synced_at: datetime | None = None
    sync_problem: str = ""
    subscribed: bool = Field(False, description="Otherwise mail is found by polling alone")
    subscription_expires_at: datetime | None = None
    subscription_problem: str = ""


async def watched_mailboxes(runtime: Runtime, caller: Caller) -> list[Mailbox]:
    caller.token.require("read")
    name, pool, settings = caller.tenant.name, runtime.database.pool, runtime.settings
    known = {row["address"]: dict(row) for row in await pool.fetch(_MAILBOXES, name)}
    unfetched = {row["mailbox"]: row["count"] for row in await pool.fetch(_UNFETCHED, name)}
    patience = timedelta(seconds=_MISSED_SYNCS * max(settings.sweep_seconds, settings.poll_seconds))

    def health(sync_problem: str = "", synced_at: datetime | None = None, **_: object) -> Health:
        if sync_problem:
            return "failing"
        if not synced_at:
            return "starting"
        return "late" if datetime.now(UTC) - synced_at > patience else "healthy"

    return [
        Mailbox(
            **known.get(address, {"address": address}),
            agent=mailbox.agent,
            owner=mailbox.owner,
            folders=list(mailbox.folders),
            health=health(**known.get(address, {})),
            unfetched=unfetched.get(address, 0),
        )
        for address, mailbox in sorted(caller.tenant.config.mailboxes.items())
        if mailbox.agent
    ]
