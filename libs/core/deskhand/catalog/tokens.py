"""Bearer tokens. Only their hashes are stored."""

import hashlib
import secrets
from datetime import UTC, datetime
from typing import Literal, Self

from pydantic import Field, field_validator, model_validator

from deskhand.catalog.config.fields import Many, Name
from deskhand.errors import Forbidden
from deskhand.flow.audience import Address
from deskhand.values import Value

Scope = Literal["admin", "read", "approve", "answer", "invoke"]


class Token(Value):
    tenant: Name
    name: Name
    scopes: Many[Scope] = Field(min_length=1)
    # The person who holds it, or for whom a service acts.
    subject: Address | None = None
    # Their other addresses, by which the configuration or a question may name them.
    aliases: Many[str] = ()
    # The agents whose tools it may invoke, or the only ones whose calls it may approve.
    agents: Many[Name] = ()
    # The only mailbox that `:me` may mean.
    mailbox: Address | None = None
    roles: Many[Name] = ()
    expires_at: datetime | None = None

    @field_validator("expires_at")
    @classmethod
    def _utc_by_default(cls, moment: datetime | None) -> datetime | None:
        return moment.replace(tzinfo=UTC) if moment and not moment.tzinfo else moment

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        if "approve" in self.scopes and not self.subject:
            raise ValueError("an approver must be named: give the token a subject")
        if "answer" in self.scopes and not self.subject:
            raise ValueError("whoever answers questions must be named: give the token a subject")
        if "invoke" in self.scopes and not self.agents:
            raise ValueError("a token that invokes tools needs an agent")
        if "invoke" in self.scopes and len(set(self.scopes)) > 1:
            raise ValueError("a token that invokes tools may be held by a model, so it takes no other scope")
        return self

    @property
    def addresses(self) -> frozenset[str]:
        return frozenset((self.subject, *self.aliases) if self.subject else ())

    @property
    def author(self) -> str:
        """Who is recorded for what it changes."""
        return self.subject or f"token {self.name}"

    @property
    def admin(self) -> bool:
        return "admin" in self.scopes

    @property
    def expired(self) -> bool:
        return self.expires_at is not None and self.expires_at <= datetime.now(UTC)

    def require(self, *any_of: Scope) -> None:
        if not (set(any_of) & set(self.scopes) or (self.admin and "read" in any_of)):
            raise Forbidden(f"Token {self.name} lacks the scope {' or '.join(any_of)}.")


def new_secret() -> str:
    return "dh_" + secrets.token_urlsafe(32)


def hash_secret(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
