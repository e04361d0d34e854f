"""How values read on a page."""

import hashlib
import json
import re
from collections.abc import Callable, Collection, Sequence
from datetime import UTC, datetime
from typing import Any

import nh3
from markupsafe import Markup, escape
from pydantic_core import to_jsonable_python

_MAIL_TAGS = nh3.ALLOWED_TAGS - {"img", "area", "map"}
_UNITS = ((86400, "days"), (3600, "h"), (60, "min"))


def _mail(html: str) -> Markup:
    return Markup(nh3.clean(html, tags=_MAIL_TAGS, attributes={"a": {"href"}}))


def _distance(moment: datetime) -> str:
    minutes = max(1, int(abs((moment - datetime.now(UTC)).total_seconds()) // 60))
    if minutes < 120:
        return f"{minutes} min"
    return f"{minutes // 60} h" if minutes < 48 * 60 else f"{round(minutes / 1440)} days"


def _relative(moment: datetime) -> str:
    ahead = (moment - datetime.now(UTC)).total_seconds()
    if -60 < ahead < 1:
        return "just now"
    return f"in {_distance(moment)}" if ahead > 0 else f"{_distance(moment)} ago"


def _exact(moment: datetime) -> str:
    moment = moment.astimezone(UTC)
    return f"{moment.day} {moment:%b %Y, %H:%M} UTC"


def duration(seconds: float) -> str:
    if seconds < 0.9995:
        return f"{max(0, seconds) * 1000:.0f} ms"
    size, unit = next((it for it in _UNITS if seconds >= 2 * it[0]), (1, "s"))
    return f"{round(seconds / size, 1 if seconds < 10 * size else None):g} {unit}"


def number(value: float) -> str:
    return f"{value:,.0f}"


def money(amount: float, currency: str = "") -> str:
    return f"{amount:,.{4 if 0 < amount < 0.1 else 2}f} {currency}".strip()


def _words(name: object) -> str:
    return str(name).replace("_", " ").capitalize()


def _pretty(value: object) -> str:
    return json.dumps(to_jsonable_python(value), ensure_ascii=False, indent=2)


def _element_id(value: object) -> str:
    """The same at each rendering, so that a live region does not look changed."""
    return "x" + hashlib.sha256(repr(value).encode()).hexdigest()[:12]


def _labelled(cells: Markup, columns: Sequence[str], numbers: Collection[str]) -> Markup:
    """Gives each cell its column's name, which a phone shows in place of the table's head."""
    names = iter(columns)

    def label(_: re.Match[str]) -> str:
        name = next(names, "")
        return f'<td data-label="{escape(name)}"{" data-number" if name in numbers else ""}'

    return Markup(re.sub(r"<td\b", label, escape(cells)))


FILTERS: dict[str, Callable[..., Any]] = {
    "mail": _mail,
    "distance": _distance,
    "relative": _relative,
    "exact": _exact,
    "duration": duration,
    "number": number,
    "money": money,
    "words": _words,
    "pretty": _pretty,
    "element_id": _element_id,
    "labelled": _labelled,
}
