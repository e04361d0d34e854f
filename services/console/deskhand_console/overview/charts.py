"""Charts as shapes, in percent of the plot, so that they stretch while their text keeps its size."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate

_MOST_LABELS = 4
_FILLED = 0.7


@dataclass(frozen=True)
class Piece:
    series: int
    top: float
    height: float


@dataclass(frozen=True)
class Column:
    label: str
    labelled: bool
    left: float
    middle: float
    # One for each series, as they read.
    values: list[str]
    # Stacked, from the bottom. A series without a value has none.
    pieces: list[Piece]


@dataclass(frozen=True)
class Chart:
    series: list[str]
    columns: list[Column]
    width: float
    # Each line of the grid, by its distance from the top.
    grid: dict[int, str]


def chart(
    labels: Sequence[str],
    series: Mapping[str, Sequence[float | None]],
    show: Callable[[float], str],
    least: float,
) -> Chart:
    """The scale reaches at least to `least`."""
    stacks = list(zip(*series.values(), strict=True))
    top = _round_top(max(least, *(sum(filter(None, stack)) for stack in stacks)))
    slot, every = 100 / len(labels), math.ceil(len(labels) / _MOST_LABELS)
    columns = []
    for number, (label, stack) in enumerate(zip(labels, stacks, strict=True)):
        heights = {name: 100 * value / top for name, value in enumerate(stack) if value is not None}
        reached = zip(heights.items(), accumulate(heights.values()), strict=True)
        columns.append(
            Column(
                label,
                labelled=(len(labels) - 1 - number) % every == 0,
                left=round(slot * (number + (1 - _FILLED) / 2), 2),
                middle=round(slot * (number + 0.5), 2),
                values=["none" if value is None else show(value) for value in stack],
                pieces=[Piece(name, round(100 - up, 2), round(it, 2)) for (name, it), up in reached],
            )
        )
    return Chart(
        list(series), columns, round(slot * _FILLED, 2), {0: show(top), 50: show(top / 2), 100: show(0)}
    )


def _round_top(largest: float) -> float:
    unit = 10.0 ** math.floor(math.log10(largest))
    # Half of it is a line of the grid, and half of 3 runs is no count.
    steps = (1, 2, 4, 6, 8, 10) if unit == 1 else (1, 2, 3, 4, 5, 6, 8, 10)
    return next(it * unit for it in steps if it * unit >= largest)
