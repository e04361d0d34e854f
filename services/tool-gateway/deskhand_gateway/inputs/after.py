"""Once a tool has run: which of its outputs the agent sees, and what the requester is to get."""

from collections.abc import Sequence
from typing import Any

from pydantic_core import to_jsonable_python

from deskhand.calls import COMPLETE, REPLY, SHOW_CARD, Outcome, Response
from deskhand.catalog.config.inputs import After, Usage
from deskhand.errors import Invalid
from deskhand.expressions import as_markdown, links_written
from deskhand.flow.labels import Label
from deskhand_gateway.calls.call import Finding, now
from deskhand_gateway.inputs.variables import variables_of
from deskhand_gateway.policy.case import Case
from deskhand_gateway.tools.addressed import known_links
from deskhand_gateway.tools.cards.card import Card, filled_card

# Responses are made of these, so none can follow them.
RESPONDING = (REPLY, SHOW_CARD, COMPLETE)
_ABSENT = object()


async def followed(case: Case, outcome: Outcome) -> Outcome:
    # A call that is recovered has not been judged on this replica.
    agent = case.tenant.config.agents.get(case.use.agent)
    assignment: Usage = (agent and agent.assigned.get(case.tool.name)) or case.assignment
    after = assignment.after or case.settings.after
    if not after and assignment.outputs is None and case.settings.outputs is None:
        return outcome
    # As it is stored: a result may hold models and dates.
    outcome = outcome.model_copy(update={"result": to_jsonable_python(outcome.result)})
    if after and after.responds and case.tool.name not in RESPONDING and not case.call.request.is_step:
        try:
            response, label = await _response(case, after, outcome)
            outcome = outcome.model_copy(update={"response": response, "label": outcome.label & label})
        except Invalid as error:
            # The tool has run, and that must not be lost.
            reason = f"The result goes to the agent, for there is no response. {error}"
            finding = Finding(check="after", verdict="allow", reason=reason)
            case.record = case.record.but(findings=(*case.record.findings, finding))
    shown = outcome.result
    for paths in (case.settings.outputs, assignment.outputs):
        if paths is not None:
            shown = it if (it := chosen(shown, [path.split(".") for path in paths])) is not _ABSENT else {}
    return (
        outcome
        if shown is outcome.result
        else outcome.model_copy(update={"result": shown, "whole": outcome.result})
    )


def chosen(value: Any, paths: Sequence[Sequence[str]]) -> Any:
    """A path goes through a list to each of its items."""
    if not all(paths):
        return value
    if isinstance(value, list) and paths:
        return [it for item in value if (it := chosen(item, paths)) is not _ABSENT]
    if not isinstance(value, dict):
        return _ABSENT
    inner = {key: [path[1:] for path in paths if path[0] == key] for key in value}
    return {
        key: it for key, rest in inner.items() if rest and (it := chosen(value[key], rest)) is not _ABSENT
    }


async def _response(case: Case, after: After, outcome: Outcome) -> tuple[Response, Label]:
    if after.write is not None:
        return Response(write=after.write), Label.of(links=links_written(after.write, {}))
    variables, label = await variables_of(case, after.paths, now())
    variables |= {"result": outcome.result, "arguments": case.call.arguments | case.record.filled}
    label &= Label.of(links=links_written([after.send, after.card], variables["vars"]))
    if not after.send:
        known = known_links(case.use) | label.links | outcome.label.links
        return Card(filled_card(after.card, variables), known).response, label
    if not (text := after.send.render(variables).strip()):
        raise Invalid("The template gave no text.")
    return Response(text=text, body=after.send.render(variables, as_markdown)), label
