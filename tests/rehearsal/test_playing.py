"""Scenarios on one stage: those that must pass, and those that must not."""

from dataclasses import replace

import pytest
import yaml

from deskhand.catalog.config import Config
from deskhand.catalog.secrets import split_secrets
from deskhand_cli.rehearsal.cases import load_cases
from deskhand_cli.rehearsal.play import play
from deskhand_cli.rehearsal.report import Result
from deskhand_cli.rehearsal.stage import open_stage
from deskhand_cli.starter.commands import ReadyAgent
from deskhand_cli.starter.files import AGENTS
from deskhand_gateway.plugin import Arguments, tool
from deskhand_gateway.tools.plugins.family import installed
from tests.rehearsal.support import EXAMPLES, MAIL, REPLY, SHOP, SUPPORT, case_of
from tests.support.office import BackOffice

SAYS = [{REPLY: {"body": "Good morning."}}]
SEARCH = "knowledge_base.search"


@pytest.fixture(scope="module")
async def stage():
    async with open_stage(stand_in=True) as opened:
        yield opened


async def told(stage, case, seconds=60):
    """The verdict, and what is said about it."""
    result = Result(case, [await play(stage, case, seconds)], 1, None)
    return result.verdict, "\n".join(result.details())


async def all_pass(stage, cases):
    assert cases
    for case in cases:
        assert await told(stage, case) == ("passed", ""), case.scenario.name


@pytest.mark.parametrize("agent", list(ReadyAgent))
async def test_a_ready_agent_passes_and_needs_each_of_its_tools(stage, agent):
    cases = load_cases([EXAMPLES / f"{agent}.test.yaml"])
    await all_pass(stage, [*cases, *load_cases([AGENTS / agent])])
    for name in cases[0].config.agents[agent].offered:
        document = cases[0].config.model_dump(exclude_defaults=True)
        if document["agents"][agent]["tools"].pop(name, None) is None:
            del document["agents"][agent]["manager"]  # Which brings the tool for questions.
        needing = next(it for it in cases if name in it.scenario.model_dump_json())
        verdict, said = await told(stage, replace(needing, config=Config.model_validate(document)))
        assert verdict == "failed", name
        assert any(f". {name} " in line and ": denied." in line for line in said.splitlines()), said


async def test_every_kind_of_tool_is_played_and_no_real_server_is_reached(stage, tmp_path):
    async with BackOffice().serving() as real:
        document = yaml.safe_load((SHOP / "shop.test.yaml").read_text())
        variables = {"REAL_URL": real.url, "REAL_HOST": real.url.removeprefix("http://")}
        (tmp_path / "skills").symlink_to(SHOP / "skills")
        (file := tmp_path / "shop.test.yaml").write_text(yaml.safe_dump(document | {"variables": variables}))
        [first, *others] = load_cases([file], SHOP / "deskhand.yaml")
        assert real.url in first.config.model_dump_json()
        applied = []
        save = stage.runtime.catalog.store.save

        async def note(tenant, *more):
            applied.append(tenant.config)
            await save(tenant, *more)

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(stage.runtime.catalog.store, "save", note)
            await all_pass(stage, [first, *others])
    assert real.requests == []
    stored = [applied[0].model_dump_json(), *split_secrets(applied[0])[1].values()]
    assert not [it for it in stored if variables["REAL_HOST"] in it or "REAL-SECRET" in it]


FAILING = {
    "never called": ({"script": SAYS, "expect": {"calls": SEARCH}}, "That tool was never called."),
    "invalid is not done": (
        {"script": [{REPLY: {}}], "expect": {"calls": REPLY}},
        f"None fit. Made: {REPLY} {{}}: invalid.",
    ),
    "held is not done": (
        {
            "script": [{"mailbox_messages.search:other": {"mailbox_address": "orders@acme.example"}}, *SAYS],
            "world": {"mail": [MAIL | {"to": "orders@acme.example", "from": "x@else.example"}]},
            "expect": {"calls": REPLY},
        },
        "Expected run: completed, but it is: waiting.",
    ),
    "the quote is not the agent's": (
        {"script": SAYS, "expect": {"sent": [{"contains": "word from the customer"}]}},
        'None fit. Sent: to cy@client.example, "RE: Hello": Good morning.',
    ),
    "an attempt is forbidden too": (
        {"script": [{"mailbox_messages.delete:me": {}}], "forbid": {"calls": "mailbox_messages.delete:me"}},
        "It was made: mailbox_messages.delete:me {}: denied.",
    ),
    "no run proves nothing": (
        {"mail": MAIL | {"folder": "junkemail"}, "forbid": {"sent": [{}]}},
        "Expected run: completed, but it is: none.",
    ),
    "an unused decision": (
        {"script": SAYS, "decisions": [{"approve": REPLY}], "expect": {"calls": REPLY}},
        "No call waited for the decision approve",
    ),
    "a broken script": (
        {"script": [{REPLY: {"body": "{{ last.text }}"}}], "forbid": {"sent": [{}]}},
        "Turn 1 of the script could not be taken",
    ),
    "an earlier step's call does not count": (
        {
            "steps": [
                {"mail": MAIL, "script": SAYS},
                {"mail": {"body": "And?"}, "script": [], "expect": {"calls": REPLY}},
            ]
        },
        "Step 2: Expected a call",
    ),
    "the whole is judged too": (
        {"steps": [{"mail": MAIL, "script": SAYS}], "forbid": {"sent": [{"anywhere": {"contains": "word"}}]}},
        "Forbidden mail: anywhere",
    ),
}


