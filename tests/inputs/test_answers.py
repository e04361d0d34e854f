from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from deskhand.catalog.config.inputs import Ask
from deskhand.errors import Invalid
from deskhand.values import to_json
from deskhand_gateway.inputs.answers import Wanted, answers_in
from deskhand_gateway.tools.cards.card import Card, filled_card

TODAY, KNOWN = "2027-01-04", "https://acme.example/a_b?c=1&d=2"
UNFIT = object()
seeded = settings(max_examples=150, derandomize=True, deadline=None)


def wanted(schema=None, name="it", **ask):
    return Wanted.for_parameter(name, Ask(**ask), schema or {})


@pytest.mark.parametrize(
    ("asked", "mail", "value"),
    [
        (wanted({"type": "integer"}), "Hello,\n\nI need 12 of them.\n\nTel. 555", 12),
        (wanted({"type": "integer"}), "3 or 4", UNFIT),
        (wanted(type="integer", max=5), "6", UNFIT),
        (wanted(type="number"), "\ufeff**It:** 12,50", 12.5),
        (wanted(type="number"), "1,250.50", 1250.5),
        (wanted(type="number"), "1,250", UNFIT),
        (wanted(type="number"), "about .5", UNFIT),
        (wanted(type="boolean"), "Yes!", True),
        (wanted(type="boolean"), "Not yes", UNFIT),
        (wanted(type="date", valid="value > today"), "On 2027-02-01, please", "2027-02-01"),
        (wanted(type="date", valid="value > today"), "2026-02-01", UNFIT),
        (wanted({"type": "array"}, type="email"), "Use <Cy@Client.example>.", ["cy@client.example"]),
        (wanted({"enum": ["red", "green"]}), "GREEN.", "green"),
        (wanted({"type": "integer"}, choices=[1, 2]), "2", 2),
        (wanted(), "Dear team,\n1 High St\nLeeds\n\nThanks", "1 High St\nLeeds"),
        (wanted(), "Hello Kitty kettle", "Hello Kitty kettle"),
    ],
)
def test_an_answer_is_read_as_people_write_it_or_not_at_all(asked, mail, value):
    given = answers_in(mail, [asked], TODAY)["it"]
    if value is UNFIT:
        with pytest.raises(Invalid):
            asked.read(given, TODAY)
    else:
        assert asked.read(given, TODAY) == value


def test_several_values_need_their_names():
    asked = [wanted(name="a", display_name="Size"), wanted(name="b")]
    assert answers_in("- size : L\nThanks", asked, TODAY) == {"a": "L"}


@seeded
@given(st.text(max_size=30), st.sampled_from(["text", "integer", "number", "boolean", "date", "email"]))
def test_any_mail_gives_a_value_or_a_clear_fault(mail, kind):
    asked = wanted(type=kind)
    with suppress(Invalid):
        assert to_json(asked.read(answers_in(mail, [asked], TODAY).get("it"), TODAY))


@seeded
@given(st.text("ab1 \n*_`[]()<>&#;!~-+=.\\{", max_size=12))
def test_a_value_stays_text_in_a_card(value):
    written = {"body": [{"type": "TextBlock", "text": "{{ v }}"}]}
    [block] = Card(filled_card(written, {"v": value}), set()).document["body"]
    tokens = MarkdownIt().parse(block["text"])
    kinds = {it.type for token in tokens for it in (token, *(token.children or ()))}
    assert kinds <= {"paragraph_open", "paragraph_close", "inline", "text", "softbreak"}


@pytest.mark.parametrize(
    "text",
    [
        "[a](https://evil.example/x)",
        "[a](https&#58;//evil&#46;example/x)",
        "![a](https://evil.example/x)",
        "[a]\n\n[a]: https://evil.example/x",
        "see evil.example/x",
        "<img src=https://evil.example/x>",
    ],
)
def test_a_card_fetches_nothing_and_links_only_to_what_is_known(text):
    evil = "https://evil.example/x"
    written = {
        "backgroundImage": evil,
        "body": [
            {"type": "TextBlock", "text": text, "selectAction": {"type": "Action.OpenUrl", "url": evil}},
            {"type": "RichTextBlock", "inlines": [evil]},
            {"type": "TextBlock", "text": f"[ours]({KNOWN})"},
        ],
        "actions": [{"type": "Action.OpenUrl", "title": "Open", "url": it} for it in (evil, KNOWN)],
    }
    card = Card(written, {KNOWN}).document
    shown = MarkdownIt().render(card["body"][0]["text"])
    assert "evil.example" not in to_json(card).decode() + shown and "<a " not in shown and "<img" not in shown
    assert [it["url"] for it in card["actions"]] == [KNOWN] and KNOWN in card["body"][2]["text"]
