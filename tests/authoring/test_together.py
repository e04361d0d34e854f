"""The manual's examples, and these tools together with flows, topics and fixed inputs."""

import re
from pathlib import Path

import yaml

from deskhand_cli.config_file import read_config
from deskhand_sandbox.model import Call
from tests.authoring.test_client_tools import answer, retell
from tests.authoring.test_many_tools import FROM_COLE, shop, use
from tests.authoring.test_prompts import brain

DOCS = Path(__file__).parents[2] / "docs"


def blocks(page, kind="yaml"):
    return re.findall(rf"```{kind}\n(.*?)```", (DOCS / page).read_text("utf-8"), re.DOTALL)


def test_the_example_of_skills_and_sets_reads(tmp_path):
    (folder := tmp_path / "skills/refunds").mkdir(parents=True)
    (folder / "SKILL.md").write_text(blocks("skills.md", "markdown")[0])
    (file := tmp_path / "desk.yaml").write_text(f"tenant: acme\n{blocks('skills.md')[0]}")
    assert read_config(file).agents["support"].offered == {
        "knowledge_base.search",
        "mailbox_messages.reply:me",
        "twilio.FetchBalance",
        "read_skill",
    }


async def test_the_examples_of_a_client_tool_and_a_prompt_work_as_steps_of_a_flow(studio):
    examples = {
        name: it for block in blocks("own-tools.md")[-2:] for name, it in yaml.safe_load(block).items()
    }
    steps = [
        {"name": "place", "tool": "locate"},
        {
            "name": "claim",
            "tool": "check_claim",
            "arguments": {"complaint": "Kettle, {{ steps.place.city }}"},
        },
    ]
    await studio.configure(
        {"tools": "judge"},
        flows={
            "judge": {"description": "Judge.", "steps": steps, "result": {"ok": "{{ steps.claim.covered }}"}}
        },
        **examples,
    )
    verdict = [Call("give_result", {"covered": True, "reason": "Two years."})]
    model = studio.office.model.brain = brain(verdict, Call("judge", {}), retell)
    task = {"text": "Judge it.", "client_tools": ["locate"], "wait_seconds": 60}
    run = await studio.admin.json("POST", "runs", task)
    assert '"ok":true' in (await answer(studio.admin, run, result={"city": "Oslo"}))["answer"]
    assert "Kettle, Oslo" in model.asked[0].mails[0]
    assert "two years" in model.asked[0].mails[0]


async def test_the_finder_shows_neither_a_fixed_input_nor_a_tool_of_topics(studio):
    sections, back = shop(studio.office.back, 150), studio.office.back
    sections["tool_sets"]["all"]["tools"] = {
        "shop.FetchInvoice": {"inputs": {"number": {"value": "1"}}},
        "shop.UpdateInvoice": {"only_in_topics": True},
    }
    await studio.configure({"tool_sets": "all"}, **sections)
    calls = [use("shop_FetchInvoice"), use("shop_UpdateInvoice", number="2")]
    run = await studio.office.handle(Call("find_tools", {"query": "fetch invoice"}), calls, **FROM_COLE)
    found, _, refused = await studio.results(run)
    assert (found["tools"][0]["name"], found["tools"][0]["parameters"]["properties"]) == (
        "shop_FetchInvoice",
        {},
    )
    assert "UpdateInvoice" not in str(found)
    assert refused["error"]
    assert [it["url"] for it in back.requests] == ["/invoice?number=1"]
