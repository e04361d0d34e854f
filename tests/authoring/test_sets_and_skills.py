"""Tool sets, and skills from their folder to the model."""

from pathlib import Path

import pytest
import yaml

from deskhand.catalog.config import Config
from deskhand.errors import Invalid
from deskhand_cli.config_file import exported, parse_config, read_config, to_yaml
from deskhand_sandbox.model import Call
from tests.support.office import DRAFT, REPLY, state

REPLYING, DRAFTING = "mailbox_messages.reply:me", "mailbox_messages.create_draft:me"
SKILL = (
    "---\nname: refunds\ndescription: >\n  When a customer\n  wants money back.\n---\n\nBe kind.\nBe quick.\n"
)


def with_sets(sets, **agent):
    agents = {"a": {"instructions": "Work.", "tool_sets": list(sets), **agent}}
    return Config.model_validate({"tenant": "t", "tool_sets": sets, "agents": agents})


def modes(config):
    return {name: it.approval for name, it in config.agents["a"].assigned.items()}


def test_a_set_gives_its_modes_and_an_own_assignment_wins():
    sets = {"s": {"approval": "required", "tools": ["x", {"y": {"approval": "auto"}}, "z"]}}
    assert modes(with_sets(sets, tools="z")) == {"x": "required", "y": "auto", "z": None}


def test_sets_that_disagree_are_refused_until_the_agent_decides():
    sets = {"s": {"tools": ["x", "y"]}, "u": {"tools": {"x": {"approval": "auto"}, "y": None}}}
    with pytest.raises(ValueError, match="disagree about x"):
        with_sets(sets)
    assert modes(with_sets(sets, tools="x")) == {"x": None, "y": None}


def test_an_export_gives_back_what_was_written():
    config = with_sets({"s": {"tools": "scheduled_actions.create"}}, tools="y")
    document = exported(config)
    assert document["agents"]["a"] == {"instructions": "Work.", "tools": {"y": {}}, "tool_sets": ["s"]}
    assert parse_config(to_yaml(document).encode()) == config
    assert config.agents["a"].offered == {"y", "scheduled_actions.create", "scheduled_actions.list"}


@pytest.mark.parametrize(
    ("agent", "sections", "words"),
    [
        ({"tool_sets": "nope"}, {}, "there is no tool set 'nope'"),
        ({"skills": "nope"}, {}, "there is no skill 'nope'"),
        ({"core_tools": "pdf"}, {}, "core_tools: the agent has no tool pdf"),
        ({}, {"tool_sets": {"s": {"tools": "complet"}}}, "tool_sets.s.tools: there is no tool complet. Did"),
        ({}, {"tool_sets": {"s": {"imports": "shop"}}}, "tool_sets.s.imports: there is no import shop"),
        ({}, {"skills": {"s": "/etc"}}, "only a configuration file can name a folder"),
        (
            {"tool_sets": "s"},
            {"tool_sets": {"s": {"tools": "parameterized_search"}}, "plan": []},
            "cannot be",
        ),
    ],
)
async def test_a_wrong_reference_is_refused(studio, agent, sections, words):
    with pytest.raises((Invalid, ValueError), match=words):
        await studio.configure(agent, **sections)


async def test_the_gateway_judges_by_a_set(studio):
    sets = {"writing": {"approval": "required", "tools": [REPLYING, DRAFTING]}}
    await studio.configure({"tools": [DRAFTING], "tool_sets": "writing"}, tool_sets=sets)
    run = await studio.office.handle(Call(DRAFT, {"body": "A draft."}), Call(REPLY, {"body": "Hello."}))
    assert sorted(await studio.offered(run)) == ["complete", DRAFT, REPLY]
    assert [state(it) for it in await studio.office.calls(run)] == ["DONE", "WAITING_CONFIRMATION"]
    listed = (await studio.admin.json("GET", "tools?agent=support"))["items"]
    assert REPLYING in {it["name"] for it in listed}


def saved(folder, files, path="refunds"):
    for name, content in files.items():
        file = folder / "refunds" / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content.encode() if isinstance(content, str) else content)
    (folder / "desk.yaml").write_text(yaml.safe_dump({"tenant": "t", "skills": {"refunds": path}}))
    return folder / "desk.yaml"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("path", ["refunds", " ./refunds/ ", "refunds\\SKILL.md"])
