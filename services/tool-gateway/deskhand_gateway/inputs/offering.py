"""A tool's parameters as they are shown to whoever writes its calls."""

from collections.abc import Set

from deskhand.catalog.config.inputs import Input, inputs_of
from deskhand.catalog.tenant import Tenant
from deskhand_gateway.policy.case import NO_SETTINGS
from deskhand_gateway.tools.tool import AnyTool, Json


def rules_for(tenant: Tenant, agent: str, tool: str) -> dict[str, Input]:
    settings, found = tenant.config.tools.get(tool, NO_SETTINGS), tenant.config.agents.get(agent)
    return inputs_of(settings, (found and found.assigned.get(tool)) or NO_SETTINGS)


def open_parameters(tool: AnyTool, rules: dict[str, Input], unshown: Set[str] = frozenset()) -> Json:
    """Without those that are filled otherwise. One that can be asked for may be left out."""
    if not (rules or unshown):
        return tool.parameters
    hidden = unshown | {name for name, rule in rules.items() if rule.is_hidden}
    properties = {
        name: it for name, it in tool.parameters.get("properties", {}).items() if name not in hidden
    }
    for name in properties.keys() & rules.keys():
        advice = (
            "Leave it out if you were not told it: the requester is then asked." if rules[name].ask else ""
        )
        words = f"{rules[name].description or properties[name].get('description', '')} {advice}".strip()
        properties[name] = properties[name] | ({"description": words} if words else {})
    schema = tool.parameters | {"properties": properties}
    if "required" in schema:
        optional = hidden | {name for name, rule in rules.items() if rule.ask}
        schema["required"] = [name for name in schema["required"] if name not in optional]
    return schema
