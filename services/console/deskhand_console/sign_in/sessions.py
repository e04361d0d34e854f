"""Sessions and one-time links. A session holds no rights: they are worked out for each request."""

import secrets
from datetime import timedelta

from fastapi import Response

from deskhand.catalog.passes import issue_pass
from deskhand.catalog.tokens import Token, hash_secret
from deskhand.errors import Forbidden
from deskhand.runtime import Runtime
from deskhand_console.api.callers import Caller
from deskhand_console.sign_in.roles import rights_of

LINK_LIFETIME = timedelta(minutes=15)
_SESSION_LIFETIME = timedelta(hours=12)

_ADD = """
WITH forgotten AS (DELETE FROM console.sessions WHERE expires_at < now())
INSERT INTO console.sessions VALUES ($1, $2, $3, $4, $5, now() + $6)
"""
_FIND = "SELECT * FROM console.sessions WHERE hash = $1 AND kind = 'session' AND expires_at > now()"
_SPEND = "DELETE FROM console.sessions WHERE hash = $1 AND kind = 'link' AND expires_at > now() RETURNING *"


class Sessions:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._pool = runtime.database.pool
        self._secure = (runtime.settings.public_url or "").startswith("https:")
        # With the prefix, a browser lets no sibling host set it.
        self.cookie = "__Host-deskhand" if self._secure else "deskhand"

    async def begin(self, response: Response, tenant: str, person: str, token: str | None = None) -> None:
        secret = await self._add("session", tenant, person, token, _SESSION_LIFETIME)
        self.set_cookie(response, self.cookie, secret, _SESSION_LIFETIME)

    async def end(self, response: Response, secret: str) -> None:
        await self._pool.execute("DELETE FROM console.sessions WHERE hash = $1", hash_secret(secret))
        self.set_cookie(response, self.cookie, "", timedelta())

    async def new_link(self, caller: Caller) -> str:
        """The secret of a link to a session with this token's rights, for as long as the token lasts."""
        token, hashed = caller.token, hash_secret(caller.authorization.split()[-1])
        if not token.subject or "invoke" in token.scopes or hashed not in caller.tenant.tokens:
            raise Forbidden(
                "A sign-in link needs a person's token: one that has a subject and invokes no tools."
            )
        return await self._add("link", token.tenant, token.subject, hashed, LINK_LIFETIME)

    async def spend_link(self, response: Response, secret: str) -> None:
        if not (link := await self._pool.fetchrow(_SPEND, hash_secret(secret))):
            raise Forbidden("This link has been used or has expired. `deskhand sign-in` prints a new one.")
        await self.begin(response, link["tenant"], link["person"], link["token"])

    async def caller(self, secret: str) -> Caller | None:
        if not (secret and (session := await self._pool.fetchrow(_FIND, hash_secret(secret)))):
            return None
        tenant = await self._runtime.catalog.tenant(session["tenant"])
        token: Token | None = None
        if session["token"]:
            token = tenant.tokens.get(session["token"])
        elif tenant.config.people.sign_in:
            token = await rights_of(self._runtime.directory, tenant, session["person"])
        if not token or token.expired:
            return None
        self._runtime.catalog.count_request(token)
        if not (await self._runtime.directory.lookup(tenant, session["person"])).enabled:
            return None
        return Caller(
            token, tenant, self._runtime.catalog.forwarding(issue_pass(self._runtime.keyring, token))
        )

    def set_cookie(self, response: Response, name: str, value: str, lifetime: timedelta) -> None:
        # Lax, so that a link in a mail finds the session.
        seconds = int(lifetime.total_seconds())
        response.set_cookie(name, value, seconds, secure=self._secure, httponly=True, samesite="lax")

    async def _add(self, kind: str, tenant: str, person: str, token: str | None, lifetime: timedelta) -> str:
        secret = secrets.token_urlsafe(32)
        await self._pool.execute(_ADD, hash_secret(secret), kind, tenant, person, token, lifetime)
        return secret
