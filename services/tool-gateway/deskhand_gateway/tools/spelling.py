from collections.abc import Iterable
from difflib import get_close_matches


def no_such_tool(name: str, known: Iterable[str]) -> str:
    """To follow "there is"."""
    guess = "".join(f" Did you mean {it}?" for it in get_close_matches(name, known, n=1))
    return f"no tool {name}.{guess}"
