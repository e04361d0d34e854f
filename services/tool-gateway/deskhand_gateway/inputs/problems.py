"""What is wrong with a configuration's inputs and responses, once the tools are known."""

from collections.abc import Iterator

from deskhand.calls import model_name
from deskhand.catalog.config import Config
from deskhand.catalog.config.inputs import Usage
from deskhand.errors import Invalid
from deskhand.expressions import Path
from deskhand_gateway.inputs.after import RESPONDING
from deskhand_gateway.inputs.answers import Wanted
from deskhand_gateway.tools.cards.card import Card
from deskhand_gateway.tools.tool import AnyTool


def problems_in(config: Config, tools: dict[str, AnyTool]) -> Iterator[str]:
    every = {name for agent in config.agents.values() for name in agent.variables}
    usages: list[tuple[str, str, Usage, set[str]]] = [("tools", *it, every) for it in config.tools.items()]
    for title, agent in config.agents.items():
        usages += [(f"agents.{title}.tools", *it, set(agent.variables)) for it in agent.assigned.items()]
    for section, name, usage, own in usages:
        if (tool := tools.get(name)) and (usage.inputs or usage.after):
            faults = [*_of_inputs(tool, usage), *_of_after(tool, usage)]
            parts = {f"inputs.{key}": it.paths for key, it in usage.inputs.items()}
            for part, paths in (parts | {"after": usage.after.paths if usage.after else frozenset()}).items():
                faults += [
                    f"{part}: {it}" for it in _of_paths(sorted(paths), {*config.variables, *own}, tools)
                ]
            yield from (f"{section}.{name}.{fault}" for fault in faults)


def _of_inputs(tool: AnyTool, usage: Usage) -> Iterator[str]:
    schemas = tool.parameters.get("properties", {})
    for name, rule in usage.inputs.items():
        if name not in schemas:
            yield f"inputs.{name}: there is no such parameter. There are: {', '.join(schemas) or 'none'}."
        elif name in (tool.form or {}).get("properties", ()):
            yield f"inputs.{name}: the tool's form fills it in."
        elif rule.ask and (tool.name in RESPONDING or schemas[name].get("type") == "object"):
            yield f"inputs.{name}.ask: this cannot be asked for."
        elif rule.ask:
            try:
                Wanted.for_parameter(name, rule.ask, schemas[name])
            except Invalid as error:
                yield f"inputs.{name}.ask.choices: {error}."


def _of_after(tool: AnyTool, usage: Usage) -> Iterator[str]:
    if usage.after and usage.after.responds and tool.name in RESPONDING:
        yield "after: no response can follow this tool."
    if usage.after and usage.after.card is not None:
        try:
            Card(usage.after.card, frozenset(), unfilled=True)
        except Invalid as error:
            yield f"after.{error}"


def _of_paths(paths: list[Path], variables: set[str], tools: dict[str, AnyTool]) -> Iterator[str]:
    names = set(map(model_name, tools))
    for root, *rest in paths:
        if root == "vars" and rest and rest[0] not in variables:
            yield f"there is no {rest[0]} in variables."
        if root == "outputs" and not (rest and model_name(rest[0]) in names):
            yield "name a tool after outputs, as in outputs.knowledge_base_search."
