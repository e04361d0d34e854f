"""The one language of configuration: a Formula gives a value, a Template gives text, a Shape gives JSON.

Each is a field type that is checked when configuration is loaded, and is stored as it was written.
Variables are JSON values. They are data, and are never evaluated. Every fault is an `Invalid` that quotes
no data. The syntax is Jinja's; `deskhand.interpreter` holds what is allowed of it.
"""

import html
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import date
from functools import lru_cache
from typing import TYPE_CHECKING, Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, GetCoreSchemaHandler, JsonValue
from pydantic_core import CoreSchema, core_schema

from deskhand.flow.links import links_in

if TYPE_CHECKING:
    from deskhand.interpreter import Program

Variables = Mapping[str, Any]
Escape = Callable[[str], str]
# A variable and the constant keys that follow it: `steps.order.id` is ("steps", "order", "id").
Path = tuple[str, ...]

MAX_SOURCE = 100_000
_MARKUP = re.compile(r"""[\\`*\[\]<>&~|"]|(?<![^\W_])_|_(?![^\W_])|^[\s#+=-]|^(?:\d+)[.)](?!\S)|[!#]$""")


def as_html(value: str) -> str:
    return html.escape(value)


def as_markdown(value: str) -> str:
    """For a mail's body. Character references mean the same in Markdown and in the HTML that it may hold."""
    return "<br>".join(
        _MARKUP.sub(lambda found: f"{found[0][:-1]}&#{ord(found[0][-1])};", line)
        for line in value.splitlines()
    )


def as_card_text(value: str) -> str:
    """For an Adaptive Card, whose Markdown holds no HTML and has functions in braces."""
    lines = (
        _MARKUP.sub(lambda found: f"{found[0][:-1]}\\{found[0][-1]}", it.strip()) for it in value.splitlines()
    )
    return "\n".join(lines).replace("{", "\\{")


@lru_cache(maxsize=4096)
def _program(source: str, formula: bool) -> "Program":
    from deskhand.interpreter import Program

    return Program(source, formula)


class _Source(str):
    __slots__ = ()

    @property
    def _program(self) -> "Program":
        return _program(str(self), isinstance(self, Formula))

    @property
    def paths(self) -> frozenset[Path]:
        return self._program.paths

    @property
    def variables(self) -> frozenset[str]:
        return frozenset(path[0] for path in self.paths)

    @classmethod
    def checked(cls, source: str) -> Self:
        """Raises ValueError, as a validator does."""
        _program(source, cls is Formula)
        return cls(source)

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        text = core_schema.str_schema(max_length=MAX_SOURCE)
        # YAML reads `when: true` and `formula: 3` as what they mean here too.
        typed = core_schema.no_info_before_validator_function(
            lambda it: str(it) if isinstance(it, int | float) else it, text
        )
        return core_schema.no_info_after_validator_function(cls.checked, typed)


class Formula(_Source):
    """`order.total * 1.2`. Braces around it are allowed."""

    __slots__ = ()

    def evaluate(self, variables: Variables) -> Any:
        return self._program.value(variables)

    def holds(self, variables: Variables) -> bool:
        return bool(self.evaluate(variables))


class Template(_Source):
    """`Dear {{ requester.name }}`, with `{% if %}` and `{% for %}`."""

    __slots__ = ()

    @property
    def is_one_value(self) -> bool:
        return self._program.is_one_value

    def render(self, variables: Variables, escape: Escape = str) -> str:
        """`escape` is applied to each value, and never to the template's own text."""
        return self._program.text(variables, escape)

    def evaluate(self, variables: Variables, escape: Escape = str) -> Any:
        """As `render`, but a template that is one `{{ formula }}` keeps the value's type."""
        if not self.is_one_value:
            return self.render(variables, escape)
        value = self._program.value(variables)
        return escape(value) if isinstance(value, str) else value


def texts_in(shape: Any) -> Iterator[str]:
    if isinstance(shape, dict | list):
        for part in shape.values() if isinstance(shape, dict) else shape:
            yield from texts_in(part)
    elif isinstance(shape, str):
        yield shape


def links_written(shape: Any, variables: Variables) -> frozenset[str]:
    """Those that an operator wrote whole, in a template or in a variable."""
    text = re.sub(r"\{%.*?%\}", " ", "\n".join(texts_in([shape, variables])), flags=re.DOTALL)
    return links_in(re.sub(r"\{\{.*?\}\}", "{", text, flags=re.DOTALL))


def templates_in(shape: Any) -> Iterator[Template]:
    return (Template.checked(text) for text in texts_in(shape) if "{" in text)


def paths_in(shape: Any) -> frozenset[Path]:
    return frozenset(path for template in templates_in(shape) for path in template.paths)


def fill(shape: Any, variables: Variables, escape: Escape = str) -> Any:
    """Evaluates each string of a JSON value as a template. Keys stay as they are."""
    if isinstance(shape, dict):
        return {key: fill(part, variables, escape) for key, part in shape.items()}
    if isinstance(shape, list):
        return [fill(part, variables, escape) for part in shape]
    return Template(shape).evaluate(variables, escape) if isinstance(shape, str) and "{" in shape else shape


def check_variables(paths: Iterable[Path], known: Iterable[str], where: str = "") -> None:
    """For a validator: raises ValueError at a variable that will not be there."""
    names = sorted(known)
    if unknown := {path[0] for path in paths}.difference(names):
        place = f"{where}: " if where else ""
        raise ValueError(f"{place}there is no variable {min(unknown)}. There are: {', '.join(names)}")


def _checked_shape(shape: JsonValue) -> JsonValue:
    paths_in(shape)
    return shape


def _dates_as_text(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _dates_as_text(it) for key, it in value.items()}
    if isinstance(value, list):
        return [_dates_as_text(it) for it in value]
    return value.isoformat() if isinstance(value, date) else value


# Any JSON value. YAML reads 2027-01-31 as a date, which JSON does not have.
Data = Annotated[JsonValue, BeforeValidator(_dates_as_text)]
# Its strings are templates. See `fill` and `paths_in`.
Shape = Annotated[Data, AfterValidator(_checked_shape)]
