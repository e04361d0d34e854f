"""A file owns what it applies, and the console what it has made or taken over. Neither undoes the other."""

from typing import Any, Literal

from pydantic import ValidationError

from deskhand.catalog.config import Config
from deskhand.catalog.config.fields import STORED
from deskhand.catalog.objects import Key
from deskhand.catalog.secrets import split_secrets
from deskhand.catalog.tenant import Edited, Tenant
from deskhand.errors import Conflict, Invalid
from deskhand.values import describe_errors

# What to do where a file differs from an object that the console owns.
ConsoleEdits = Literal["refuse", "keep", "overwrite"]


def beside_console(file: Config, stored: Tenant, edits: ConsoleEdits) -> tuple[Config, dict[str, Edited]]:
    """The file with the console's objects added, and those that the console still owns then."""
    disputed, kept = [], {}
    for text, mark in stored.edited.items():
        key = Key.of(text)
        theirs, ours = key.within(file), key.within(stored.config)
        if theirs is None:
            if ours is not None:
                kept[text] = mark.model_copy(update={"in_file": False})
        elif edits != "overwrite" and not (ours and _says_the_same(theirs, ours)):
            disputed.append(f"{key} was {'changed' if ours else 'deleted'} in the console.")
            kept[text] = mark.model_copy(update={"in_file": True})
    if disputed and edits == "refuse":
        advice = (
            "The file says otherwise, so nothing was applied. Copy the change from `deskhand export` into "
            "the file, or add `--console-edits keep` or `--console-edits overwrite`."
        )
        raise Conflict("\n".join([*disputed, advice]))
    if not kept:
        return file, kept
    try:
        return with_objects(file, {key: key.within(stored.config) for key in map(Key.of, kept)}), kept
    except Invalid as error:
        raise Invalid(f"The file does not fit what was made in the console. {error}") from None


def overruled(tenant: Tenant) -> list[str]:
    """After a file was applied: the objects in it that were not taken from it."""
    kept = (key for key, mark in tenant.edited.items() if mark.in_file)
    return [f"{key} stays as the console left it, and not as the file has it." for key in kept]


def with_objects(config: Config, objects: dict[Key, Any]) -> Config:
    """Each is a model, or JSON for one, or None to remove it. All is validated anew."""
    sections = {section: getattr(config, section) for section in Config.model_fields}
    for (kind, name), value in objects.items():
        sections[kind] = {key: it for key, it in (sections[kind] | {name: value}).items() if it is not None}
    try:
        return Config.model_validate(sections)
    except ValidationError as error:
        raise Invalid(describe_errors(error.errors())) from None


def _says_the_same(theirs: Any, ours: Any) -> bool:
    """An export's placeholder stands for whichever secret is stored."""
    (given, secrets), (stored, stored_secrets) = split_secrets(theirs), split_secrets(ours)
    return given == stored and all(it in (STORED, stored_secrets[path]) for path, it in secrets.items())
