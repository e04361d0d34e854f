"""People put keys in addresses and in fixed arguments, so only an admin reads those."""

from typing import Any

from deskhand.catalog.config.connections import origin

HIDDEN = "(hidden)"


def server_only(url: str) -> str:
    if url.startswith("/"):
        return f"/{HIDDEN}"
    server = origin(url)
    return url if url.rstrip("/") == server else f"{server}/{HIDDEN}"


def concealed(kind: str, value: dict[str, Any]) -> dict[str, Any]:
    """An object, as `objects.shown` gives it, for someone who is no admin."""
    if kind not in ("tools", "connections"):
        return value
    parts = {it: _hidden(value[it]) for it in ("http", "oauth") if it in value}
    return _hidden(value) | parts


def _hidden(part: dict[str, Any]) -> dict[str, Any]:
    part = dict(part)
    for field in part.keys() & {"url", "token_url", "authorize_url"}:
        part[field] = server_only(part[field])
    if "other_servers" in part:
        part["other_servers"] = [server_only(it) for it in part["other_servers"]]
    # A tool's `parameters` is its schema, and OAuth's are sent.
    for field in part.keys() & {"fixed", "additional_info", *(["parameters"] if "client_id" in part else [])}:
        part[field] = dict.fromkeys(part[field], HIDDEN)
    return part
