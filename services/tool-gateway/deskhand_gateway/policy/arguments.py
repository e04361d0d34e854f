"""From what was written to an exact plan."""

import orjson

from deskhand.catalog.config.inputs import inputs_of
from deskhand.errors import Invalid
from deskhand.flow.labels import Label
from deskhand.flow.links import links_in
from deskhand.values import deeper_than, digest
from deskhand_gateway.inputs.filling import fill_in
from deskhand_gateway.policy.case import Case, Objections, deny, hold
from deskhand_gateway.tools.tool import Json

# The argument that approval mode agent_decides adds to a tool.
ASKS_APPROVAL = "request_approval"
_LONGEST_ARGUMENTS = 1_000_000
_DEEPEST_ARGUMENTS = 32


def json_object(text: str, what: str) -> Json:
    if len(text) > _LONGEST_ARGUMENTS:
        raise Invalid(f"The {what} are longer than {_LONGEST_ARGUMENTS:,} characters.")
    try:
        value = orjson.loads(text.strip() or "{}")
    except orjson.JSONDecodeError as error:
        raise Invalid(f"The {what} are not JSON: {error}") from None
    if not isinstance(value, dict):
        raise Invalid(f"The {what} must be a JSON object.")
    if deeper_than(_DEEPEST_ARGUMENTS, value):
        raise Invalid(f"The {what} nest more than {_DEEPEST_ARGUMENTS} deep.")
    return value


async def inputs(case: Case) -> Objections:
    case.written = json_object(case.call.request.arguments, "arguments")
    if case.approval_mode == "agent_decides":
        case.agent_asks_approval = case.written.pop(ASKS_APPROVAL, None) not in (None, False, "false")
    if edits := case.record.edits:
        # A link that an approver added is theirs. One that they left in is still the model's.
        added = _links(edits) - _links(case.written)
        case.use.context = case.use.context.having_read(Label.of(links=added))
        case.written |= edits
    rules = inputs_of(case.settings, case.assignment)
    if (rules or case.tool.asks or case.record.filling) and (objections := await fill_in(case, rules)):
        return objections
    case.needs_input = case.tool.form is not None and case.record.inputs is None
    return hold("A person must fill in this tool's form.") if case.needs_input else ()


async def validation(case: Case) -> Objections:
    try:
        case.arguments = case.tool.parse(case.written, case.record.inputs or {})
    except Invalid as error:
        return deny(f"The arguments are invalid. {error}")
    return ()


async def plan(case: Case) -> Objections:
    case.plan = await case.tool.plan(case.use, case.arguments)
    case.record = case.record.quoting(case.plan.quotes).but(
        plan=case.plan.model_dump(mode="json", exclude_defaults=True),
        plan_hash=digest([case.tool.name, case.arguments, case.plan]),
    )
    return ()


def _links(arguments: Json) -> frozenset[str]:
    return links_in("\n".join(value for value in arguments.values() if isinstance(value, str)))
