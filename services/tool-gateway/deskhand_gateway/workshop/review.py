"""Shows how an MCP server's tools differ from what was accepted, and takes the operator's consent."""

from collections.abc import Iterator
from dataclasses import replace
from difflib import unified_diff

import orjson

from deskhand.catalog.tenant import Accepted, Tenant
from deskhand.errors import Conflict, NotFound
from deskhand.v1 import workshop_pb2 as pb
from deskhand_gateway import setup
from deskhand_gateway.connections.hub import Hub
from deskhand_gateway.tools.remote.consent import Offer, offer_of
from deskhand_gateway.tools.tool import Json

Change = pb.ReviewServerResponse.Change


async def review(hub: Hub, tenant: Tenant, server: str, accept: str, author: str) -> pb.ReviewServerResponse:
    if not (settings := tenant.config.mcp_servers.get(server)):
        raise NotFound(f"There is no MCP server {server[:100]}.")
    offer = await offer_of(hub, tenant, server)
    if accept and accept != offer.fingerprint:
        raise Conflict("The server's tools are not those of that fingerprint. Review them again.")
    earlier = tenant.mcp_tools.get(server, Accepted(definitions={}))
    taken = {name: it for name, it in earlier.definitions.items() if name in (settings.tools or [name])}
    changes = list(_changes(taken, offer))
    # One that is gone keeps its badge, so that the agents that have it need not be changed first.
    kept = (taken | offer.definitions) if accept else earlier.definitions
    stale = frozenset(name for name, it in kept.items() if offer.definitions.get(name) != it)
    if (accepted := Accepted(definitions=kept, changed=stale)) != earlier:
        reviewed = replace(tenant, mcp_tools=tenant.mcp_tools | {server: accepted})
        await setup.put_in_force(hub.runtime, reviewed, tenant, author)
    return pb.ReviewServerResponse(changes=changes, fingerprint=offer.fingerprint, accepted=bool(accept))


def _changes(taken: dict[str, Json], offer: Offer) -> Iterator[Change]:
    for name in sorted({*taken, *offer.definitions, *offer.unusable}):
        before, after = taken.get(name), offer.definitions.get(name)
        if name in offer.unusable:
            yield Change(tool=name, kind="unusable", detail=offer.unusable[name])
        elif before != after:
            lines = list(unified_diff(_lines(before), _lines(after), lineterm=""))[2:]
            kind = "new" if not before else "changed" if after else "gone"
            yield Change(tool=name, kind=kind, detail="\n".join(lines))


def _lines(definition: Json | None) -> list[str]:
    layout = orjson.OPT_INDENT_2 | orjson.OPT_SORT_KEYS
    return orjson.dumps(definition, option=layout).decode().split("\n") if definition else []
