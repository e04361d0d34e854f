"""JSON Schemas of the files as people write them, which allow more than the models' own do."""

import ast
import inspect
import textwrap
from collections.abc import Callable
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema

from deskhand.catalog.config import Config
from deskhand_cli.rehearsal.scenario import ScenarioFile

Schema = dict[str, Any]
MODELS: dict[str, type[BaseModel]] = {"configuration": Config, "scenarios": ScenarioFile}

_TEXT, _NULL = {"type": "string"}, {"type": "null"}
_VARIABLE = {"type": "string", "pattern": r"\$\{[A-Za-z_]\w*\}"}
_NUMERAL = {"type": "string", "pattern": r"^\s*[-+]?[0-9_.]+\s*$"}
_SWITCH = {"enum": ["true", "false", "yes", "no", "on", "off", 0, 1]}


def _either(*schemas: Any) -> Schema:
    return {"anyOf": list(schemas)}


def _one_or_many(schema: Schema) -> Schema:
    return _either(schema, {"allOf": [_TEXT, schema.get("items", {})]})


def _by_name(schema: Schema) -> Schema:
    return _either(schema, _TEXT, {"type": "array", "items": _either(_TEXT, schema)})


def _calls_alone(schema: Schema) -> Schema:
    calls = {"type": "object", "additionalProperties": {"type": ["object", "null"]}}
    return _either(schema, _TEXT, calls)


# What a validator that runs before a type's own check takes as well, by the validator's name.
_SHORTHANDS: dict[str, Callable[[Schema], Schema]] = {
    "_blank_is_default": lambda schema: _either(schema, _NULL),
    "one_or_many": _one_or_many,
    "by_name": _by_name,
    "_list_of_names": _by_name,
    "_calls_alone": _calls_alone,
    "as_stored": lambda schema: schema,
}


class _AsWritten(GenerateJsonSchema):
    def function_before_schema(self, schema: Any) -> Schema:
        generated = super().function_before_schema(schema)
        if "json_schema_input_schema" in schema:
            return generated
        if widen := _SHORTHANDS.get(getattr(schema["function"]["function"], "__name__", "")):
            return widen(generated)
        # Any other stands for a mapping by something shorter, or tidies a plain value.
        return _either(generated, {"not": {"type": "object"}})

    def default_schema(self, schema: Any) -> Schema:
        """A key with nothing after it means its default."""
        generated = super().default_schema(schema)
        default = {"default": generated.pop("default")} if "default" in generated else {}
        return _either(generated, _NULL) | default

    def str_schema(self, schema: Any) -> Schema:
        text = super().str_schema(schema)
        numbers = [{"type": "number"}] if schema.get("coerce_numbers_to_str") else []
        return text if text == _TEXT and not numbers else _either(text, _VARIABLE, *numbers)

    def int_schema(self, schema: Any) -> Schema:
        return _either(super().int_schema(schema), _NUMERAL, _VARIABLE)

    def float_schema(self, schema: Any) -> Schema:
        return _either(super().float_schema(schema), _NUMERAL, _VARIABLE)

    def bool_schema(self, schema: Any) -> Schema:
        return _either(super().bool_schema(schema), _SWITCH, _VARIABLE)

    def literal_schema(self, schema: Any) -> Schema:
        return _either(super().literal_schema(schema), _VARIABLE)

    def date_schema(self, schema: Any) -> Schema:
        return dict(_TEXT)

    def datetime_schema(self, schema: Any) -> Schema:
        """Editors check the format date-time, which needs seconds and an offset."""
        return dict(_TEXT)

    def dict_schema(self, schema: Any) -> Schema:
        """The loader checks names. A pattern here would leave the value under a wrong one unchecked."""
        values = self.generate_inner(schema["values_schema"]) if "values_schema" in schema else {}
        return {"type": "object", "additionalProperties": values or True}

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def model_schema(self, schema: Any) -> Schema:
        generated = super().model_schema(schema)
        fields = generated
        while "anyOf" in fields:
            fields = fields["anyOf"][0]
        fields["additionalProperties"] = generated.pop("additionalProperties", True)
        for name, comment in _comments(schema["cls"]).items():
            fields.get("properties", {}).get(name, {}).setdefault("description", comment)
        return generated


def _comments(model: type[BaseModel]) -> dict[str, str]:
    """By field, the comment above it."""
    found = {}
    for part in (it for it in reversed(model.__mro__) if it.__module__.startswith("deskhand")):
        source = textwrap.dedent(inspect.getsource(part))
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.AnnAssign) and (name := ast.unparse(node.target)) in model.model_fields:
                above, said = source.splitlines()[: node.lineno - 1], ""
                while above[-1].lstrip().startswith("#"):
                    said = f"{above.pop().strip('# ')} {said}"
                if said:
                    found[model.model_fields[name].alias or name] = said.strip()
    return found


def schema_of(kind: str) -> Schema:
    generated = MODELS[kind].model_json_schema(schema_generator=_AsWritten)
    return {"$schema": _AsWritten.schema_dialect, **generated, "title": f"Deskhand {kind}"}
