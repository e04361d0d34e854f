"""How an agent's tool has its inputs filled: in words, and as a form."""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass

from pydantic_core import from_json

from deskhand.catalog.config.agents import Assignment
from deskhand.catalog.config.inputs import Input, inputs_of
from deskhand.catalog.config.tools import ToolSettings
from deskhand.catalog.tenant import Tenant
from deskhand.errors import Invalid
from deskhand_console.web.forms import Field, Json

MODES = {
    "": "By the model",
    "ask": "Asked if missing",
    "always": "Always asked",
    "value": "A set value",
    "formula": "A formula",
}


@dataclass(frozen=True)
class Filling:
    """A parameter's row in the form."""

    field: Field
    mode: str
    text: str
    # What the tool's settings say for every agent.
    shared: Input

    @property
    def shared_mode(self) -> str:
        return _mode(self.shared)

    def read(self, form: Mapping[str, str], before: Json) -> Json:
        """What the form has no field for stays, and so does all of a row that is unchanged."""
        mode = form.get(f"mode.{self.field.name}", self.mode)
        text = form.get(self.field.key, self.text).strip()
        if (mode, text) == (self.mode, self.text.strip()):
            return before
        kept = {name: it for name, it in before.items() if name not in ("value", "formula", "ask")}
        if mode not in MODES:
            raise Invalid(f"{self.field.name}: choose how it is filled.")
        if mode in ("value", "formula"):
            if not text:
                raise Invalid(f"{self.field.name}: give the {mode}.")
            return kept | {mode: self._value(text) if mode == "value" else text}
        if text and text != self.text.strip():
            raise Invalid(f"{self.field.name}: choose a set value or a formula, or empty its box.")
        return kept | ({"ask": (before.get("ask") or {}) | {"always": mode == "always"}} if mode else {})

    def _value(self, text: str) -> object:
        if self.field.widget == "json":
            with suppress(ValueError):
                return from_json(text, allow_inf_nan=False)
            return text
        if self.field.widget in ("lines", "choice") and text.startswith(("[", "true", "false")):
            with suppress(ValueError):
                return from_json(text, allow_inf_nan=False)
        return text if "{{" in text else self.field.read(text)


def fillings(tenant: Tenant, agent: str, tool: str, fields: list[Field]) -> list[Filling]:
    shared, own = (it.inputs for it in _usage(tenant, agent, tool))
    given = [(it, own.get(it.name, Input())) for it in fields]
    return [Filling(field, _mode(it), _text(it), shared.get(field.name, Input())) for field, it in given]


def with_inputs(agent: Json, tool: str, rows: list[Filling], form: Mapping[str, str]) -> Json:
    assignment = agent["tools"][tool]
    inputs = dict(assignment.get("inputs", {}))
    for row in rows:
        if given := row.read(form, inputs.pop(row.field.name, {})):
            inputs[row.field.name] = given
    return agent | {"tools": agent["tools"] | {tool: assignment | {"inputs": inputs}}}


def input_modes(tenant: Tenant, agent: str, tool: str) -> dict[str, str]:
    """For the inputs that the model does not simply fill in."""
    inputs = inputs_of(*_usage(tenant, agent, tool))
    return {name: MODES[mode].lower() for name, it in inputs.items() if (mode := _mode(it))}


def _usage(tenant: Tenant, agent: str, tool: str) -> tuple[ToolSettings, Assignment]:
    config = tenant.config
    return config.tools.get(tool, ToolSettings()), config.agents[agent].assigned.get(tool, Assignment())


def _mode(given: Input) -> str:
    if given.is_computed:
        return "formula" if given.formula else "value"
    if given.ask:
        return "always" if given.ask.always else "ask"
    return ""


def _text(given: Input) -> str:
    written = given.model_dump(mode="json")
    value = written["formula"] or written["value"]
    return "" if value is None else value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
