"""Who an address is in the tenant's directory."""

import asyncio
from dataclasses import dataclass
from typing import Literal

from cachetools import TTLCache

from deskhand.catalog.tenant import Tenant
from deskhand.flow.audience import GROUP, ORGANIZATION, fold
from deskhand.graph.transport import Graph, GraphRefusal, Json, Session, literal, url_of

_REMEMBER_SECONDS = 60
_FIELDS = "id,mail,proxyAddresses"


@dataclass(frozen=True)
class Entry:
    # "unknown" is any address when the directory may not be read.
    kind: Literal["member", "guest", "group", "absent", "unknown"]
    # Its own address and its aliases.
    addresses: frozenset[str]
    # The audience entries that cover it.
    keys: frozenset[str]
    id: str = ""
    # False for an account that cannot sign in, which includes shared mailboxes.
    enabled: bool = True


class Directory:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._entries: TTLCache[tuple[Tenant, str], Entry] = TTLCache(50_000, _REMEMBER_SECONDS)
        self._searches: dict[tuple[Tenant, str], asyncio.Task[Entry]] = {}

    async def lookup(self, tenant: Tenant, address: str) -> Entry:
        if entry := self._entries.get(key := (tenant, address)):
            return entry
        # A burst of mail asks about the same few addresses, so callers share a search.
        if key not in self._searches:
            self._searches[key] = asyncio.create_task(self._search(tenant, address))
        return await asyncio.shield(self._searches[key])

    async def members(self, tenant: Tenant, group: Entry) -> list[str | None]:
        """The address of everyone whom mail to a group reaches. None is one that Graph does not reveal."""
        resource = self._graph.groups.by_group_id(group.id).transitive_members
        found = await self._graph.session(tenant, "directory").collect(
            url_of(resource, select="mail", top=999)
        )
        return [
            fold(member["mail"]) if member.get("mail") else None
            for member in found
            if member["@odata.type"] != "#microsoft.graph.group"
        ]

    async def _search(self, tenant: Tenant, address: str) -> Entry:
        entry = Entry("unknown", frozenset({address}), frozenset({address}))
        try:
            if tenant.is_authorized("directory"):
                # One slot for all its requests, or in a flood each search would be given up half done.
                async with self._graph.session(tenant, "directory").ready() as session:
                    entry = await self._find(session, address)
        except GraphRefusal as refusal:
            if refusal.status not in (400, 403):
                raise
        finally:
            del self._searches[tenant, address]
        self._entries[tenant, address] = entry
        return entry

    async def _find(self, session: Session, address: str) -> Entry:
        match = f"mail eq {literal(address)} or proxyAddresses/any(p:p eq {literal('smtp:' + address)})"
        for user in await session.collect(
            url_of(self._graph.users, filter=match, select=f"{_FIELDS},userType,accountEnabled")
        ):
            # Graph's comparison is looser than ours, and a look-alike must not pass for a colleague.
            if address in (own := _addresses(user)):
                memberships = self._graph.users.by_user_id(user["id"]).transitive_member_of
                groups = await session.collect(url_of(memberships, select=_FIELDS, top=999))
                keys = own.union(*map(_group_keys, groups))
                enabled = user.get("accountEnabled") is not False
                if user["userType"] == "Guest":
                    return Entry("guest", own, keys, user["id"], enabled)
                return Entry("member", own, keys | {ORGANIZATION}, user["id"], enabled)
        for group in await session.collect(url_of(self._graph.groups, filter=match, select=_FIELDS)):
            if address in (own := _addresses(group)):
                return Entry("group", own, _group_keys(group), group["id"])
        return Entry("absent", frozenset({address}), frozenset({address}))


def _addresses(item: Json) -> frozenset[str]:
    proxies = (fold(proxy) for proxy in item.get("proxyAddresses") or ())
    aliases = {proxy.removeprefix("smtp:") for proxy in proxies if proxy.startswith("smtp:")}
    return frozenset(aliases | {fold(item["mail"])} if item.get("mail") else aliases)


def _group_keys(group: Json) -> frozenset[str]:
    """Its bare addresses too: mail sent to a group is its members' to read."""
    addresses = _addresses(group)
    return addresses | {GROUP + name for name in (fold(group["id"]), *addresses)}
