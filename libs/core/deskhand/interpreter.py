"""The part of Jinja that configuration may use, in its sandbox, with bounded time and size."""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import datetime, timedelta
from decimal import ROUND_HALF_UP, Decimal
from functools import wraps
from math import isfinite
from typing import Any

import orjson
from jinja2 import (
    ChainableUndefined,
    StrictUndefined,
    TemplateSyntaxError,
    Undefined,
    UndefinedError,
    meta,
    nodes,
    pass_context,
)
from jinja2.filters import FILTERS
from jinja2.runtime import Context, LoopContext
from jinja2.sandbox import ImmutableSandboxedEnvironment
from jinja2.visitor import NodeTransformer

from deskhand.errors import Invalid
from deskhand.patterns import matches

MAX_SECONDS = 1.0
# In characters, of all that one evaluation builds.
MAX_SIZE = 2_000_000
_ITEM = 8
_ALLOWED = (
    *(
        nodes.Output,
        nodes.If,
        nodes.For,
        nodes.Literal,
        nodes.Name,
        nodes.Getattr,
        nodes.Getitem,
        nodes.Slice,
    ),
    *(nodes.BinExpr, nodes.UnaryExpr, nodes.Compare, nodes.Operand, nodes.Concat, nodes.CondExpr),
    *(nodes.Filter, nodes.Test, nodes.Keyword, nodes.Pair),
)
_JINJA_FILTERS = """abs capitalize default first items last length list lower map max min reject rejectattr
    reverse select selectattr sort title trim truncate unique upper urlencode""".split()


class _Missing(ChainableUndefined, StrictUndefined):
    """`a.b.c | default(1)` works, and any other use of what is missing fails."""

    __slots__ = ()


class _Absent(Exception):
    pass


@dataclass
class _Allowance:
    escape: Callable[[str], str]
    until: float
    size: int = MAX_SIZE

    def spend(self, size: int) -> None:
        self.size -= size
        if self.size < 0:
            raise Invalid(f"it builds more than {MAX_SIZE:,} characters")
        if time.thread_time() > self.until:
            raise Invalid(f"it takes more than {MAX_SECONDS:g} s")


_allowance: ContextVar[_Allowance] = ContextVar("allowance")


def _paid(value: Any) -> Any:
    """As plain JSON, and counted."""
    _allowance.get().spend(len(value) if isinstance(value, str) else _ITEM)
    if isinstance(value, Undefined):
        value._fail_with_undefined_error()
    if isinstance(value, int | float) and not (abs(value) < 2**63 and isfinite(value)):
        raise Invalid("a number is too large")
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, Mapping):
        return {_text(key): _paid(it) for key, it in value.items()}
    if isinstance(value, LoopContext):
        raise TypeError
    return [_paid(it) for it in value]


def _each(values: Iterable[Any]) -> Iterator[Any]:
    for value in values:
        _allowance.get().spend(_ITEM)
        yield value


def _text(value: Any) -> str:
    value = _paid(value)
    return value if isinstance(value, str) else "" if value is None else orjson.dumps(value).decode()


def _join(values: Iterable[Any], between: str = "") -> str:
    parts = [_text(value) for value in values]
    _allowance.get().spend(len(parts) * len(between))
    return between.join(parts)


def _replace(text: str, old: str, new: str) -> str:
    _allowance.get().spend(text.count(old) * len(new))
    return text.replace(old, new)


def _rounded(value: float, places: int) -> Decimal:
    return Decimal(str(value)).quantize(Decimal(1).scaleb(-places), ROUND_HALF_UP)


_FILTERS: dict[str, Callable[..., Any]] = {
    **{name: FILTERS[name] for name in _JINJA_FILTERS},
    "string": _text,
    "json": lambda value: orjson.dumps(_paid(value)).decode(),
    "int": lambda value: int(value),
    "float": lambda value: float(value),
    "round": lambda value, places=0: (float if places > 0 else int)(_rounded(value, places)),
    "fixed": lambda value, places=2: f"{_rounded(value, places):f}",
    "sum": lambda values: sum(values),
    "join": _join,
    "split": lambda text, at=None: text.split(at),
    "replace": _replace,
    "date": lambda moment, form="%Y-%m-%d": datetime.fromisoformat(moment).strftime(form),
    "shift": lambda moment, **by: (datetime.fromisoformat(moment) + timedelta(**by)).isoformat(),
}


