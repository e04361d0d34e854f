import posixpath

from pydantic import Field

from deskhand.catalog.config.skills import READ_SKILL, SKILL_FILE, Skill
from deskhand.errors import NotFound
from deskhand.flow.labels import Label
from deskhand.flow.links import links_in
from deskhand_gateway.tools.tool import Arguments, Json, Plan, Reader, Result, Use

_PAGE = 30_000


class SkillArguments(Arguments):
    name: str = Field("", max_length=100, description="Leave it out to list your skills.")
    file: str = Field("", max_length=300, description="A supporting file. Leave it out for the instructions.")
    offset: int = Field(0, ge=0, description="To read on, the next_offset of the last result.")


class ReadSkill(Reader[SkillArguments]):
    name = READ_SKILL
    description = "Read the instructions of one of your skills, or one of its supporting files."
    arguments = SkillArguments

    async def run(self, use: Use, arguments: SkillArguments, plan: Plan) -> Result:
        config = use.tenant.config
        # Only an administrator's test of the tool has no agent.
        own = agent.skills if (agent := config.agents.get(use.agent)) else tuple(config.skills)
        if not (name := arguments.name.strip().lower().replace("_", "-")):
            return Result({"skills": {it: config.skills[it].description for it in own}})
        if name not in own:
            raise NotFound(f"You have no such skill. You have: {', '.join(own) or 'none'}.")
        skill = config.skills[name]
        file, text = _file(skill, arguments.file)
        end = arguments.offset + _PAGE
        value: Json = {"skill": name, "file": file, "text": text[arguments.offset : end]}
        if end < len(text):
            value["next_offset"] = end
        if file == SKILL_FILE and skill.files and not arguments.offset:
            value["files"] = list(skill.files)
        # It is configuration: it narrows nothing, and its links may be sent.
        return Result(value, Label.of(links=links_in(text)))


def _file(skill: Skill, written: str) -> tuple[str, str]:
    path = posixpath.normpath(written.strip().replace("\\", "/") or SKILL_FILE)
    texts = {SKILL_FILE: skill.instructions, **skill.files}
    if found := path if path in texts else next((it for it in texts if it.lower() == path.lower()), None):
        return found, texts[found]
    if path in skill.left_out:
        raise NotFound(f"{path} is not text, so it cannot be read.")
    raise NotFound(f"The skill has no such file. It has: {', '.join(texts)}.")
