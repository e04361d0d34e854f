"""Office files as PDF. Their text, tables and pictures are set anew, since only Office knows their layout."""

import base64
from collections.abc import Iterable, Iterator, Sequence
from html import escape
from io import BytesIO
from typing import Any

import mammoth
import pptx
from pptx.shapes.group import GroupShape
from pptx.shapes.picture import Picture

from deskhand.errors import Invalid
from deskhand.formats import check_expansion, tables
from deskhand_gateway.tools.pdf import typesetting

_COLUMNS_ON_A_PAGE = 10


def to_pdf(content: bytes, suffix: str, title: str, paper: str) -> bytes:
    check_expansion(content)
    try:
        page = {".docx": _word, ".pptx": _slides, ".csv": _delimited}.get(suffix, _workbook)(content)
    except Invalid:
        raise
    except Exception:  # Each library fails in ways of its own.
        raise Invalid(f"It cannot be read as {suffix}. Is it damaged or locked with a password?") from None
    layout = {".docx": "text", ".pptx": "slides"}.get(suffix, "sheets")
    return typesetting.from_html(page.encode(errors="replace"), title, paper, layout)


def _word(content: bytes) -> str:
    return str(mammoth.convert_to_html(BytesIO(content), style_map="p[style-name='Title'] => h1:fresh").value)


def _workbook(content: bytes) -> str:
    sheets = tables.sheets(content).items()
    return "".join(f"<section><h2>{escape(name)}</h2>{_table(rows)}</section>" for name, rows in sheets)


def _delimited(content: bytes) -> str:
    return _table(tables.delimited_rows(content, None))


def _slides(content: bytes) -> str:
    """Without hidden slides and the speaker's notes, as PowerPoint prints them."""
    shown = (it for it in pptx.Presentation(BytesIO(content)).slides if it.element.get("show") != "0")
    return "".join(f"<section>{''.join(_shapes(it.shapes, it.shapes.title))}</section>" for it in shown)


def _shapes(shapes: Iterable[Any], title: Any) -> Iterator[str]:
    for shape in shapes:
        if isinstance(shape, GroupShape):
            yield from _shapes(shape.shapes, title)
        elif isinstance(shape, Picture):
            image = shape.image
            encoded = base64.b64encode(image.blob).decode()
            yield f'<p><img src="data:{image.content_type};base64,{encoded}"></p>'
        elif getattr(shape, "has_table", False):
            yield _table([cell.text for cell in row.cells] for row in shape.table.rows)
        elif shape.has_text_frame:
            tag = "h1" if shape == title else "p"
            yield from (f"<{tag}>{escape(line)}</{tag}>" for line in shape.text_frame.text.splitlines())


def _table(table: Iterable[Sequence[object]]) -> str:
    """A wide one goes on below, as Excel prints it."""
    rows, page = tables.filled_rows(table), []
    for first in range(0, max(map(len, rows), default=0), _COLUMNS_ON_A_PAGE):
        band = (row[first : first + _COLUMNS_ON_A_PAGE] for row in rows)
        lines = ("".join(f"<td>{escape(cell)}</td>" for cell in row) for row in band)
        page.append(f"<table>{''.join(f'<tr>{line}</tr>' for line in lines)}</table>")
    return "".join(page)
