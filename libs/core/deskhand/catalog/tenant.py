"""One tenant as it stood at one moment."""

from collections.abc import Set
from dataclasses import dataclass, field
from datetime import UTC, date, datetime
from functools import cached_property
from typing import Any, Literal
from zoneinfo import ZoneInfo

from deskhand.catalog.applications import ApplicationName
from deskhand.catalog.config import Config
from deskhand.catalog.config.knowledge import KnowledgeSource
from deskhand.catalog.config.microsoft import Registration
from deskhand.catalog.tokens import Token
from deskhand.values import Value

AuthorizationState = Literal["authorized", "missing", "revoked"]
SENDING = "sending"
_MARK_LENGTH = 16


class Watch(Value):
    connected_at: datetime
    folders_changed_at: datetime
    # Outlook's, as it was last read.
    time_zone: str = "UTC"


class Authorization(Value):
    identity: str
    state: AuthorizationState
    detail: str
    changed_at: datetime | None = None


class Accepted(Value):
    """An MCP server's tools as the operator accepted them."""

    definitions: dict[str, dict[str, Any]]
    # Those that the server has since been seen to define otherwise.
    changed: frozenset[str] = frozenset()


class Edited(Value):
    """Marks an object that the console owns."""

    # Differs after each edit, even one of a secret alone.
    change: str
    # A file has it too. Then the mark outlives its deletion, so that the file does not bring it back.
    in_file: bool


@dataclass(frozen=True, eq=False)
class Tenant:
    config: Config
    watches: dict[str, Watch]
    authorizations: dict[str, Authorization]
    # By hash.
    tokens: dict[str, Token]
    audit_key: bytes = field(repr=False)
    version: int = 0
    # What each connection's own OAuth grant is for, if it has one that works.
    grants: dict[str, str] = field(default_factory=dict)
    # By server.
    mcp_tools: dict[str, Accepted] = field(default_factory=dict)
    # What an operator has halted, SENDING or an `agent_key`, and who did.
    halts: dict[str, str] = field(default_factory=dict)
    # When sending was stopped and resumed, oldest first, and when the present stop began.
    past_stops: tuple[tuple[datetime, datetime], ...] = ()
    stopped_since: datetime | None = None
    # By `KIND.NAME`.
    edited: dict[str, Edited] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return self.config.tenant

    def registration(self, application: ApplicationName) -> Registration | None:
        return self.config.microsoft.applications.get(application) if self.config.microsoft else None

    def identity(self, application: ApplicationName) -> str:
        """What a grant is for. Pointing the application at another registration voids the grant."""
        registration, microsoft = self.registration(application), self.config.microsoft
        return f"{microsoft.tenant_id}/{registration.client_id}" if microsoft and registration else ""

    def authorization(self, application: ApplicationName) -> Authorization:
        identity, stored = self.identity(application), self.authorizations.get(application)
        if stored and identity and stored.identity == identity:
            return stored
        detail = "It has not been verified." if identity else f"Set microsoft.applications.{application}."
        return Authorization(identity=identity, state="missing", detail=detail)

    def is_authorized(self, application: ApplicationName) -> bool:
        return self.authorization(application).state == "authorized"

    def is_connected(self, name: str) -> bool:
        connection = self.config.connections[name]
        return not connection.needs_person or self.grants.get(name) == connection.identity

    def mailbox_audience(self, address: str) -> frozenset[str]:
        mailbox = self.config.mailboxes.get(address)
        return frozenset((address, mailbox.owner or address, *mailbox.audience) if mailbox else (address,))

    @cached_property
    def mailboxes_of(self) -> dict[str | None, list[str]]:
        """By agent."""
        by_agent: dict[str | None, list[str]] = {}
        for address, mailbox in self.config.mailboxes.items():
            by_agent.setdefault(mailbox.agent, []).append(address)
        return by_agent

    def only_mailbox(self, agent: str) -> str:
        own = self.mailboxes_of.get(agent, ())
        return own[0] if len(own) == 1 else ""

    def zone(self, mailbox: str) -> ZoneInfo:
        settings, watch = self.config.mailboxes.get(mailbox), self.watches.get(mailbox)
        return ZoneInfo((settings and settings.time_zone) or (watch.time_zone if watch else "UTC"))

    def today(self, agent: str) -> date:
        return datetime.now(self.zone(self.only_mailbox(agent))).date()

    def deadline(self, began: datetime, due: datetime) -> datetime:
        """`due`, later by the time for which sending was stopped during the wait. A stop only raises it."""
        present = [(self.stopped_since, datetime.now(UTC))] if self.stopped_since else []
        for since, until in (*self.past_stops, *present):
            if since < due and until > began:
                due += until - max(since, began)
        return due

    @cached_property
    def tokens_by_mark(self) -> dict[str, Token]:
        """A mark tells a token from a later one of the same name."""
        return {hashed[:_MARK_LENGTH]: token for hashed, token in self.tokens.items()}

    @cached_property
    def token_marks(self) -> dict[tuple[str, str | None], str]:
        """By name and subject."""
        return {(token.name, token.subject): mark for mark, token in self.tokens_by_mark.items()}

    def source_audience(self, source: str) -> frozenset[str]:
        return frozenset(self.config.knowledge_sources.get(source, KnowledgeSource()).audience)

    def permissions(self, keys: Set[str]) -> frozenset[str]:
        return frozenset(
            permission
            for name, role in self.config.roles.items()
            if role_key(name) in keys or not keys.isdisjoint(role.members)
            for permission in role.permissions
        )


def agent_key(agent: str) -> str:
    return f"agent:{agent}"


def role_key(role: str) -> str:
    """The key of one who was given a role directly, as a token can be."""
    return f"role:{role}"
