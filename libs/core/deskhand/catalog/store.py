"""The catalog's rows."""

import secrets
from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import asynccontextmanager
from dataclasses import replace
from datetime import UTC, datetime
from typing import NamedTuple

from deskhand.catalog.config import Config
from deskhand.catalog.objects import Change
from deskhand.catalog.secrets import split_secrets, with_secrets
from deskhand.catalog.tenant import SENDING, Accepted, Authorization, Edited, Tenant, Watch
from deskhand.catalog.tokens import Token, hash_secret, new_secret
from deskhand.db import Connection, Database
from deskhand.errors import Conflict, NotFound
from deskhand.ids import new_id
from deskhand.keyring import Keyring

_AUDIT_KEY = "audit-key"

_LOAD = f"""
SELECT version, config, secrets, watches, mcp_tools, edited,
    (SELECT json_object_agg(application, json_build_object(
        'identity', identity, 'state', state, 'detail', detail, 'changed_at', changed_at))
     FROM catalog.authorizations WHERE tenant = $1) AS authorizations,
    (SELECT json_object_agg(what, author) FROM catalog.halts WHERE tenant = $1) AS halts,
    ARRAY(SELECT (since, until) FROM catalog.past_stops
          WHERE tenant = $1 AND until > now() - interval '2 years' ORDER BY since) AS past_stops,
    (SELECT since FROM catalog.halts WHERE tenant = $1 AND what = '{SENDING}') AS stopped_since,
    (SELECT json_object_agg(connection, identity) FROM catalog.grants
     WHERE tenant = $1 AND subject = '' AND NOT lapsed) AS grants,
    (SELECT json_object_agg(hash, tokens.grants) FROM catalog.tokens WHERE tenant = $1) AS tokens
FROM catalog.tenants WHERE tenant = $1
"""
# Refuses when another change landed since the configuration was checked against the stored one.
_SAVE = """
INSERT INTO catalog.tenants AS stored (tenant, config, secrets, watches, mcp_tools, edited)
VALUES ($1, $2, $3, $4, $6, $7) ON CONFLICT (tenant) DO UPDATE
SET config = $2, secrets = $3, watches = $4, mcp_tools = $6, edited = $7, version = stored.version + 1
WHERE stored.version = $5
RETURNING true
"""
_AUTHORIZE = """
INSERT INTO catalog.authorizations AS stored (tenant, application, identity, state, detail)
VALUES ($1, $2, $3, $4, $5)
ON CONFLICT (tenant, application) DO UPDATE SET identity = $3, state = $4, detail = $5, changed_at = now()
WHERE ($6 AND stored.changed_at < coalesce($7::timestamptz, 'infinity'))
    OR stored.state <> 'revoked' OR stored.identity <> $3
RETURNING true
"""
_LIFT = f"""
WITH lifted AS (DELETE FROM catalog.halts WHERE (tenant, what) = ($1, $2) RETURNING *)
INSERT INTO catalog.past_stops SELECT tenant, since FROM lifted WHERE what = '{SENDING}'
"""
_RECORD = "INSERT INTO catalog.changes VALUES ($1, $2, $3, $4, $5, $6, $7)"
_GRANTS = "SELECT connection, subject, sealed FROM catalog.grants WHERE tenant = $1 FOR UPDATE"
_RESEAL = "UPDATE catalog.grants SET sealed = $4 WHERE tenant = $1 AND connection = $2 AND subject = $3"


class ChangedMeanwhile(Conflict):
    """Nothing was saved, and the same change may work on the tenant as it is now."""


class GrantKey(NamedTuple):
    tenant: str
    connection: str
    subject: str

    @property
    def place(self) -> str:
        return f"{self.tenant}:grant/{self.connection}/{self.subject}"


