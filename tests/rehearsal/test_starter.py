"""`deskhand init`, and the schemas for editors."""

import json
import re
from pathlib import Path

import jsonschema_rs
import orjson
import pytest
import yaml
from markdown_it import MarkdownIt

from deskhand.catalog.config import Config
from deskhand.errors import Invalid
from deskhand_cli.config_file import exported, parse_config
from deskhand_cli.rehearsal.cases import load_cases
from deskhand_cli.starter.commands import ReadyAgent
from deskhand_cli.starter.files import AGENTS
from deskhand_cli.starter.schemas import schema_of
from tests.rehearsal.support import EXAMPLES, ROOT, SHOP


@pytest.fixture(scope="module")
def faults():
    validators = {it: jsonschema_rs.validator_for(schema_of(it)) for it in ("configuration", "scenarios")}

    def check(kind, text):
        document = orjson.loads(orjson.dumps(yaml.safe_load(text), option=orjson.OPT_NON_STR_KEYS))
        return [it.message[:300] for it in validators[kind].iter_errors(document)]

    return check


async def test_init_writes_a_project_for_the_domain_and_never_overwrites(deskhand):
    assert {it.name for it in AGENTS.iterdir()} == set(ReadyAgent)
    await deskhand("init", "my desk", "--agent", "Triage", "--domain", " @Kettles.Example ")
    [case] = load_cases([Path("my desk")])
    assert (case.config.tenant, list(case.config.mailboxes)) == ("kettles", ["info@kettles.example"])
    for file in (case.file, config := Path("my desk/deskhand.yaml")):
        named = file.parent / re.match(r"# yaml-language-server: \$schema=(.*)", file.read_text())[1]
        assert json.loads(named.read_text()) == json.loads(await deskhand("schema", named.stem))
    config.write_text("mine")
    assert "never overwrites" in await deskhand("init", "my desk", "--agent", "finance", code=1)
    assert config.read_text() == "mine" and not Path("my desk/tests/finance.test.yaml").exists()
    assert "--domain takes" in await deskhand("init", "--domain", "a: b", code=1)


def test_the_schemas_accept_every_file_that_ships(faults):
    for file in (
        *AGENTS.rglob("*.yaml"),
        *EXAMPLES.glob("*.yaml"),
        *SHOP.glob("*.yaml"),
        *ROOT.glob("examples/*.yaml"),
    ):
        kind = "scenarios" if file.name.endswith(".test.yaml") else "configuration"
        assert faults(kind, file.read_text()) == [], file
    assert faults("configuration", yaml.safe_dump(exported(load_cases([SHOP])[0].config))) == []


def test_the_schema_accepts_what_the_docs_show_and_apply_takes(faults):
    checked = 0
    for page in ROOT.glob("docs/*.md"):
        for block in (it for it in MarkdownIt().parse(page.read_text()) if it.info == "yaml"):
            text = block.content if "tenant:" in block.content else f"tenant: acme\n{block.content}"
            try:
                parse_config(text.encode(), variable=lambda *_: "given")
            except Invalid:
                continue  # Only a part of one, or no configuration at all.
            assert faults("configuration", text) == [], page
            checked += 1
    assert checked > 10


@pytest.mark.parametrize(
    ("text", "right", "wrong"),
    [
        ("%s: a", "tenant", "plan"),
        ("{tenant: a, %s: {}}", "agents", "agent"),
        ("{tenant: a, agents: {b: {instructions: c, mode: %s}}}", "draft", "loud"),
        ("{tenant: a, agents: {b: {instructions: c, tools: [{d: {%s: auto}}]}}}", "approval", "aproval"),
        ("{tenant: a, policy: {approval_hours: %s}}", "'${HOURS}'", "soon"),
        ("{tenant: a, tools: {b: {http: {%s: /c}}}}", "url", "description"),
        ("scenarios: [{name: a, mail: {%s: b}}]", "from", "form"),
        ("scenarios: [{name: a, mail: a.eml, expect: {calls: [{tool: b, state: %s}]}}]", "held", "ok"),
        ("scenarios: [{name: a, mail: a.eml, forbid: {sent: [{body: {%s: b}}]}}]", "contains", "contain"),
    ],
)
def test_the_schemas_find_mistakes(faults, text, right, wrong):
    kind = "scenarios" if text.startswith("scenarios") else "configuration"
    assert faults(kind, text % right) == [] and faults(kind, text % wrong)


def test_the_schema_explains_fields():
    assert "The person whom it works for." in json.dumps(schema_of("configuration")["$defs"]["Mailbox"])


def test_every_field_that_names_a_server_is_one_that_a_test_replaces():
    """A new one needs a line in deskhand_cli/rehearsal/redirect.py, and then a place here."""
    replaced = {
        *("Connection.url", "Connection.other_servers", "OAuth.token_url", "OAuth.authorize_url"),
        *("HttpTool.url", "SqlDatabase.url", "TeamsBot.service_url", "LinkedIn.image_sources"),
    }
    never_reached = {"Policy.links", "Files.site_groups"}
    found = {
        f"{model}.{name}"
        for model, schema in Config.model_json_schema()["$defs"].items()
        for name, field in schema.get("properties", {}).items()
        if name.endswith("url") or "^https?://" in json.dumps(field)
    }
    assert found - never_reached == replaced
