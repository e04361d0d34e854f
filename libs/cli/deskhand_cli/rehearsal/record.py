"""What has happened in a scenario, from the services' rows and the sandbox's outbox."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import orjson

from deskhand.calls import model_name
from deskhand.db import Database, Row
from deskhand.flow.audience import fold
from deskhand.mail.markup import HISTORY_MARK, to_markdown
from deskhand.mail.notices import notice_in

_CALLS = """
SELECT id, state, request, record, outcome, created_at FROM gateway.calls
WHERE tenant = $1 ORDER BY created_at, id
"""
_TURNS = """
SELECT turn.requests, turn.created_at, run.agent
FROM orchestrator.turns AS turn JOIN orchestrator.runs AS run ON run.id = turn.run_id WHERE turn.tenant = $1
"""
_RUNS = (
    "SELECT id, agent, state, note FROM orchestrator.runs WHERE tenant = $1 AND state <> 'joined' ORDER BY id"
)
_MAILS = """
SELECT mail.message_id, mail.reason, coalesce(run.joined_run, run.id) AS run
FROM ingest.mails AS mail LEFT JOIN orchestrator.runs AS run USING (id) WHERE mail.tenant = $1
"""
# Where Exchange begins the mail that a reply or a forward quotes.
_QUOTE = re.compile(r'(<hr[^<>]*>\s*)?<div[^<>]*id="?(appendonsend|divRplyFwdMsg)')


@dataclass(frozen=True)
class Called:
    id: str
    agent: str
    tool: str
    state: str
    arguments: Any
    result: Any = None
    reason: str = ""


@dataclass(frozen=True)
class Sent:
    to: list[str]
    subject: str
    body: str
    quoted: str
    attachments: list[str]


@dataclass(frozen=True)
class Ran:
    agent: str
    state: str
    note: str


@dataclass(frozen=True)
class Record:
    calls: list[Called] = field(default_factory=list)
    sent: list[Sent] = field(default_factory=list)
    # By id.
    runs: dict[str, Ran] = field(default_factory=dict)
    # By each mail's id in the sandbox.
    run_of: dict[str, Ran] = field(default_factory=dict)

    def since(self, earlier: "Record") -> "Record":
        calls = [it for it in self.calls if it not in earlier.calls]
        runs = {key: it for key, it in self.runs.items() if it != earlier.runs.get(key)}
        return Record(calls, self.sent[len(earlier.sent) :], runs, self.run_of)


async def read_record(
    database: Database, tenant: str, tools: Mapping[str, str], outbox: Sequence[Mapping[str, Any]]
) -> Record:
    """`tools` has each tool's name by the one that models see."""

    def named(tool: str) -> str:
        return tools.get(model_name(tool), tool)

    rows = await database.pool.fetch(_CALLS, tenant)
    calls = [(row["created_at"], _called(row, named(row["request"]["tool"]))) for row in rows]
    # The orchestrator refuses some calls itself, and the gateway never sees those.
    calls += [
        (
            turn["created_at"],
            Called(it["id"], turn["agent"], named(it["tool"]), "denied", _parsed(it["arguments"]), None, why),
        )
        for turn in await database.pool.fetch(_TURNS, tenant)
        for it in turn["requests"]
        if (why := it.get("refusal"))
    ]
    runs = {
        row["id"]: Ran(row["agent"], _run_state(row["state"]), row["note"] or "")
        for row in await database.pool.fetch(_RUNS, tenant)
    }
    run_of = {
        row["message_id"]: runs.get(row["run"]) or Ran("", "none", row["reason"])
        for row in await database.pool.fetch(_MAILS, tenant)
    }
    sent = [_sent(it) for it in outbox if not notice_in(it["subject"])]
    return Record([call for _, call in sorted(calls, key=lambda it: it[0])], sent, runs, run_of)


def _run_state(state: str) -> str:
    return "waiting" if state in ("live", "queued") else state


def _called(row: Row, tool: str) -> Called:
    request, record, outcome = row["request"], row["record"], row["outcome"]
    arguments = _parsed(request["arguments"])
    if isinstance(arguments, dict):
        filled = (record.get("filling") or {}).get("values")
        for given in (record.get("edits"), record.get("inputs"), filled):
            arguments |= given or {}
    if outcome:
        state = "done" if row["state"] == "DONE" else outcome.get("error_kind") or "failed"
        result, reason = outcome.get("result"), outcome.get("error", "")
    else:
        holds = (it["reason"] for it in record.get("findings", ()) if it["verdict"] == "hold")
        state, result, reason = "held", None, record.get("delay") or " ".join(holds)
    return Called(row["id"], request["agent"], tool, state, arguments, result, reason)


def _parsed(arguments: str) -> Any:
    try:
        return orjson.loads(arguments)
    except orjson.JSONDecodeError:
        return arguments


def _sent(mail: Mapping[str, Any]) -> Sent:
    cut = quote.start() if (quote := _QUOTE.search(mail["body"])) else len(mail["body"])
    body, quoted = (
        to_markdown(it).replace(HISTORY_MARK, "") for it in (mail["body"][:cut], mail["body"][cut:])
    )
    to = [fold(address) for kind in ("to", "cc", "bcc") for address in mail[kind]]
    return Sent(to, mail["subject"], body, quoted, mail["attachments"])
