"""Turns that an outcome calls for: a response to the requester, or a call again now that they have answered.

Whatever is sent is a call like the model's own, so the gateway judges it and sends it once.
"""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from typing import Any

from deskhand.calls import COMPLETE, REPLY, SHOW_CARD, Requested, Response, model_name
from deskhand.ids import new_id
from deskhand.models import AssistantMessage, Brief, Message, Reply, ToolCall
from deskhand.values import to_json
from deskhand_orchestrator import prompt
from deskhand_orchestrator.run import Run, Turn

Write = Callable[[Brief, Sequence[Message]], Awaitable[Reply]]

_NO_MODEL = Reply(AssistantMessage(role="assistant", text="", calls=[]), 0, 0, truncated=False)


async def take_turn(run: Run, instructions: str, write: Write) -> Turn | None:
    """None if the turn is the model's, or a topic's."""
    if again := [it for it in run.requests if run.outcomes[it["id"]].again]:
        joined, context = run.joining()
        repeats = [it | _new(it["tool"], it["arguments"], it["id"]) for it in again]
        told, reply = prompt.news(run, joined), _said(run, _NO_MODEL, "", repeats)
        return (
            Turn(run.brief, told, reply, repeats, context, [it.id for it in joined], False)
            if joined
            else None
        )
    if not (due := run.responses):
        return None
    told, written = prompt.news(run, []), _NO_MODEL
    responses = [it for it in due.values() if it.write is None]
    if wishes := [it.write for it in due.values() if it.write is not None]:
        written = await write(*prompt.for_response(instructions, wishes, run.transcript + told))
        if written.truncated or not (text := written.message["text"].strip()):
            return None
        responses.append(Response(text=text, body=text))
    requests = _delivery(run, responses, follows=next(iter(due)))
    words = "" if requests else "\n\n".join(it.text for it in responses)
    # Mail that has arrived meanwhile joins afterwards, so that this answers the mail that it was made for.
    return Turn(
        run.brief, told, _said(run, written, words, requests), requests, run.context, [], not requests
    )


def _delivery(run: Run, responses: list[Response], follows: str) -> list[Requested]:
    """Empty if the run's last words carry it. Of several cards at once, none could tell its buttons apart."""
    if len(responses) == 1 and responses[0].waits:
        return [_new(SHOW_CARD, {"card": responses[0].card}, follows)]
    if run.answers:
        return []
    reply = _new(REPLY, {"body": "\n\n".join(it.body for it in responses)}, follows)
    failed = any(outcome.error for outcome in run.outcomes.values())
    # A topic may leave the run, or mail that came before its own, to the model.
    goes_on = failed or any(it.get("final") is False for it in run.requests)
    return [reply] if goes_on else [reply, _new(COMPLETE, {"reason": "Responded as configured."}, follows)]


def _new(tool: str, arguments: str | dict[str, Any], follows: str) -> Requested:
    written = arguments if isinstance(arguments, str) else to_json(arguments).decode()
    return Requested(id=new_id(), tool=model_name(tool), arguments=written, follows=follows)


def _said(run: Run, reply: Reply, text: str, requests: list[Requested]) -> Reply:
    calls = [
        ToolCall(id=f"call_sequel_{run.turns}_{number}", name=it["tool"], arguments=it["arguments"])
        for number, it in enumerate(requests)
    ]
    return replace(reply, message=AssistantMessage(role="assistant", text=text, calls=calls))
