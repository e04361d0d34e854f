"""Changes one object of a configuration for a tenant's admin, who is trusted less than the operator."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from deskhand.catalog.config import Config
from deskhand.catalog.config.connections import Connection
from deskhand.catalog.config.fields import STORED
from deskhand.catalog.config.sql import SqlDatabase
from deskhand.catalog.objects import Key, owner_of, revision_of
from deskhand.catalog.secrets import keep_stored, split_secrets
from deskhand.catalog.store import ChangedMeanwhile, revised
from deskhand.catalog.tenant import Edited, Tenant
from deskhand.errors import Conflict, Invalid, NotFound
from deskhand.ids import new_id
from deskhand.runtime import Runtime
from deskhand.values import to_json
from deskhand_gateway import setup
from deskhand_gateway.tools.tool import Json
from deskhand_gateway.workshop import reach
from deskhand_gateway.workshop.ownership import with_objects

# An export must stay small enough to apply.
_LARGEST_CONFIGURATION = 7 * 2**20
_TRIES = 8
_VARIABLE = re.compile(r"\$\{[A-Za-z_]\w*\}")


@dataclass(frozen=True)
class Edit:
    key: Key
    # None deletes the object.
    value: Json | None
    # The one that its author saw. Empty creates the object.
    revision: str
    take_over: bool
    author: str


async def make(runtime: Runtime, tenant: str, edit: Edit) -> None:
    """A change to another object that lands meanwhile is no reason to refuse this one."""
    for _ in range(_TRIES):
        await runtime.catalog.refresh()
        previous = await runtime.catalog.tenant(tenant)
        try:
            edited = _edited(previous, edit)
            reach.check(runtime.settings, previous.config, edited.config)
            await setup.put_in_force(runtime, edited, previous, edit.author)
            return
        except ChangedMeanwhile:
            continue
        except Invalid as error:
            if edit.value is None:
                raise Invalid(f"{edit.key} is still needed. Without it:\n{error}") from None
            raise
    raise Conflict("The configuration keeps changing, so this change was not made. Try again.")


def _edited(previous: Tenant, edit: Edit) -> Tenant:
    key, mark = edit.key, previous.edited.get(str(edit.key))
    exists = _check_claim(previous, edit)
    given = with_objects(previous.config, {key: edit.value})
    if problems := list(_beyond_an_admin(key, given, previous.config)):
        raise Invalid("\n".join(problems))
    config = keep_stored(given, previous.config)
    if edit.value is not None and len(to_json(split_secrets(config)[0])) > _LARGEST_CONFIGURATION:
        raise Invalid(f"The whole configuration may take {_LARGEST_CONFIGURATION >> 20} MiB.")
    marks = previous.edited | {str(key): Edited(change=new_id(), in_file=mark.in_file if mark else exists)}
    if edit.value is None and not marks[str(key)].in_file:
        del marks[str(key)]
    return replace(revised(previous, config), edited=marks)


def _check_claim(tenant: Tenant, edit: Edit) -> bool:
    """Returns whether the object exists."""
    key, current = edit.key, revision_of(tenant, edit.key)
    if not current:
        if edit.revision or edit.value is None:
            raise NotFound(f"There is no {key}. It may have been deleted.")
        return False
    if not edit.revision:
        raise Conflict(f"There is a {key} already. To change or delete it, give the revision that you read.")
    if edit.revision != current:
        raise Conflict(f"{key} was changed since you read it, so nothing was saved. Read it again.")
    if owner_of(tenant, key) == "file" and not edit.take_over:
        raise Conflict(f"A file owns {key}. Change it there and apply that, or take it over (`take_over`).")
    return True


def _beyond_an_admin(key: Key, given: Config, stored: Config) -> Iterator[str]:
    """The server's environment and files are the operator's."""
    if (value := key.within(given)) is None:
        return
    secrets = {path[1:].replace("/", "."): it for path, it in split_secrets(value)[1].items()}
    for field, secret in secrets.items():
        if _VARIABLE.search(secret):
            yield f"{key}.{field}: only a file can name a variable. Give the secret itself."
    if isinstance(value, Connection) and (before := stored.connections.get(key.name)):
        # As another parameter, or at another path, the same server might store it or send it back.
        field, *_ = way = _way_in(value)
        if secrets.get(field) == STORED and way != _way_in(before):
            yield f"{key}.{field}: it would be sent in another way, so give it again."
    if isinstance(value, SqlDatabase):
        earlier = stored.databases.get(key.name)
        if value.ca_file and not (earlier and earlier.ca_file == value.ca_file):
            yield f"{key}.ca_file: it names a file on the server, so only `deskhand apply` can set it."
        weaker = earlier and (earlier.encrypt > value.encrypt or earlier.ca_file != value.ca_file)
        if weaker and value.url.get_secret_value() == STORED:
            yield f"{key}.url: its password would be sent with less protection, so give it again."


def _way_in(connection: Connection) -> tuple[str, ...]:
    """The field of its secret, and what decides how that is sent."""
    if key := connection.api_key:
        return "api_key.value", key.header.lower(), key.query or "", repr(key.prefix)
    return ("oauth.client_secret", connection.oauth.token_url) if connection.oauth else ("",)
