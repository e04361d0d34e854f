"""How services read the catalog. It is never a second old: if it cannot be refreshed, reading fails."""

import asyncio
import hmac
import logging
import math
import time

from pydantic import ValidationError

from deskhand.catalog import passes
from deskhand.catalog.store import CatalogStore
from deskhand.catalog.tenant import Tenant
from deskhand.catalog.tokens import Token, hash_secret
from deskhand.errors import DeskhandError, Invalid, NotFound, Unauthenticated, Unavailable
from deskhand.rates import Rate
from deskhand.values import describe_errors

log = logging.getLogger(__name__)

_FRESH_SECONDS = 0.5


class Catalog:
    def __init__(self, store: CatalogStore, requests_per_second: float = math.inf) -> None:
        self.store = store
        self._rate = Rate(requests_per_second, "requests with this token")
        self._forwarded = [f"Counted.{key.hex()}" for key in store.keyring.derive("counted request")]
        self._tenants: dict[str, Tenant] = {}
        # Why each of the others cannot be loaded. An older version of it is never served instead.
        self.unloadable: dict[str, str] = {}
        self._tokens: dict[str, Token] = {}
        self._read_at = float("-inf")
        self._refreshing = asyncio.Lock()

    async def tenants(self) -> dict[str, Tenant]:
        """Those that can be loaded. If none can, the fault is this process's, such as a wrong key."""
        if (oldest := time.monotonic() - _FRESH_SECONDS) > self._read_at:
            await self.refresh(oldest)
        return self._tenants

    async def every_tenant(self) -> dict[str, Tenant]:
        """For work that is wrong if it leaves one out."""
        tenants = await self.tenants()
        _refuse(self.unloadable)
        return tenants

    async def tenant(self, name: str) -> Tenant:
        if name not in await self.tenants() and name not in self.unloadable:
            await self.refresh()
        if name not in self._tenants:
            if name in self.unloadable:
                raise Unavailable(self.unloadable[name])
            raise NotFound(f"There is no tenant {name!r}.")
        return self._tenants[name]

    async def authenticate(self, authorization: str | None) -> Token:
        """From the value of an Authorization header. The request counts against the token's rate."""
        scheme, _, secret = (authorization or "").strip().partition(" ")
        direct = scheme.lower() == "bearer"
        if not (
            direct or (scheme.isascii() and any(hmac.compare_digest(scheme, it) for it in self._forwarded))
        ):
            raise Unauthenticated("Send a token as `Authorization: Bearer TOKEN`.")
        token = await self._token(secret.strip())
        if token is None:
            raise Unauthenticated("The token is unknown or was revoked.")
        if token.expired:
            raise Unauthenticated(f"Token {token.name} has expired.")
        if direct:
            self.count_request(token)
        return token

    def count_request(self, token: Token) -> None:
        self._rate.count((token.tenant, token.name, token.subject))

    def forwarding(self, secret: str) -> str:
        """The header with which a service passes on a request that it has counted.

        The next service does not count it again, so a request is never refused halfway.
        """
        return f"{self._forwarded[0]} {secret}"

    async def has_lapsed(self, tenant: Tenant, mark: str) -> bool:
        """Whether the token with this mark was revoked or has expired."""
        if mark not in tenant.tokens_by_mark:
            await self.refresh()  # It may be brand new.
            tenant = await self.tenant(tenant.name)
        token = tenant.tokens_by_mark.get(mark)
        return token is None or token.expired

    async def _token(self, secret: str) -> Token | None:
        if secret.startswith(passes.PREFIX):
            return passes.read_pass(self.store.keyring, secret)
        hashed = hash_secret(secret)
        await self.tenants()
        if hashed not in self._tokens:
            await self.refresh()  # It may be brand new.
        return self._tokens.get(hashed)

    async def refresh(self, oldest: float | None = None) -> None:
        """Concurrent callers share one read that began after `oldest`, which is now by default."""
        oldest = time.monotonic() if oldest is None else oldest
        async with self._refreshing:
            if self._read_at >= oldest:
                return
            began = time.monotonic()
            tenants, unloadable = {}, {}
            for name, version in (await self.store.versions()).items():
                known = self._tenants.get(name)
                try:
                    if tenant := known if known and known.version == version else await self.store.load(name):
                        tenants[name] = tenant
                except (Invalid, ValueError, TypeError, KeyError) as error:
                    unloadable[name] = f"Tenant {name} cannot be loaded. {_cause(error)}"
                    if unloadable[name] != self.unloadable.get(name):
                        log.error("%s", unloadable[name])
            self.unloadable = unloadable
            if not tenants:
                _refuse(unloadable)
            if tenants != self._tenants:
                self._tenants = tenants
                self._tokens = {key: it for tenant in tenants.values() for key, it in tenant.tokens.items()}
            self._read_at = began


def _refuse(unloadable: dict[str, str]) -> None:
    if unloadable:
        raise Invalid("\n".join(unloadable.values()))


def _cause(error: Exception) -> str:
    """Never a stored value, which may be a secret."""
    if isinstance(error, ValidationError):
        return describe_errors(error.errors())
    return str(error) if isinstance(error, DeskhandError) else f"Its row is damaged ({type(error).__name__})."
