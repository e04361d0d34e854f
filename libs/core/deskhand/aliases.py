"""A limit on YAML's aliases, with which a few lines can stand for gigabytes."""

from typing import Any

import yaml

from deskhand.errors import Invalid

_MOST_VALUES = 1_000_000
_MOST_CHARACTERS = 32_000_000


class Aliases:
    """Adds up what the aliases of one document repeat, without writing any of it out."""

    def __init__(self) -> None:
        self._values = self._characters = self._repeated_values = self._repeated_characters = 0
        self._open: list[tuple[str | None, int, int]] = []
        self._sizes: dict[str | None, tuple[int, int]] = {}

    def count(self, event: Any) -> Any:
        """Takes each of the parser's events in turn, and returns it."""
        if isinstance(event, yaml.ScalarEvent):
            self._values += 1
            self._characters += len(event.value)
            self._sizes[event.anchor] = (1, len(event.value))
        elif isinstance(event, yaml.CollectionStartEvent):
            self._open.append((event.anchor, self._values, self._characters))
            self._values += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, values, characters = self._open.pop()
            self._sizes[anchor] = (self._values - values, self._characters - characters)
        elif isinstance(event, yaml.AliasEvent):
            self._repeat(*self._sizes.get(event.anchor, (0, 0)), line=event.start_mark.line + 1)  # type: ignore[union-attr]
        return event

    def _repeat(self, values: int, characters: int, line: int) -> None:
        self._values += values
        self._characters += characters
        self._repeated_values += values
        self._repeated_characters += characters
        if self._repeated_values > _MOST_VALUES or self._repeated_characters > _MOST_CHARACTERS:
            raise Invalid(
                f"Line {line}: the aliases repeat more than {_MOST_VALUES:,} values "
                f"or {_MOST_CHARACTERS:,} characters."
            )
