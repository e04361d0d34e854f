"""The sidebar. An entry is shown if its page is served and the visitor holds one of its scopes."""

from collections.abc import Collection
from dataclasses import dataclass

from deskhand.catalog.tokens import Scope, Token

_READERS: tuple[Scope, ...] = ("read", "admin")


@dataclass(frozen=True)
class Entry:
    title: str
    path: str
    icon: str
    scopes: tuple[Scope, ...] = _READERS


_GROUPS = {
    "": (
        Entry("Overview", "/", "overview"),
        Entry("Inbox", "/inbox", "inbox", ("answer", "approve", "admin")),
        Entry("Sandbox mailbox", "/sandbox", "send", ("admin",)),
    ),
    "Activity": (
        Entry("Runs", "/runs", "runs", (*_READERS, "approve")),
        Entry("Tickets", "/tickets", "tickets", (*_READERS, "approve")),
        Entry("Reminders", "/reminders", "clock"),
        Entry("Skipped mail", "/skipped-mail", "skipped"),
        Entry("Dead letters", "/dead-letters", "warning", ("admin",)),
    ),
    "Build": (
        Entry("Agents", "/agents", "agents"),
        Entry("Tools", "/tools", "tools"),
        Entry("Knowledge", "/knowledge", "knowledge"),
        Entry("Memories", "/memories", "memories"),
        Entry("Artifacts", "/artifacts", "artifacts"),
    ),
    "Manage": (
        Entry("Microsoft 365", "/microsoft", "microsoft"),
        Entry("Mailboxes", "/mailboxes", "mail"),
        Entry("Connections", "/connections", "connections", (*_READERS, "answer", "approve")),
        Entry("Configuration", "/configuration", "sliders"),
        Entry("Audit", "/audit", "audit", ("admin",)),
    ),
}


def navigation(token: Token, served: Collection[str]) -> dict[str, list[Entry]]:
    shown = {
        group: [it for it in entries if it.path in served and not set(it.scopes).isdisjoint(token.scopes)]
        for group, entries in _GROUPS.items()
    }
    return {group: entries for group, entries in shown.items() if entries}
