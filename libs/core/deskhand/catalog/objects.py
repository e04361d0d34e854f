"""The named things in a configuration, such as one agent or one connection, and how two versions differ."""

from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Literal, NamedTuple, get_args, get_origin

import orjson
from pydantic import BaseModel, TypeAdapter, ValidationError

from deskhand.catalog.config import Config
from deskhand.catalog.secrets import split_secrets
from deskhand.catalog.tenant import Tenant
from deskhand.errors import Invalid, NotFound
from deskhand.values import describe_errors, digest, to_json

Owner = Literal["file", "console"]
Action = Literal["created", "changed", "deleted", "took over", "gave back"]


def _is_object(annotation: Any) -> bool:
    bare = get_args(annotation)[0] if get_origin(annotation) is Annotated else annotation
    return isinstance(bare, type) and issubclass(bare, BaseModel)


# Each section that maps names to objects, with the type of its names and of its objects.
_NAMED: dict[str, tuple[Any, ...]] = {
    section: get_args(field.annotation)
    for section, field in Config.model_fields.items()
    if get_origin(field.annotation) is dict and _is_object(get_args(field.annotation)[1])
}
# Imports have operations of their own. A type decides where the secrets of a file's tools are sent.
KINDS = tuple(section for section in _NAMED if section not in ("imports", "tool_types"))
_MOST_FIELDS = 20


class Key(NamedTuple):
    kind: str
    name: str

    def __str__(self) -> str:
        return f"{self.kind}.{self.name}"

    @classmethod
    def of(cls, text: str) -> "Key":
        return cls(*text.split(".", 1))

    def within(self, config: Config) -> BaseModel | None:
        found: BaseModel | None = getattr(config, self.kind).get(self.name)
        return found


class Change(NamedTuple):
    kind: str
    # Empty for a section that is one whole, such as the policy.
    name: str
    action: Action
    # Never their values, which may be secret.
    fields: list[str]
    author: str


def check_kind(kind: str) -> None:
    if kind not in KINDS:
        raise NotFound(f"There is no kind {kind[:100]!r}. There are: {', '.join(KINDS)}.")


def key_of(kind: str, name: str) -> Key:
    """With the name as it is stored, so that another spelling of an address is the same object."""
    check_kind(kind)
    try:
        return Key(kind, TypeAdapter(_NAMED[kind][0]).validate_python(name.strip()))
    except ValidationError as error:
        raise Invalid(f"name: {describe_errors(error.errors())}") from None


def shown(value: BaseModel) -> dict[str, Any]:
    """As JSON, without defaults, and with a placeholder for each secret."""
    return dict(orjson.loads(to_json(split_secrets(value)[0])))


def owner_of(tenant: Tenant, key: Key) -> Owner:
    return "console" if str(key) in tenant.edited else "file"


def revision_of(tenant: Tenant, key: Key) -> str:
    """Empty if there is no such object. No secret goes into it."""
    value = key.within(tenant.config)
    return "" if value is None else digest([shown(value), tenant.edited.get(str(key))])[:16]


def changes_between(before: Tenant | None, after: Tenant, author: str) -> Iterator[Change]:
    earlier = before.config if before else Config(tenant=after.name)
    for section in Config.model_fields:
        old, new = getattr(earlier, section), getattr(after.config, section)
        if section not in _NAMED:
            if old != new:
                yield Change(section, "", "changed", _fields(old, new), author)
            continue
        for name in {**old, **new}:
            if name not in old or name not in new:
                yield Change(section, name, "created" if name in new else "deleted", [], author)
                continue
            key = Key(section, name)
            if before and (owner := owner_of(after, key)) != owner_of(before, key):
                yield Change(section, name, "took over" if owner == "console" else "gave back", [], author)
            if old[name] != new[name] and (fields := _fields(old[name], new[name])):
                yield Change(section, name, "changed", fields, author)
    for server, was in before.mcp_tools.items() if before else ():
        if server in after.mcp_tools and was.definitions != after.mcp_tools[server].definitions:
            yield Change("mcp_servers", server, "changed", ["accepted definitions"], author)


def _fields(old: object, new: object) -> list[str]:
    if not (isinstance(old, BaseModel) and isinstance(new, BaseModel)):
        return []
    was, now, found = old.model_dump(), new.model_dump(), []
    for field in _differing(was, now):
        inner = isinstance(was[field], dict) and isinstance(now[field], dict)
        found += [f"{field}.{it}" for it in _differing(was[field], now[field])] if inner else [field]
    return found[:_MOST_FIELDS]


def _differing(old: Mapping[str, object], new: Mapping[str, object]) -> list[str]:
    return [name for name in {**old, **new} if old.get(name, ...) != new.get(name, ...)]
