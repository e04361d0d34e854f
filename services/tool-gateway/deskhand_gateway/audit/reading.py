"""Entries as people read them. They are found through their calls, so that writing one needs no index."""

import re
from collections.abc import AsyncGenerator
from contextlib import aclosing
from datetime import UTC, datetime

import orjson

from deskhand.catalog.tenant import Tenant
from deskhand.db import Database, Row
from deskhand.errors import Invalid, NotFound
from deskhand.ids import parse_cursor, parse_id
from deskhand.privacy.proofs import entry_digest
from deskhand.v1 import audit_pb2 as pb
from deskhand_gateway.calls.call import Call, Record, Request
from deskhand_gateway.calls.explain import explain
from deskhand_gateway.calls.states import State
from deskhand_gateway.tools.tool import model_name

_PAGE, _LARGEST_PAGE = 50, 200
_CALLS_AT_ONCE, _MOST_CALLS = 100, 2000
_NO_ID = "00000000-0000-0000-0000-000000000000"
_EARLIEST, _LATEST = datetime(1, 1, 2, tzinfo=UTC), datetime(9999, 1, 1, tzinfo=UTC)
_CALLS = "SELECT id, run_id, version, request, created_at FROM gateway.calls"
_CALL = f"{_CALLS} WHERE id = $1 AND tenant IS NOT DISTINCT FROM $2"
_OLDER = "(created_at, id) < ($2, $3) AND created_at >= $4 ORDER BY created_at DESC, id DESC LIMIT $5"
_OF_TENANT = f"{_CALLS} WHERE tenant = $1 AND {_OLDER}"
_OF_RUN = f"{_CALLS} WHERE run_id = $6 AND tenant IS NOT DISTINCT FROM $1 AND {_OLDER}"
_ENTRIES = """
SELECT call_id, version, digest, content::text, erasure FROM gateway.audit_entries
WHERE call_id = ANY ($1) ORDER BY array_position($1, call_id), version DESC
"""


async def page(
    database: Database, tenant: Tenant, asked: pb.ListAuditEntriesRequest
) -> pb.ListAuditEntriesResponse:
    """A cursor is a call and a version. The next page starts below that version."""
    limit, found = min(asked.limit or _PAGE, _LARGEST_PAGE), []
    start, below = await _position(database, tenant, asked.cursor)
    examined = 0
    async with aclosing(_batches(database, tenant, asked, start)) as batches:
        async for calls in batches:
            wanted = {call["id"]: call for call in calls if _call_matches(asked, call)}
            for row in await database.pool.fetch(_ENTRIES, list(wanted)):
                seen = start and row["call_id"] == start["id"] and row["version"] >= below
                if not seen and _matches(asked, entry := _summary(tenant, wanted[row["call_id"]], row)):
                    found.append(entry)
            if len(found) > limit:
                last = found[limit - 1]
                return pb.ListAuditEntriesResponse(
                    entries=found[:limit], next=f"{last.call_id}.{last.version}"
                )
            if (examined := examined + len(calls)) >= _MOST_CALLS:
                return pb.ListAuditEntriesResponse(entries=found, next=f"{calls[-1]['id']}.0")
    return pb.ListAuditEntriesResponse(entries=found)


async def one(database: Database, tenant: Tenant, call_id: str, version: int) -> pb.AuditEntry:
    call = await database.pool.fetchrow(_CALL, parse_id(call_id, "call"), tenant.name)
    rows = await database.pool.fetch(_ENTRIES, [call["id"]]) if call else []
    if not (call and (row := next((it for it in rows if it["version"] == version), None))):
        raise NotFound(f"There is no entry {version} of call {call_id}.")
    entry = _summary(tenant, call, row)
    entry.content_json = row["content"] or ""
    if entry.intact:
        content = orjson.loads(row["content"])
        then = Call(
            call["id"],
            tenant.name,
            call["run_id"],
            Request.model_validate(call["request"]),
            state=State(content["state"]),
            record=Record.model_validate(content["record"]),
        )
        entry.explanation.extend(explain(then))
        if content["error"] and not any(content["error"] in line for line in entry.explanation):
            entry.explanation.append(content["error"])
    return entry


async def _position(database: Database, tenant: Tenant, cursor: str) -> tuple[Row | None, int]:
    if not cursor:
        return None, 0
    parts = re.fullmatch(r"(.+)\.([0-9]{1,9})", cursor)
    if parts and (call := await database.pool.fetchrow(_CALL, parse_cursor(parts[1]), tenant.name)):
        return call, int(parts[2])
    raise Invalid("The cursor is not one that a list gave.")


async def _batches(
    database: Database, tenant: Tenant, asked: pb.ListAuditEntriesRequest, start: Row | None
) -> AsyncGenerator[list[Row], None]:
    since = _moment(asked.since, _EARLIEST)
    before = (start["created_at"], start["id"]) if start else (_moment(asked.until, _LATEST), _NO_ID)
    sql, run = (_OF_RUN, [parse_id(asked.run_id, "run")]) if asked.run_id else (_OF_TENANT, [])
    if start:
        yield [start]
    while calls := await database.pool.fetch(sql, tenant.name, *before, since, _CALLS_AT_ONCE, *run):
        yield calls
        before = (calls[-1]["created_at"], calls[-1]["id"])


def _moment(text: str, otherwise: datetime) -> datetime:
    try:
        moment = datetime.fromisoformat(text) if text else otherwise
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        raise Invalid(f"{text[:40]!r} is not a time in ISO 8601.") from None


def _call_matches(asked: pb.ListAuditEntriesRequest, call: Row) -> bool:
    request = call["request"]
    return _fits(asked.agent, request["agent"]) and _fits(
        model_name(asked.tool.strip()), model_name(request["tool"])
    )


def _matches(asked: pb.ListAuditEntriesRequest, entry: pb.AuditEntry) -> bool:
    return _fits(asked.state, entry.state) and _fits(asked.person, entry.requester, entry.decided_by)


def _fits(typed: str, *values: str) -> bool:
    return typed.strip().casefold() in ("", *map(str.casefold, values))


def _summary(tenant: Tenant, call: Row, row: Row) -> pb.AuditEntry:
    """Nothing is read from content that was edited, which may hold anything."""
    request, text = call["request"], row["content"] or ""
    requester = request["context"]["requester"]
    entry = pb.AuditEntry(
        call_id=call["id"],
        version=row["version"],
        versions=call["version"],
        run_id=call["run_id"],
        caller=request.get("caller", ""),
        agent=request["agent"],
        tool=request["tool"],
        requester=requester.get("address", ""),
        trust=requester.get("trust", ""),
        at=call["created_at"].isoformat(),
        digest=row["digest"],
        intact=row["digest"] == entry_digest(tenant, call["id"], row["version"], text.encode()),
        erased=not text and bool(row["erasure"]),
    )
    if entry.intact:
        content = orjson.loads(text)
        entry.at, entry.state = content["at"], content["state"]
        if decisions := content["record"].get("decisions"):
            entry.decided_by = decisions[-1]["by"]
    return entry