class CatalogStore:
    def __init__(self, database: Database, keyring: Keyring) -> None:
        self._database = database
        self.keyring = keyring

    async def versions(self) -> dict[str, int]:
        rows = await self._database.pool.fetch("SELECT tenant, version FROM catalog.tenants")
        return {row["tenant"]: row["version"] for row in rows}

    async def load(self, name: str) -> Tenant | None:
        row = await self._database.pool.fetchrow(_LOAD, name)
        if row is None:
            return None
        opened = {
            path: self.keyring.open(sealed, f"{name}:{path}") for path, sealed in row["secrets"].items()
        }
        return Tenant(
            config=with_secrets(row["config"], opened),
            watches={address: Watch(**watch) for address, watch in row["watches"].items()},
            authorizations={app: Authorization(**it) for app, it in (row["authorizations"] or {}).items()},
            tokens={hashed: Token(**grants) for hashed, grants in (row["tokens"] or {}).items()},
            audit_key=bytes.fromhex(opened[_AUDIT_KEY]),
            version=row["version"],
            halts=row["halts"] or {},
            past_stops=tuple(row["past_stops"]),
            stopped_since=row["stopped_since"],
            grants=row["grants"] or {},
            mcp_tools={server: Accepted(**it) for server, it in row["mcp_tools"].items()},
            edited={key: Edited(**it) for key, it in row["edited"].items()},
        )

    async def save(
        self, tenant: Tenant, verified: Mapping[str, Authorization] = {}, changes: Iterable[Change] = ()
    ) -> None:
        """Also seals every secret anew, with the newest key."""
        document, found = split_secrets(tenant.config)
        found[_AUDIT_KEY] = tenant.audit_key.hex()
        sealed = {path: self.keyring.seal(secret, f"{tenant.name}:{path}") for path, secret in found.items()}
        row = (tenant.name, document, sealed, tenant.watches, tenant.version, tenant.mcp_tools, tenant.edited)
        async with self._database.transaction() as connection:
            if not await connection.fetchval(_SAVE, *row):
                raise ChangedMeanwhile(f"Tenant {tenant.name} was changed meanwhile. Try again.")
            await connection.executemany(_RECORD, [(new_id(), tenant.name, *it) for it in changes])
            for application, authorization in verified.items():
                await _authorize(connection, tenant.name, application, authorization, by_person=False)
            await self._reseal_grants(connection, tenant.name)

    async def _reseal_grants(self, connection: Connection, tenant: str) -> None:
        resealed = []
        for name, subject, sealed in await connection.fetch(_GRANTS, tenant):
            key = GrantKey(tenant, name, subject)
            resealed.append((*key, self.keyring.seal(self.keyring.open(sealed, key.place), key.place)))
        await connection.executemany(_RESEAL, resealed)

    async def set_authorization(
        self,
        tenant: str,
        application: str,
        authorization: Authorization,
        *,
        by_person: bool,
        asked_at: datetime | None = None,
    ) -> bool:
        """False if a revocation stands. Only a person can undo one, and only if they asked after it."""
        async with self.changing(tenant) as connection:
            return await _authorize(
                connection, tenant, application, authorization, by_person=by_person, asked_at=asked_at
            )

    async def halt(self, tenant: str, what: str, author: str) -> None:
        insert = "INSERT INTO catalog.halts VALUES ($1, $2, $3) ON CONFLICT DO NOTHING"
        async with self.changing(tenant) as connection:
            await connection.execute(insert, tenant, what, author)

    async def lift(self, tenant: str, what: str) -> None:
        async with self.changing(tenant) as connection:
            await connection.execute(_LIFT, tenant, what)

    async def create_token(self, token: Token) -> str:
        secret = new_secret()
        insert = "INSERT INTO catalog.tokens VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING RETURNING true"
        async with self.changing(token.tenant) as connection:
            if not await connection.fetchval(insert, token.tenant, token.name, hash_secret(secret), token):
                raise Conflict(f"There is a token named {token.name} already. Revoke it first.")
        return secret

    async def revoke_token(self, tenant: str, name: str) -> None:
        delete = "DELETE FROM catalog.tokens WHERE tenant = $1 AND name = $2 RETURNING true"
        async with self.changing(tenant) as connection:
            if not await connection.fetchval(delete, tenant, name):
                raise NotFound(f"There is no token named {name}.")

    @asynccontextmanager
    async def changing(self, tenant: str) -> AsyncIterator[Connection]:
        """A transaction after which every replica loads the tenant again."""
        raise_version = "UPDATE catalog.tenants SET version = version + 1 WHERE tenant = $1 RETURNING true"
        async with self._database.transaction() as connection:
            if not await connection.fetchval(raise_version, tenant):
                raise NotFound(f"There is no tenant {tenant}. `deskhand apply` creates one.")
            yield connection


def revised(previous: Tenant | None, config: Config) -> Tenant:
    """The tenant as it will stand under a new configuration."""
    # Graph stamps mail to the second. Rounding down loses none.
    now = datetime.now(UTC).replace(microsecond=0)
    watches = {}
    for address, mailbox in config.mailboxes.items():
        if not mailbox.agent:
            continue
        watch = Watch(connected_at=now, folders_changed_at=now)
        if previous and (earlier := previous.watches.get(address)):
            same = previous.config.mailboxes[address].folders == mailbox.folders
            watch = earlier if same else earlier.model_copy(update={"folders_changed_at": now})
        watches[address] = watch
    if previous is None:
        return Tenant(config, watches, {}, {}, secrets.token_bytes(32))
    return replace(previous, config=config, watches=watches)


async def _authorize(
    connection: Connection,
    tenant: str,
    application: str,
    to: Authorization,
    *,
    by_person: bool,
    asked_at: datetime | None = None,
) -> bool:
    row = (tenant, application, to.identity, to.state, to.detail)
    return bool(await connection.fetchval(_AUTHORIZE, *row, by_person, asked_at))
