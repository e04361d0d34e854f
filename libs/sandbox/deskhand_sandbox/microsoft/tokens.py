"""Access tokens. They are self-contained, so one that was issued outlives a revocation."""

import secrets
import time
from dataclasses import dataclass, field

import jwt
from cachetools import TLRUCache

from deskhand_sandbox.microsoft.errors import GraphError
from deskhand_sandbox.microsoft.store import Record, Store

AUDIENCE = "https://graph.microsoft.com"
BOT_AUDIENCE = "https://api.botframework.com"


@dataclass(kw_only=True, eq=False)
class SigningKey(Record):
    secret: str = field(default_factory=secrets.token_hex)


@dataclass(frozen=True)
class Claims:
    tenant_id: str
    client_id: str
    roles: frozenset[str]
    expires: float


class Tokens:
    def __init__(self, store: Store) -> None:
        self.lifetime_seconds = 3599
        stored = next(iter(store.load(SigningKey)), SigningKey())
        store.save(stored)
        self._key = jwt.PyJWK({"kty": "oct", "k": stored.secret}, "HS256")
        self._verified: TLRUCache[tuple[str, str], Claims] = TLRUCache(
            1000, lambda key, claims, now: claims.expires, time.time
        )

    def issue(self, tenant_id: str, client_id: str, roles: list[str], audience: str = AUDIENCE) -> str:
        issued = int(time.time())
        claims = {
            "aud": audience,
            "iss": f"https://sts.windows.net/{tenant_id}/",
            "iat": issued,
            "exp": issued + self.lifetime_seconds,
            "appid": client_id,
            "idtyp": "app",
            "tid": tenant_id,
            "uti": secrets.token_urlsafe(16),
            **({"roles": roles} if roles else {}),
        }
        return jwt.encode(claims, self._key, "HS256")

    def verify(self, authorization: str, audience: str = AUDIENCE) -> Claims:
        if (claims := self._verified.get(key := (authorization, audience))) is None:
            claims = self._verified[key] = self._decode(authorization, audience)
        return claims

    def _decode(self, authorization: str, audience: str) -> Claims:
        scheme, _, token = authorization.partition(" ")
        if scheme.lower() != "bearer" or not token:
            raise GraphError(401, "InvalidAuthenticationToken", "Access token is empty.")
        try:
            claims = jwt.decode(token.encode(errors="replace"), self._key, ["HS256"], audience=audience)
        except jwt.InvalidTokenError as error:
            message = f"Access token validation failure: {error}."
            raise GraphError(401, "InvalidAuthenticationToken", message) from error
        return Claims(claims["tid"], claims["appid"], frozenset(claims.get("roles", ())), claims["exp"])
