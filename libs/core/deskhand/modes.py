"""How far an agent is let go. Work keeps the strictest mode that it has been under."""

from typing import Literal

Mode = Literal["live", "draft", "shadow"]


def stricter(one: Mode, other: Mode) -> Mode:
    return other if one == "live" or other == "shadow" else one
