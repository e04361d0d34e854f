"""Configuration as YAML reads it, and templates in the tools that take Markdown."""

import pytest

from deskhand.errors import Invalid
from deskhand_cli.config_file import parse_config
from deskhand_gateway.tools.cards.card import Card
from deskhand_gateway.tools.kit import open_kit
from deskhand_gateway.tools.mailbox import html
from deskhand_gateway.tools.toolbox import Toolbox
from tests.support.world import TENANT

RENDERED = [
    *((f"mailbox_messages.{it}:me", "body") for it in ("reply", "reply_all", "forward", "send")),
    *((f"mailbox_drafts.{it}:me", "body") for it in ("create", "update", "forward", "reply_all")),
    *((f"calendar_events.{it}", "description") for it in ("create", "update")),
    *((f"calendar_events.{it}", "comment") for it in ("cancel", "respond")),
    *(("mailbox_settings.set_automatic_replies:me", f"{it}_message") for it in ("internal", "external")),
]


def test_a_date_without_quotes_is_its_text():
    config = parse_config(b"""
        tenant: acme
        variables: {closed: [2027-12-24]}
        tools: {order: {inputs: {since: 2027-01-31}}}
        agents: {support: {instructions: Help., variables: {until: 2027-06-30}}}
    """)
    assert config.variables | config.agents["support"].variables == {
        "closed": ["2027-12-24"],
        "until": "2027-06-30",
    }
    assert config.tools["order"].inputs["since"].value == "2027-01-31"


@pytest.mark.parametrize(
    "section",
    [
        "tools: {order: {inputs: {gift: {ask: {choices: [yes, no]}}}}}",
        "agents: {support: {classic: true, topics: {agreed: {flow: book, phrases: [yes]}}}}",
    ],
)
def test_a_bare_yes_is_explained(section):
    with pytest.raises(Invalid, match="put it in quotes"):
        parse_config(f"tenant: acme\n{section}".encode())


def test_a_card_cannot_have_patterns_compiled_without_end():
    inputs = [{"type": "Input.Text", "id": f"i{n}", "regex": f"a{{{n}}}"} for n in range(26)]
    with pytest.raises(Invalid, match="25 inputs at most"):
        Card({"body": inputs}, frozenset())


async def test_a_value_stays_text_in_every_input_that_is_rendered(counter):
    runtime, variables = counter.office.world.runtime, {"it": "**a**\n# <i>b</i>"}
    async with open_kit(runtime) as kit:
        tools = {it.name: it for it in Toolbox(kit).of(await runtime.catalog.tenant(TENANT)).values()}
    for tool, name in RENDERED:
        filled = tools[tool].filled(name, "{{ it }}", variables)
        assert html.render(filled, frozenset()).html.strip() == "<p>**a**<br># &lt;i&gt;b&lt;/i&gt;</p>", tool
    page = html.render_markdown(tools["pdf_documents"].filled("markdown", "{{ it }}", variables), frozenset())
    assert page.html.strip() == "<p>**a**\n# &lt;i&gt;b&lt;/i&gt;</p>"
