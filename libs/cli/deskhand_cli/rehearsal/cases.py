"""Finds scenario files, and reads all that they name before anything starts."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from deskhand.catalog.config import Config
from deskhand.catalog.config.fields import STORED
from deskhand.errors import Invalid
from deskhand.formats import read
from deskhand_cli.config_file import Loader, Place, parsing, read_config, reading
from deskhand_cli.knowledge.files import files_in
from deskhand_cli.knowledge.uploads import Report
from deskhand_cli.rehearsal.letters import Letter, letters
from deskhand_cli.rehearsal.scenario import Scenario, ScenarioFile
from deskhand_cli.rehearsal.world import Article, World

CONFIG_FILE = "deskhand.yaml"
_ENDINGS = (".test.yaml", ".test.yml")
_ODD_SCALAR = re.compile(r"yes|no|on|off|[-+]?(0[0-9_]+|[0-9_]+(:[0-9.]+)+)|\+[0-9]+", re.IGNORECASE)


class _AsTyped(Loader):
    def resolve(self, kind: Any, value: Any, implicit: Any) -> Any:
        """YAML 1.1 reads 10:30 as 630, 0042 as 34 and No as false, and a check would look for those."""
        odd = isinstance(value, str) and _ODD_SCALAR.fullmatch(value)
        return self.DEFAULT_SCALAR_TAG if odd else super().resolve(kind, value, implicit)


@dataclass(frozen=True)
class Case:
    file: Path
    scenario: Scenario
    config: Config
    world: World
    # By source, each with its text.
    documents: dict[str, list[Article]]
    earlier: list[Letter]
    # One for each step.
    letters: list[Letter]


def load_cases(paths: Sequence[Path], config: Path | None = None) -> list[Case]:
    files = {file.resolve(): file for path in paths for file in _scenario_files(path)}
    return [case for file in files.values() for case in _cases_in(file, config)]


def _scenario_files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    found: list[Path] = []
    for parent, folders, names in os.walk(path):
        folders[:] = [name for name in folders if not name.startswith(".")]
        found += (Path(parent, it) for it in names if it.lower().endswith(_ENDINGS) and it[0] != ".")
    if not found:
        raise Invalid(f"There is no scenario file in {path}. Their names end in {_ENDINGS[0]}.")
    return sorted(found)


def _cases_in(file: Path, chosen: Path | None) -> Iterator[Case]:
    with reading(file) as content:
        with parsing(content, _AsTyped) as document:
            written = ScenarioFile.model_validate(document)
        path = chosen or (file.parent / written.config if written.config else _nearest_config(file))
        config = _configuration(path, written.variables)
        for scenario in written.scenarios:
            world = written.world.plus(scenario.world)
            try:
                _check_names(world, config)
                yield Case(
                    file,
                    scenario,
                    config,
                    world,
                    {name: list(_documents(it, file.parent)) for name, it in world.knowledge.items()},
                    [letters([mail], config, file.parent, watched=False)[0] for mail in world.mail],
                    letters([step.mail for step in scenario.all_steps], config, file.parent),
                )
            except Invalid as error:
                raise Invalid(f"{scenario.name}: {error}") from None


def _nearest_config(file: Path) -> Path:
    for folder in file.resolve().parents:
        if (found := folder / CONFIG_FILE).exists():
            return found
    raise Invalid(f"there is no {CONFIG_FILE} beside or above it. Name one with `config` or --config")


def _configuration(path: Path, given: Mapping[str, str]) -> Config:
    dummies: dict[str, str] = {}

    def variable(name: str, place: Place, leads: bool) -> str:
        if name in given:
            return given[name]
        dummies[".".join(place)] = name
        return _dummy(place) if leads and place else "unset"

    try:
        return read_config(path, variable)
    except Invalid as error:
        wanted = ", ".join(name for place, name in dummies.items() if f"{place}:" in str(error))
        raise Invalid(f"{error}. Give {wanted} under `variables`." if wanted else str(error)) from None


def _dummy(place: Place) -> str:
    """One that suits its field. Most variables are secrets or servers, which a test replaces anyway."""
    if place[-1] == "certificate":
        return STORED
    if place[0] == "databases" and place[-1] == "url":
        return "postgresql://unset:unset@unset.invalid/unset"
    return "https://unset.invalid" if place[-1].endswith(("url", "servers")) else "unset"


def _check_names(world: World, config: Config) -> None:
    if unknown := world.databases.keys() - config.databases.keys():
        raise Invalid(f"world.databases: the configuration has no database {min(unknown)}")
    if world.quickbooks and not config.connectors.quickbooks:
        raise Invalid("world.quickbooks: the configuration has no connectors.quickbooks")


def _documents(articles: Sequence[Article], folder: Path) -> Iterator[Article]:
    for article in articles:
        if not article.path:
            yield article
            continue
        report = Report()
        files = list(files_in(folder / article.path, report))
        if report.failed or not files:
            raise Invalid(f"world.knowledge: there is no document to read in {folder / article.path}")
        for file in files:
            try:
                title, text = read(file, None)
            except Invalid as error:
                raise Invalid(f"world.knowledge: {file}: {error}") from None
            yield article.model_copy(update={"title": article.title or title, "text": text})