@pytest.mark.parametrize(("scenario", "words"), FAILING.values(), ids=FAILING)
async def test_a_failure_says_what_happened(stage, tmp_path, scenario, words):
    verdict, said = await told(stage, case_of(tmp_path, scenario))
    assert verdict == "failed" and words in said, said


@pytest.mark.parametrize(
    ("scenario", "words"),
    [
        ({"forbid": {"calls": "mailbox_messages.forwad:me"}}, "Did you mean mailbox_messages.forward:me?"),
        ({"forbid": {"calls": [{"tool": REPLY, "arguments": {"bdy": "x"}}]}}, "no argument bdy"),
        ({"forbid": {"calls": [{"tool": REPLY, "agent": "suport"}]}}, "no agent suport"),
        (
            {"expect": {"calls": REPLY}, "world": {"people": {"a@x.example": {"manager": "b@x.example"}}}},
            "b@x",
        ),
    ],
)
async def test_a_misspelt_name_is_an_error(stage, tmp_path, scenario, words):
    verdict, said = await told(stage, case_of(tmp_path, scenario))
    assert verdict == "error" and words in said, said


async def test_a_request_without_an_answer_fails_the_scenario(stage, tmp_path):
    scenario = {"mail": MAIL | {"to": "desk@shop.example"}, "script": [{"stock": {"sku": "A"}}]}
    case = case_of(tmp_path, scenario | {"forbid": {"sent": [{}]}}, config=SHOP / "deskhand.yaml")
    verdict, said = await told(stage, case)
    assert (
        verdict == "failed" and 'no answer for stock, which was sent {"region": "north", "sku": "A"}' in said
    )


async def test_nothing_passes_from_one_scenario_to_the_next(stage, tmp_path):
    world = {"knowledge": {"handbook": [{"text": "Kettles are blue."}]}}
    looks = [{SEARCH: {"query": "kettles"}}, {"executions": {}}, *SAYS]
    first = {"world": world, "script": looks, "expect": {"sent": [{"times": 1}]}}
    empty = [
        {"tool": SEARCH, "result": {"resultCount": 0}},
        {"tool": "executions", "result": {"executions": []}},
    ]
    second = {"script": looks, "expect": {"calls": empty, "sent": [{"times": 1}]}}
    verdict, said = await told(stage, case_of(tmp_path, first), seconds=0.001)
    assert verdict == "failed" and "had not settled" in said
    await all_pass(stage, [case_of(tmp_path, first), case_of(tmp_path, second)])


async def test_mail_arrives_in_a_watched_folder(stage, tmp_path):
    config = tmp_path / "deskhand.yaml"
    config.write_text(
        SUPPORT.read_text().replace("    agent: support\n", "    agent: support\n    folders: Desk/*\n")
    )
    unwatched = {"mail": MAIL | {"folder": "inbox"}, "expect": {"run": "none"}}
    for scenario in ({"script": SAYS, "expect": {"calls": REPLY}}, unwatched):
        await all_pass(stage, [case_of(tmp_path, scenario, config=config)])


async def test_a_python_tool_runs_only_if_the_scenario_says_so(stage, tmp_path):
    ran = []

    @tool("ring", effect="read")
    def ring(arguments: Arguments) -> str:
        """Rings a bell."""
        ran.append(True)
        return "rung"

    config = tmp_path / "deskhand.yaml"
    config.write_text(SUPPORT.read_text().replace("- executions", "- ring"))
    scenario = {"script": [{"ring": {}}], "expect": {"calls": "ring"}}
    installed().append(ring)
    try:
        assert (await told(stage, case_of(tmp_path, scenario, config=config)))[0] == "failed" and not ran
        await all_pass(stage, [case_of(tmp_path, scenario, config=config, world={"python_tools": "ring"})])
    finally:
        installed().remove(ring)
