"""Fills in and sends a page's forms as a browser would."""

from html import unescape
from html.parser import HTMLParser


class _Forms(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.found, self._open = [], None
        self.feed(html)

    def handle_starttag(self, tag, pairs):
        attributes = dict(pairs)
        if tag == "form":
            self.found.append((attributes.get("action", ""), {}))
        elif tag == "input" and "name" in attributes:
            if attributes.get("type") not in ("checkbox", "radio") or "checked" in attributes:
                ticked = "on" if attributes.get("type") == "checkbox" else ""
                self.found[-1][1][attributes["name"]] = attributes.get("value", ticked)
        elif tag in ("select", "textarea"):
            self._open = tag, attributes["name"]
        elif tag == "option" and ("selected" in attributes or self._open[1] not in self.found[-1][1]):
            self.found[-1][1][self._open[1]] = attributes.get("value")

    def handle_data(self, text):
        if self._open and self._open[0] == "textarea":
            self.found[-1][1][self._open[1]] = text.removeprefix("\n").replace("\n", "\r\n")
        elif self._open and self.found[-1][1].get(self._open[1], "") is None:
            self.found[-1][1][self._open[1]] = text

    def handle_endtag(self, tag):
        if tag in ("select", "textarea"):
            self._open = None


def form_of(html, action, **having):
    """The path and the fields of the first form that goes there and has those values."""
    return next(
        (path.removeprefix("/console"), fields)
        for path, fields in _Forms(html).found
        if path.partition("?")[0].endswith(action) and having.items() <= fields.items()
    )


async def send(visit, html, action, typed=None, status=200, **having):
    """Returns the page that follows. None unticks a box."""
    path, fields = form_of(html, action, **having)
    sent = {name: it for name, it in (fields | (typed or {})).items() if it is not None}
    response = await visit("POST", path, sent, follow_redirects=True)
    assert response.status_code == status, unescape(response.text.partition("<main")[2][:1500])
    return response.text


async def create(visit, sheet, name, status=200, **values):
    """A keyword's `__` stands for the dot of a path, and `___` for the colon of a row."""
    typed = {f"value.{it.replace('___', ':').replace('__', '.')}": text for it, text in values.items()}
    html = await visit.text(f"/configuration/new/{sheet}")
    return await send(visit, html, "/save", typed | {"name": name}, status)
