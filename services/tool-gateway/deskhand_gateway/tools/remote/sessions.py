"""Each run has its own session, so that it never finds another run's state, such as an open page."""

import asyncio
from contextlib import suppress

from deskhand.catalog.tenant import Tenant
from deskhand.db import OUTAGES
from deskhand.flow.authority import Context, Requester, Trust
from deskhand.ids import new_id
from deskhand.tasks import background
from deskhand_gateway.connections.hub import Hub
from deskhand_gateway.connections.link import Link
from deskhand_gateway.tools.remote.client import Client, Session
from deskhand_gateway.tools.tool import Use

# A server that asks nothing for this long is taken to need no listener.
_QUIET_SECONDS = 120
_OPENING_SECONDS = 2

_KEY = "run_id = $1 AND tenant = $2 AND connection = $3 AND url = $4 AND subject = $5"
_RESUME = f"UPDATE gateway.mcp_sessions SET used_at = now() WHERE {_KEY} RETURNING protocol, session"
_IS_KEPT = f"SELECT true FROM gateway.mcp_sessions WHERE {_KEY} AND session = $6"
_FORGET = f"DELETE FROM gateway.mcp_sessions WHERE {_KEY} AND session = $6"
# Of two calls that begin at once, both go on in the first one's session.
_KEEP = """
INSERT INTO gateway.mcp_sessions (run_id, tenant, connection, url, subject, protocol, session)
VALUES ($1, $2, $3, $4, $5, $6, $7)
ON CONFLICT (run_id, tenant, connection, url, subject) DO UPDATE SET used_at = now()
RETURNING protocol, session
"""
# A call that waits for approval must find its page as it left it.
_IDLE = """
DELETE FROM gateway.mcp_sessions AS kept WHERE used_at < now() - interval '10 minutes' AND NOT EXISTS (
    SELECT FROM orchestrator.runs WHERE id = kept.run_id AND state = 'live'
) AND NOT EXISTS (SELECT FROM gateway.calls WHERE run_id = kept.run_id AND state LIKE 'WAITING%')
RETURNING *
"""


async def resume(hub: Hub, link: Link, use: Use, ended: Session | None = None) -> Client:
    database = hub.runtime.database
    key = (use.run_id, use.tenant.name, link.name, link.connection.url, link.subject(use))
    if ended:
        await database.pool.execute(_FORGET, *key, ended.id)
    if row := await database.pool.fetchrow(_RESUME, *key):
        return Client(link, use, Session(*row))
    client = Client(link, use)
    await client.begin()
    [row] = await database.pool.fetch(_KEEP, *key, client.session.protocol, client.session.id)
    if Session(*row) != client.session:
        await client.end()
    elif client.session.id:
        hub.keep(_attend(hub, client, key, opened := asyncio.Event()))
        with suppress(TimeoutError):  # Some servers send no headers until they have something to say.
            await asyncio.wait_for(opened.wait(), _OPENING_SECONDS)
    return Client(link, use, Session(*row))


async def _attend(hub: Hub, client: Client, key: tuple[str, ...], opened: asyncio.Event) -> None:
    """Playwright's server, for one, ends a session whose pings go unanswered."""
    async with background(client.listen(opened)):
        while True:
            client.was_asked = False
            await asyncio.sleep(_QUIET_SECONDS)
            with suppress(*OUTAGES):
                pool = hub.runtime.database.pool
                if not (client.was_asked and await pool.fetchval(_IS_KEPT, *key, client.session.id)):
                    return


async def end_idle(hub: Hub) -> None:
    tenants = await hub.runtime.catalog.tenants()
    for row in await hub.runtime.database.pool.fetch(_IDLE):
        if not (tenant := tenants.get(row["tenant"])):
            continue
        name, subject = row["connection"], row["subject"]
        if (connection := tenant.config.connections.get(name)) and connection.url == row["url"]:
            link = Link(hub, tenant.name, name, connection, tool=name, as_user=bool(subject))
            await Client(link, upkeep_use(tenant, subject), Session(row["protocol"], row["session"])).end()


def upkeep_use(tenant: Tenant, subject: str = "") -> Use:
    """For the requests that call no tool."""
    requester = Requester(address=subject, trust=Trust.COLLEAGUE, keys=frozenset({subject}))
    return Use(tenant, Context(requester=requester), new_id(), new_id(), agent="", direct=True)
