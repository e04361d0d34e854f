"""How a tool's inputs are filled, which of its outputs an agent sees, and what follows it."""

from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, field_validator, model_validator

from deskhand.catalog.config.fields import Many, Section
from deskhand.expressions import Formula, Path, Shape, Template, check_variables, paths_in
from deskhand.patterns import checked_pattern

VARIABLES = ("requester", "mail", "agent", "now", "today", "vars", "outputs")
AnswerType = Literal["text", "integer", "number", "boolean", "date", "email"]
VariableName = Annotated[str, Field(pattern=r"^[A-Za-z][A-Za-z0-9_]{0,62}$")]
Pattern = Annotated[str, Field(max_length=1000), AfterValidator(checked_pattern)]


def _not_boolean(written: Any) -> Any:
    if isinstance(written, bool):
        raise ValueError("YAML reads a bare yes, no, on or off as true or false, so put it in quotes")
    return written


# What a person may say. YAML reads a phrase such as 404 as a number.
Saying = Annotated[
    str,
    Field(pattern=r"\S", max_length=200, coerce_numbers_to_str=True),
    BeforeValidator(_not_boolean, str | float),
]


class Ask(Section):
    display_name: str = Field("", max_length=100, pattern=r"^[^\n:]*$")
    # Shown beside the name: where to find the value, or what it looks like.
    hint: str = Field("", max_length=1000)
    # Unset follows the tool's parameter, as `choices` does.
    type: AnswerType | None = None
    choices: Many[Saying] = Field((), max_length=50)
    # The whole value must match.
    pattern: Pattern = ""
    min: float | None = None
    max: float | None = None
    # Of `value` and `today`.
    valid: Formula | None = None
    # How often it is asked again after an answer that does not fit.
    retries: int = Field(2, ge=0, le=5)
    # The agent never fills it.
    always: bool = False

    @model_validator(mode="after")
    def _can_be_met(self) -> Self:
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError("min is above max")
        check_variables(self.valid.paths if self.valid else (), ("value", "today"), "valid")
        return self


class Input(Section):
    # Its strings are templates.
    value: Shape = None
    formula: Formula | None = None
    # In place of the parameter's own, for the model.
    description: str = Field("", max_length=2000)
    # If it is missing or invalid.
    ask: Ask | None = None

    @field_validator("ask", mode="before", json_schema_input_type=Ask | bool | None)
    @classmethod
    def _yes_or_no(cls, ask: Any) -> Any:
        return {} if ask is True else None if ask is False else ask

    @model_validator(mode="after")
    def _filled_one_way(self) -> Self:
        if (self.value is not None) + bool(self.formula) + bool(self.ask and self.ask.always) > 1:
            raise ValueError("give only one of value, formula and ask.always")
        check_variables(self.paths, VARIABLES)
        return self

    @property
    def is_computed(self) -> bool:
        return self.value is not None or self.formula is not None

    @property
    def is_hidden(self) -> bool:
        return self.is_computed or bool(self.ask and self.ask.always)

    @cached_property
    def paths(self) -> frozenset[Path]:
        return self.formula.paths if self.formula else paths_in(self.value)


class After(Section):
    """With none of the three, the result returns to the agent."""

    # What the model is told about the response that it is to write.
    write: str | None = Field(None, max_length=10_000)
    send: Template | None = None
    # An Adaptive Card, whose strings are templates.
    card: dict[str, Shape] | None = None

    @model_validator(mode="after")
    def _only_one(self) -> Self:
        if sum(it is not None for it in (self.write, self.send, self.card)) > 1:
            raise ValueError("give only one of write, send and card")
        if self.send is not None and not self.send.strip():
            raise ValueError("send: the template is empty")
        check_variables(self.paths, (*VARIABLES, "result", "arguments", *(["item"] if self.card else [])))
        return self

    @property
    def responds(self) -> bool:
        return any(it is not None for it in (self.write, self.send, self.card))

    @cached_property
    def paths(self) -> frozenset[Path]:
        return self.send.paths if self.send else paths_in(self.card)


def _as_input(written: Any) -> Any:
    return written if isinstance(written, dict | Input) else {"value": written}


def _as_after(written: Any) -> Any:
    if isinstance(written, str) and written not in ("agent", "write"):
        raise ValueError("use agent or write, or give one of write, send and card")
    return {} if written == "agent" else {"write": ""} if written == "write" else written


_Short = str | float | bool | list[Any] | None


class Usage(Section):
    """What both a tool's settings and an agent's assignment of it may say."""

    inputs: dict[str, Annotated[Input, BeforeValidator(_as_input, Input | _Short)]] = {}
    # Dotted paths into the result. Unset shows all of it.
    outputs: Many[Annotated[str, Field(pattern=r"^[^.]+(\.[^.]+)*$")]] | None = None
    after: Annotated[After | None, BeforeValidator(_as_after, After | Literal["agent", "write"] | None)] = (
        None
    )


def inputs_of(settings: Usage, assignment: Usage) -> dict[str, Input]:
    """The agent's come first, but it cannot free an input that the tool's settings hide."""
    if not (settings.inputs and assignment.inputs):
        return settings.inputs or assignment.inputs
    return (
        settings.inputs
        | assignment.inputs
        | {name: it for name, it in settings.inputs.items() if it.is_hidden}
    )