def _counted(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(function)
    def call(*arguments: Any, **named: Any) -> Any:
        for argument in arguments:
            if isinstance(argument, Undefined) and name != "default":
                argument._fail_with_undefined_error()
        value = function(*arguments, **named)
        return value if isinstance(value, Undefined) else _paid(value)

    return call


@pass_context
def _shown(_: Context, value: Any) -> str:
    return _allowance.get().escape(_text(value))


class _Sandbox(ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset(("+", "-", "*", "/", "//", "%"))

    def __init__(self) -> None:
        super().__init__(
            undefined=_Missing, finalize=_shown, optimized=False, trim_blocks=True, lstrip_blocks=True
        )
        self.globals.clear()
        self.filters = {name: _counted(name, it) for name, it in _FILTERS.items()}
        # No source can spell these names.
        self.filters |= {"<each>": _each, "<join>": _join}
        self.tests = {
            name: it for name, it in self.tests.items() if name not in ("filter", "test", "callable")
        }
        self.tests["matching"] = lambda text, pattern: matches(pattern, _text(text))

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        left, right = _paid(left), _paid(right)
        if operator != "+" and not (isinstance(left, int | float) and isinstance(right, int | float)):
            raise Invalid(f"{operator} needs two numbers")
        return _paid(self.binop_table[operator](left, right))

    def getitem(self, obj: Any, argument: Any) -> Any:
        """Only data: no attribute or method of Python's can be reached."""
        if isinstance(obj, LoopContext) and argument in ("index", "index0", "first", "last", "length"):
            return getattr(obj, argument)
        try:
            return obj[argument]
        except (TypeError, LookupError):
            return _Missing(hint=str(argument), exc=_Absent)  # type: ignore[arg-type]

    def getattr(self, obj: Any, attribute: str) -> Any:
        return self.getitem(obj, attribute)


_SANDBOX = _Sandbox()


class _Metered(NodeTransformer):
    def visit_For(self, node: nodes.For) -> nodes.Node:
        node.iter = nodes.Filter(node.iter, "<each>", [], [], None, None, lineno=node.lineno)
        return self.generic_visit(node)

    def visit_Concat(self, node: nodes.Concat) -> nodes.Node:
        parts = self.generic_visit(nodes.List(node.nodes))
        return nodes.Filter(parts, "<join>", [], [], None, None, lineno=node.lineno)


def _check(tree: nodes.Template) -> None:
    for node in tree.find_all(nodes.Node):
        if isinstance(node, nodes.Call):
            raise ValueError("nothing can be called: use a filter, as in name | lower")
        if not isinstance(node, _ALLOWED) or isinstance(node, nodes.Pow) or getattr(node, "recursive", False):
            raise ValueError(f"only formulas, if and for can be used, not {type(node).__name__.lower()}")
        if isinstance(node, nodes.Filter) and node.name not in _FILTERS:
            raise ValueError(f"there is no filter {node.name}. There are: {', '.join(sorted(_FILTERS))}")
        if isinstance(node, nodes.Test) and node.name not in _SANDBOX.tests:
            raise ValueError(f"there is no test {node.name}")
        if isinstance(node, nodes.Name) and node.name == "self":
            raise ValueError("there is no variable self")


def _paths(node: nodes.Node, keys: tuple[str, ...] = ()) -> Iterator[tuple[str, ...]]:
    if isinstance(node, nodes.Name):
        yield (node.name, *keys)
    elif isinstance(node, nodes.Getattr):
        yield from _paths(node.node, (node.attr, *keys))
    elif isinstance(node, nodes.Getitem) and isinstance(node.arg, nodes.Const):
        yield from _paths(node.node, (str(node.arg.value), *keys))
    else:
        for child in node.iter_child_nodes():
            yield from _paths(child)


def _only_value(tree: nodes.Template) -> nodes.Expr | None:
    match tree.body:
        case [nodes.Output(nodes=[only])] if not isinstance(only, nodes.TemplateData):
            return only
    return None


class Program:
    def __init__(self, source: str, formula: bool) -> None:
        """Raises ValueError at what is not in the language."""
        self._source = source = source.strip() if formula else source
        try:
            tree = _SANDBOX.parse("{{ " + source + " }}" if formula and source[:2] != "{{" else source)
            _check(tree)
            given = meta.find_undeclared_variables(tree)
            self.paths = frozenset(path for path in _paths(tree) if path[0] in given)
            _Metered().visit(tree)
            self._text = _SANDBOX.from_string(tree.set_environment(_SANDBOX))  # type: ignore[arg-type]
            self.is_one_value = (only := _only_value(tree)) is not None
            if only:
                kept = nodes.Template([nodes.Assign(nodes.Name("value", "store"), only, lineno=1)], lineno=1)
                self._value = _SANDBOX.from_string(kept.set_environment(_SANDBOX))  # type: ignore[arg-type]
        except TemplateSyntaxError as error:
            raise ValueError(f"line {error.lineno}: {error.message}") from None
        except (RecursionError, SyntaxError):
            raise ValueError("it is nested too deeply") from None
        if formula and not self.is_one_value:
            raise ValueError("a formula is one expression, such as order.total * 2")

    def value(self, variables: Mapping[str, Any]) -> Any:
        with self._bounded(str):
            return _paid(vars(self._value.make_module(dict(variables)))["value"])

    def text(self, variables: Mapping[str, Any], escape: Callable[[str], str]) -> str:
        with self._bounded(escape):
            return "".join(map(_paid, self._text.generate(variables)))

    @contextmanager
    def _bounded(self, escape: Callable[[str], str]) -> Iterator[None]:
        token = _allowance.set(_Allowance(escape, time.thread_time() + MAX_SECONDS))
        try:
            yield
        except Exception as error:
            # Python's own messages quote data, and so may the name of a missing key.
            if isinstance(error, Invalid):
                fault = str(error)
            elif isinstance(error, _Absent | UndefinedError):
                name = str(error).removesuffix(" is undefined").strip("'")
                fault = f"{name if any(name in path for path in self.paths) else 'a value'} is missing"
            elif isinstance(error, ZeroDivisionError):
                fault = "it divides by zero"
            else:
                fault = "a value is of the wrong kind"
            start = " ".join(self._source.split())
            raise Invalid(f"Cannot work out `{start[:60]}{'...' * (len(start) > 60)}`: {fault}.") from None
        finally:
            _allowance.reset(token)
