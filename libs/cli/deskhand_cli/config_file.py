"""A tenant's configuration as YAML."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import orjson
import yaml
from pydantic import ValidationError

from deskhand.aliases import Aliases
from deskhand.catalog.config import Config
from deskhand.catalog.secrets import split_secrets
from deskhand.errors import Invalid
from deskhand.flow.audience import parse_address
from deskhand.values import describe_errors, to_json
from deskhand_cli.skill_folder import read_skill

_VARIABLE = re.compile(r"\$\$\{|\$\{([A-Za-z_]\w*)\}")
_LARGEST_FILE = 8 * 2**20

# The keys that lead to a value.
Place = tuple[str, ...]
# Gives the value of ${NAME}, from its name, its place and whether it begins the text there.
Variable = Callable[[str, Place, bool], str]


class Loader(yaml.composer.Composer, yaml.CSafeLoader):
    """libyaml parses, for speed. Its own composer would overflow the stack on a deeply nested file."""

    def __init__(self, content: bytes) -> None:
        yaml.CSafeLoader.__init__(self, content)
        yaml.composer.Composer.__init__(self)
        self._aliases = Aliases()

    def get_event(self) -> Any:
        return self._aliases.count(super().get_event())

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        """PyYAML would keep the last of two equal keys, and drop a rule without a word."""
        node, seen = super().compose_mapping_node(anchor), set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise Invalid(f"line {key.start_mark.line + 1}: {key.value} is given twice")
                seen.add(key.value)
        return node


class _Dumper(yaml.CSafeDumper):
    def represent_scalar(self, tag: str, value: str, style: str | None = None) -> yaml.ScalarNode:
        return super().represent_scalar(tag, value, "|" if "\n" in value and value.isascii() else style)


def _from_environment(name: str, place: Place, leads: bool) -> str:
    if not (value := os.environ.get(name, "").strip()):
        raise Invalid(f"the variable {name} is not set")
    return value


def read_config(path: Path, variable: Variable = _from_environment) -> Config:
    with reading(path) as content:
        return parse_config(content, path.parent, variable)


@contextmanager
def reading(path: Path) -> Iterator[bytes]:
    """Names the file in what goes wrong."""
    try:
        with path.open("rb") as file:
            yield file.read(_LARGEST_FILE + 1)
    except OSError as error:
        raise Invalid(f"Cannot read {path}: {error.strerror}.") from None
    except Invalid as error:
        raise Invalid(f"{path}: {error}") from None


@contextmanager
def parsing(content: bytes, loader: type[Loader] = Loader) -> Iterator[Any]:
    """Yields the document, and words the faults of its YAML and of its validation."""
    if len(content) > _LARGEST_FILE:
        raise Invalid(f"the file is larger than {_LARGEST_FILE >> 20} MiB")
    try:
        yield yaml.load(content, loader)
    except ValidationError as error:
        raise Invalid(describe_errors(error.errors())) from None
    except yaml.MarkedYAMLError as error:
        # Without the words that it quotes, which may be a secret.
        problem = re.sub(r" '\S{3,}'$", "", error.problem or "not YAML")
        raise Invalid(f"line {error.problem_mark.line + 1 if error.problem_mark else 1}: {problem}") from None
    except yaml.YAMLError:
        raise Invalid("the file is not text in UTF-8 or UTF-16") from None
    except RecursionError:
        raise Invalid("it is nested too deeply, or an anchor holds itself") from None
    except ValueError:
        raise Invalid("a value looks like a date or a number but is none: put it in quotes") from None


def parse_config(
    content: bytes, folder: Path | None = None, variable: Variable = _from_environment
) -> Config:
    """The paths of skills start from `folder`."""

    def expand(text: str, place: Place) -> str:
        return _VARIABLE.sub(
            lambda found: variable(found[1], place, not found.start()) if found[1] else "${", text
        )

    with parsing(content) as written:
        document = each_text(written, expand)
        config = Config.model_validate(_with_skills(document, folder) if folder else document)
    addresses = [parse_address(address) for address in document.get("mailboxes") or ()]
    if len(addresses) > len(config.mailboxes):
        raise Invalid(f"mailboxes: {max(addresses, key=addresses.count)} is given twice")
    return config


def _with_skills(document: Any, folder: Path) -> Any:
    """After variables are expanded, so that a skill's files cannot draw a secret from the environment."""
    if not (isinstance(document, dict) and isinstance(skills := document.get("skills"), dict)):
        return document
    read = {}
    for name, skill in skills.items():
        try:
            read[name] = (
                read_skill(folder / skill.strip().replace("\\", "/")) if isinstance(skill, str) else skill
            )
        except Invalid as error:
            raise Invalid(f"skills.{name}: {error}") from None
    return document | {"skills": read}


def exported(config: Config) -> dict[str, Any]:
    """Without its secrets, and such that `parse_config` reads the same again."""
    document = orjson.loads(to_json(split_secrets(config)[0]))
    return dict(each_text(document, lambda text, _: text.replace("${", "$${")))


def to_yaml(document: dict[str, Any]) -> str:
    return yaml.dump(document, Dumper=_Dumper, sort_keys=False, width=110)


def each_text(value: Any, change: Callable[[str, Place], str], place: Place = ()) -> Any:
    """Values only, and after parsing, so that a secret's quotes and colons are never read as YAML."""
    if isinstance(value, dict):
        return {key: each_text(item, change, (*place, str(key))) for key, item in value.items()}
    if isinstance(value, list):
        return [each_text(item, change, place) for item in value]
    return change(value, place) if isinstance(value, str) else value
