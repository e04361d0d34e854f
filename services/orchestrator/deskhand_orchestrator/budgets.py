"""What stops a model that never stops."""

from collections import Counter
from collections.abc import Sequence

import orjson

from deskhand.calls import COMPLETE, Requested
from deskhand.catalog.config.agents import Budgets
from deskhand.ids import new_id
from deskhand.models import Message, Reply, ToolCall
from deskhand_orchestrator.found import as_meant
from deskhand_orchestrator.run import Run


def exhausted(budgets: Budgets, run: Run) -> str:
    if run.opening and run.opening.mail.encrypted:
        return "The mail is encrypted, so a person must open it in Outlook."
    fatal = next((outcome.fatal for outcome in run.outcomes.values() if outcome.fatal), "")
    if fatal and run.turns > run.turns_before:
        return fatal
    if run.turns - run.turns_before >= budgets.turns:
        return f"The run used its budget of {budgets.turns} turns."
    if run.tokens >= budgets.tokens:
        return f"The run used its budget of {budgets.tokens} tokens."
    return ""


def withdrawn_tools(budgets: Budgets, messages: Sequence[Message]) -> set[str]:
    """Those that were called the same way too often since the newest mail."""
    counts: Counter[tuple[str, bytes]] = Counter()
    for message in messages:
        if message["role"] == "user":
            counts.clear()
        elif message["role"] == "assistant":
            counts.update(_signature(as_meant(call)) for call in message["calls"])
    return {name for (name, _), count in counts.items() if count >= budgets.repeats} - {COMPLETE}


def requests_of(budgets: Budgets, reply: Reply, withdrawn: set[str]) -> list[Requested]:
    requests = []
    for number, call in enumerate(map(as_meant, reply.message["calls"])):
        request = Requested(id=new_id(), tool=call["name"], arguments=call["arguments"])
        if reply.truncated:
            request["refusal"] = "Your answer was cut off, so this call did not run. Write less."
        elif number >= budgets.calls_per_turn:
            request["refusal"] = f"Only the first {budgets.calls_per_turn} calls of a turn run."
        elif call["name"] in withdrawn:
            request["refusal"] = "You repeated the same call, so this tool is withdrawn. Go on without it."
        requests.append(request)
    return requests


def _signature(call: ToolCall) -> tuple[str, bytes]:
    try:
        return call["name"], orjson.dumps(orjson.loads(call["arguments"]), option=orjson.OPT_SORT_KEYS)
    except (orjson.JSONDecodeError, orjson.JSONEncodeError):
        return call["name"], call["arguments"].encode()
