"""Skills in the Agent Skills format, as they are stored: a cluster has no folder to read them from."""

import re
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from deskhand.catalog.config.fields import Many, Section

READ_SKILL = "read_skill"
SKILL_FILE = "SKILL.md"
MOST_FILES = 200
LARGEST_SKILL = 2**20
# So that an export stays small enough to be applied again.
LARGEST_TOTAL = 4 * 2**20


def _skill_name(name: str) -> str:
    if len(name) > 64 or not re.fullmatch(r"[a-z0-9]+(-[a-z0-9]+)*", name):
        raise ValueError("a skill's name has up to 64 lowercase letters, digits and single hyphens")
    return name


def _inside(path: str) -> str:
    if path == SKILL_FILE:
        raise ValueError(f"give the text of {SKILL_FILE} as instructions")
    if not path.isprintable() or "\\" in path or {"", ".", ".."} & {*path.split("/")}:
        raise ValueError("give a path inside the skill, such as references/prices.md")
    return path


def _text(text: str) -> str:
    if "\0" in text:
        raise ValueError("it holds a null character, so it is not text")
    return text.removeprefix("\ufeff").replace("\r\n", "\n")


SkillName = Annotated[str, AfterValidator(_skill_name)]
FilePath = Annotated[str, Field(max_length=255), AfterValidator(_inside)]
Text = Annotated[str, AfterValidator(_text)]


class Skill(Section):
    # What it is for and when to use it. A model always sees this, and reads the rest on demand.
    description: str = Field(pattern=r"\S", max_length=1024)
    # SKILL.md below its front matter.
    instructions: Text = Field(pattern=r"\S")
    files: dict[FilePath, Text] = Field({}, max_length=MOST_FILES)
    # The folder's files that are not text, and so were not stored.
    left_out: Many[FilePath] = Field((), max_length=MOST_FILES)
    license: str = Field("", max_length=1024)

    @property
    def size(self) -> int:
        return sum(len(text.encode()) for text in (self.instructions, *self.files.values()))

    @model_validator(mode="after")
    def _small_enough(self) -> Self:
        if self.size > LARGEST_SKILL:
            raise ValueError(f"a skill holds {LARGEST_SKILL >> 20} MiB of text at most")
        return self


def _no_folder(skill: Any) -> Any:
    if isinstance(skill, str):
        raise ValueError("only a configuration file can name a folder, so give description and instructions")
    return skill


# `deskhand apply` reads the folder that a file names in a skill's place.
SkillOrFolder = Annotated[Skill, BeforeValidator(_no_folder, json_schema_input_type=Skill | str)]


def check_total(skills: dict[str, Skill]) -> dict[str, Skill]:
    if sum(skill.size for skill in skills.values()) > LARGEST_TOTAL:
        raise ValueError(f"together they hold {LARGEST_TOTAL >> 20} MiB of text at most")
    return skills


Skills = Annotated[dict[SkillName, SkillOrFolder], AfterValidator(check_total)]