def test_a_folder_reads_the_same_however_it_was_saved(tmp_path, encoding, path):
    texts = {"SKILL.md": SKILL, "references/fees.md": "Zoë pays\n${HOME}\n"}
    files = {name: text.replace("\n", "\r\n").encode(encoding) for name, text in texts.items()}
    config = read_config(saved(tmp_path, files | {"logo.png": b"\x89PNG\0", ".env": "KEY=1"}, path))
    assert config.skills["refunds"].model_dump(exclude_defaults=True) == {
        "description": "When a customer wants money back.",
        "instructions": "Be kind.\nBe quick.",
        "files": {"references/fees.md": "Zoë pays\n${HOME}\n"},
        "left_out": ("logo.png",),
    }
    assert parse_config(to_yaml(exported(config)).encode()) == config


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({}, "skills.refunds: cannot read"),
        ({"README.md": "Hi"}, "has no SKILL.md"),
        ({"SKILL.md": "Be kind."}, "must begin with front matter"),
        ({"SKILL.md": "---\nname: refunds\n---\nHi"}, "needs a description"),
        ({"SKILL.md": "---\ndescription: a: b: c\n---\nHi"}, "quote a value that has a colon"),
        ({"SKILL.md": f"---\ndescription: {'x' * 1025}\n---\nHi"}, "skills.refunds.description"),
        ({"SKILL.md": "---\ndescription: Hi\n---\n"}, "skills.refunds.instructions"),
        ({"SKILL.md": b"---\ndescription: caf\xe9\n---\nHi"}, "not text in UTF-8"),
        ({"SKILL.md": SKILL, "big.md": "x" * 2**20}, "1 MiB"),
        ({"SKILL.md": SKILL, "huge.md": "x" * 5 * 2**20}, "1 MiB"),
        ({"SKILL.md": SKILL} | {f"{it}.md": "x" for it in range(201)}, "200 supporting files"),
    ],
    ids=lambda it: it if isinstance(it, str) else "",
)
def test_a_faulty_folder_is_refused(tmp_path, files, words):
    with pytest.raises(Invalid, match=words):
        read_config(saved(tmp_path, files))


@pytest.mark.parametrize(
    ("target", "words"),
    [
        ("../desk.yaml", "link that leaves"),
        ("..", "link that leaves"),
        (".env", "link that leaves"),
        (".", "deep"),
    ],
)
def test_a_link_cannot_bring_in_other_files(tmp_path, target, words):
    file = saved(tmp_path, {"SKILL.md": SKILL, ".env": "KEY=1"})
    (tmp_path / "refunds" / "0-link").symlink_to(target)
    with pytest.raises(Invalid, match=words):
        read_config(file)


@pytest.mark.parametrize("path", ["../x.md", "/x.md", "a//b", "a\\b", "SKILL.md"])
def test_a_stored_path_stays_inside(path):
    skill = {"description": "D", "instructions": "I", "files": {path: "x"}}
    with pytest.raises(ValueError, match=r"inside the skill|as instructions"):
        Config.model_validate({"tenant": "t", "skills": {"s": skill}})


def test_the_example_skill_is_valid(tmp_path):
    example = Path(__file__).parents[2] / "examples/skills/working-a-mailbox"
    assert read_config(saved(tmp_path, {}, str(example))).skills["refunds"].description.startswith("Use when")


async def test_a_model_sees_descriptions_and_reads_the_rest_on_demand(studio):
    link, fees = "https://acme.example/refund-form", "0123456789" * 4000
    skills = {
        "refunds": {
            "description": "Money\nback.",
            "instructions": f"Send {link}",
            "files": {"a/fees.md": fees},
        },
        "other": {"description": "Another agent's.", "instructions": "OTHER"},
    }
    await studio.configure({"skills": "refunds"}, skills=skills)
    reads = [
        {"name": " Refunds"},
        {"name": "refunds", "file": ".\\a\\Fees.md"},
        {"name": "refunds", "file": "a/fees.md", "offset": 30_000},
        {"name": "refunds", "file": "../other/SKILL.md"},
        {"name": "other"},
        {},
    ]
    run = await studio.office.handle([Call("read_skill", it) for it in reads], Call(REPLY, {"body": link}))
    instructions = (await studio.brief(run))["instructions"]
    assert instructions.endswith("\nrefunds: Money back.")
    assert link not in instructions
    main, first, rest, outside, other, listed, _ = await studio.results(run)
    assert (main["text"], main["files"]) == (f"Send {link}", ["a/fees.md"])
    assert (first["text"] + rest["text"], first["next_offset"], "next_offset" in rest) == (
        fees,
        30_000,
        False,
    )
    assert "no such file" in outside["error"]
    assert "no such skill" in other["error"]
    assert list(listed["skills"]) == ["refunds"]
    [sent] = studio.office.sent
    assert link in sent["body"]
