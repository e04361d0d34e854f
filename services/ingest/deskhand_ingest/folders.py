"""The rows of ingest.folders: what Graph lists, with what the configuration makes of it."""

from datetime import datetime
from typing import NamedTuple

from cachetools import TTLCache

from deskhand.catalog.tenant import Tenant
from deskhand.db import Row
from deskhand.graph.mailbox import Folder, MailboxClient
from deskhand.runtime import Runtime
from deskhand.tasks import Claims
from deskhand_ingest.choice import OUTGOING, WELL_KNOWN, choose
from deskhand_ingest.mailboxes import mailbox_id

_REMEMBER_SECONDS = 3600

# A folder that stays watched keeps its start. One that becomes watched is read again from its beginning.
_STORE = """
INSERT INTO ingest.folders AS stored (mailbox_id, tenant, tenant_version, folder_id, reason, watched_since)
SELECT $1, $2, $3, id, reason, CASE WHEN reason = '' THEN $6::timestamptz END
FROM unnest($4::text[], $5::text[]) AS listed (id, reason) ORDER BY id
ON CONFLICT (mailbox_id, folder_id) DO UPDATE SET tenant_version = $3, reason = excluded.reason,
    watched_since = CASE WHEN excluded.reason = '' AND stored.watched_since >= $7
                         THEN stored.watched_since ELSE excluded.watched_since END,
    delta_link = CASE WHEN excluded.reason = '' AND stored.reason <> '' THEN '' ELSE stored.delta_link END
WHERE stored.tenant_version < $3 OR stored.tenant_version = $3 AND stored.reason <> excluded.reason
"""
_ALL = "SELECT * FROM ingest.folders WHERE mailbox_id = $1"
_FORGET = "DELETE FROM ingest.folders WHERE mailbox_id = $1 AND folder_id = ANY ($2)"
_ONE = """
SELECT watched_since, reason FROM (SELECT) AS one
LEFT JOIN ingest.folders ON mailbox_id = $1 AND folder_id = $2 AND tenant_version >= $3
"""


class Survey(NamedTuple):
    # The folders that received mail can be in, each with its row. Watched ones come first, led by the Inbox.
    incoming: list[tuple[Folder, Row]]
    unmatched: list[str]


def misplacement(folder: Row, received_at: datetime) -> str:
    """Why a mail in this folder is not for the agent. Nothing if it is."""
    if folder["watched_since"] and received_at < folder["watched_since"]:
        return "It arrived before its folder was watched."
    return str(folder["reason"])


class Folders:
    def __init__(self, runtime: Runtime) -> None:
        self._database = runtime.database
        self._graph = runtime.graph
        self._well_known: TTLCache[tuple[str, str], dict[str, str]] = TTLCache(50_000, _REMEMBER_SECONDS)
        self._surveys = Claims()

    async def find(self, tenant: Tenant, address: str, folder_id: str) -> Row | None:
        """None for a folder that Graph does not list, such as a hidden one."""
        key = (mailbox_id(tenant.name, address), folder_id, tenant.version)
        if row := await self._stored(key):
            return row
        # The folder or the configuration is new. One survey serves all the mail that waits here.
        async with self._surveys.hold(key[0]):
            if row := await self._stored(key):
                return row
            await self.survey(tenant, address)
            return await self._stored(key)

    async def survey(self, tenant: Tenant, address: str) -> Survey:
        client, pool = MailboxClient(self._graph, tenant, address), self._database.pool
        mailbox, watch = mailbox_id(tenant.name, address), tenant.watches[address]
        rows = {row["folder_id"]: row for row in await pool.fetch(_ALL, mailbox)}
        tree = await client.folders()
        well_known = await self._standard_folders(client, tree)
        reasons, unmatched = choose(tree, well_known, tenant.config.mailboxes[address].folders)
        stored = {name: (row["reason"], row["tenant_version"]) for name, row in rows.items()}
        if stored != {name: (reason, tenant.version) for name, reason in reasons.items()}:
            listed = (list(reasons), list(reasons.values()), watch.folders_changed_at, watch.connected_at)
            await pool.execute(_STORE, mailbox, tenant.name, tenant.version, *listed)
            if gone := rows.keys() - reasons.keys():
                await pool.execute(_FORGET, mailbox, gone)
            rows = {row["folder_id"]: row for row in await pool.fetch(_ALL, mailbox)}
        wanted = rows.keys() - {well_known.get(name) for name in OUTGOING}
        tree.sort(key=lambda folder: (bool(reasons[folder.id]), folder.id != well_known.get("inbox")))
        return Survey([(folder, rows[folder.id]) for folder in tree if folder.id in wanted], unmatched)

    async def _stored(self, key: tuple[str, str, int]) -> Row | None:
        row = await self._database.grouped(_ONE, *key)
        return None if row["reason"] is None else row

    async def _standard_folders(self, client: MailboxClient, tree: list[Folder]) -> dict[str, str]:
        key = (client.session.tenant.name, client.address)
        known = self._well_known.get(key)
        # With another Inbox, the address has passed to another mailbox.
        if known is None or all(folder.id != known.get("inbox") for folder in tree):
            known = {name: found for name in WELL_KNOWN if (found := await client.well_known_folder(name))}
            self._well_known[key] = known
        return known
