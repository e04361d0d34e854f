"""Lists, a page at a time."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Generic, TypeVar

from fastapi import Depends, Query
from pydantic import BaseModel, Field

from deskhand.db import Row
from deskhand.errors import Invalid, NotFound
from deskhand.ids import parse_id

_T = TypeVar("_T")
_LAST_ID = "ffffffff-ffff-ffff-ffff-ffffffffffff"
_BAD_CURSOR = "cursor: give the `next` of an earlier page."


class Page(BaseModel, Generic[_T]):
    items: list[_T]
    next: str | None = Field(None, description="Send it as ?cursor= for the next page. Null on the last.")


@dataclass(frozen=True)
class Window:
    cursor: str
    limit: int

    def before_id(self) -> str:
        """For rows that are listed by falling id."""
        try:
            return parse_id(self.cursor or _LAST_ID, "cursor")
        except NotFound:
            raise Invalid(_BAD_CURSOR) from None

    def offset(self) -> int:
        """For lists that have no key to go on from."""
        if not re.fullmatch("[0-9]{0,9}", self.cursor):
            raise Invalid(_BAD_CURSOR)
        return int(self.cursor or 0)

    def onward(self, items: Sequence[_T]) -> Page[_T]:
        """A page of items that start at the offset."""
        following = str(self.offset() + self.limit) if len(items) > self.limit else None
        return Page(items=list(items[: self.limit]), next=following)

    def of(self, everything: Sequence[_T]) -> Page[_T]:
        return self.onward(everything[self.offset() :])

    def cut(self, rows: Sequence[Row]) -> tuple[Sequence[Row], str | None]:
        """A page and its `next`, from a query that asked for one row more than the limit."""
        return rows[: self.limit], rows[self.limit - 1]["id"] if len(rows) > self.limit else None


async def _window(
    cursor: Annotated[str, Query(max_length=200)] = "", limit: Annotated[int, Query(ge=1, le=200)] = 50
) -> Window:
    return Window(cursor, limit)


async def _wide_window(
    cursor: Annotated[str, Query(max_length=200)] = "", limit: Annotated[int, Query(ge=1, le=1000)] = 1000
) -> Window:
    return Window(cursor, limit)


Paging = Annotated[Window, Depends(_window)]
# For what is configured, which nearly always fits one page.
WidePaging = Annotated[Window, Depends(_wide_window)]
