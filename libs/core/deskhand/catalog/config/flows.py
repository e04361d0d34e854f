"""Flows: tool steps with conditions, which are a tool themselves."""

from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from deskhand.calls import COMPLETE, SHOW_CARD
from deskhand.catalog.config.fields import Many, Section, ToolName
from deskhand.catalog.config.own_tools import Document
from deskhand.expressions import Formula, Path, Shape, check_variables, paths_in

DEEPEST = 5
# For one use of a flow, with those of the flows inside it.
MOST_CALLS = 200
_VARIABLES = ("inputs", "steps", "errors", "requester", "now", "vars")

# What a formula can spell after a dot.
Identifier = Annotated[str, Field(pattern=r"^[A-Za-z][A-Za-z0-9_]{0,62}$")]


class Step(Section):
    name: Identifier
    tool: ToolName
    when: Formula | None = None
    arguments: dict[str, Shape] = {}
    # Arguments in Markdown whose values keep their markup. In any other, a value stays text.
    markup: Many[str] = ()
    on_error: Literal["stop", "continue"] = "stop"

    @property
    def paths(self) -> frozenset[Path]:
        # In a card, `$data` gives each `item`.
        given = (it for it in paths_in(self.arguments) if (self.tool, it[0]) != (SHOW_CARD, "item"))
        return frozenset(given) | (self.when.paths if self.when else frozenset())


class Flow(Section):
    description: str = Field(pattern=r"\S", max_length=10_000)
    # JSON Schema, or the simplified format.
    input_schema: Document = {}
    steps: tuple[Step, ...] = Field((), max_length=50)
    # By default, the result of the last step that ran.
    result: Shape = None

    @cached_property
    def tools(self) -> frozenset[str]:
        return frozenset(step.tool for step in self.steps)

    @model_validator(mode="after")
    def _references_hold(self) -> Self:
        if not self.steps and self.result is None:
            raise ValueError("give steps, a result or both")
        earlier: set[str] = set()
        for number, step in enumerate(self.steps):
            where = f"steps.{number}"
            if step.name in earlier:
                raise ValueError(f"{where}.name: there is a step {step.name} already")
            if step.tool == COMPLETE:
                raise ValueError(f"{where}.tool: a flow ends after its last step, and cannot call {COMPLETE}")
            if unknown := set(step.markup) - step.arguments.keys():
                raise ValueError(f"{where}.markup: the step has no argument {min(unknown)}")
            _check_paths(step.paths, earlier, where)
            earlier.add(step.name)
        _check_paths(paths_in(self.result), earlier, "result")
        return self


def _check_paths(paths: frozenset[Path], earlier: set[str], where: str) -> None:
    check_variables(paths, _VARIABLES, where)
    if unknown := (keys_of(paths, "steps") | keys_of(paths, "errors")) - earlier:
        raise ValueError(f"{where}: there is no earlier step {min(unknown)}")
    check_keys(paths, "requester", ("address", "trust"), where)


def keys_of(paths: Iterable[Path], variable: str) -> set[str]:
    return {path[1] for path in paths if path[0] == variable and len(path) > 1}


def check_keys(paths: Iterable[Path], variable: str, known: Iterable[str], where: str) -> None:
    names = sorted(known)
    if unknown := keys_of(paths, variable).difference(names):
        there = f"It has: {', '.join(names)}" if names else "It is empty"
        raise ValueError(f"{where}: {variable} has no {min(unknown)}. {there}")


def check_nesting(flows: Mapping[str, Flow]) -> None:
    """Raises ValueError at a flow that calls itself, nests too deeply or makes too many calls."""

    def calls(chain: tuple[str, ...]) -> int:
        if chain[-1] in chain[:-1]:
            raise ValueError(f"flows.{chain[-1]}: it calls itself, by {' -> '.join(chain)}")
        if len(chain) > DEEPEST:
            raise ValueError(f"flows.{chain[0]}: flows nest {DEEPEST} deep at most, not {' -> '.join(chain)}")
        count = 0
        for step in flows[chain[-1]].steps:
            count += 1 + (calls((*chain, step.tool)) if step.tool in flows else 0)
            if count > MOST_CALLS:
                raise ValueError(
                    f"flows.{chain[0]}: with the flows inside it, it has over {MOST_CALLS} steps"
                )
        return count

    for name in flows:
        calls((name,))


def tools_under(flows: Mapping[str, Flow], name: str) -> Iterator[str]:
    """Every tool that a flow may call, through other flows too."""
    for tool in sorted(flows[name].tools):
        yield tool
        if tool in flows:
            yield from tools_under(flows, tool)
