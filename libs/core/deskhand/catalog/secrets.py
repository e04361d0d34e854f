"""Secrets are taken out of a configuration before it is stored or shown, and put back when it is loaded."""

from typing import Any

from pydantic import BaseModel, SecretStr

from deskhand.catalog.config import Config
from deskhand.catalog.config.connections import origin
from deskhand.catalog.config.fields import STORED
from deskhand.errors import Invalid
from deskhand.values import digest


def split_secrets(config: BaseModel) -> tuple[dict[str, Any], dict[str, str]]:
    """A configuration, or a part, with a placeholder for each secret, and the secrets by their path."""
    found: dict[str, str] = {}

    def walk(value: Any, path: str) -> Any:
        if isinstance(value, SecretStr):
            found[path] = value.get_secret_value()
            return STORED
        if isinstance(value, dict):
            return {key: walk(item, f"{path}/{key}") for key, item in value.items()}
        return value

    return walk(config.model_dump(exclude_defaults=True), ""), found


def with_secrets(document: dict[str, Any], secrets: dict[str, str]) -> Config:
    def walk(value: Any, path: str) -> Any:
        if isinstance(value, dict):
            return {key: walk(item, f"{path}/{key}") for key, item in value.items()}
        return secrets.get(path, value)

    return Config.model_validate(walk(document, ""))


def keep_stored(config: Config, previous: Config | None) -> Config:
    """Lets an export be applied again: its placeholders stand for the secrets already stored."""
    document, given = split_secrets(config)
    stored = split_secrets(previous)[1] if previous else {}
    # Otherwise anyone who may change a tool's address could have its stored headers sent to them.
    before = _servers(previous) if previous else {}
    moved = tuple(
        path for path, servers in _servers(config).items() if not servers <= before.get(path, set())
    )
    for path, secret in given.items():
        if secret == STORED:
            if path not in stored or path.startswith(moved):
                raise Invalid(f"{path[1:].replace('/', '.')}: no secret is stored here, so give its value.")
            given[path] = stored[path]
    return with_secrets(document, given)


def _servers(config: Config) -> dict[str, set[str]]:
    """Where the secrets under each path are sent."""
    requests = {f"/tools/{name}/": it.http for name, it in config.tools.items() if it.http}
    for source, imported in config.imports.items():
        requests |= {f"/imports/{source}/tools/{name}/": it for name, it in imported.tools.items()}
    found = {path: {origin(it.url)} for path, it in requests.items() if it.headers}
    for name, tool in config.tools.items():
        if tool.type:
            # Any of these can decide the host.
            template = config.tool_types.get(tool.type)
            address = template and (template.http.get("url"), template.additional_info_schema)
            found[f"/tools/{name}/"] = {digest([address, tool.additional_info])}
    for name, connection in config.connections.items():
        signs_in_at = [origin(connection.oauth.token_url)] if connection.oauth else []
        found[f"/connections/{name}/"] = {*connection.servers, *signs_in_at}
    return found
