"""Opening an object's form and saving it untouched changes nothing."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from deskhand.catalog.config import Config
from deskhand.catalog.objects import KINDS, Key, shown
from deskhand.catalog.secrets import keep_stored
from deskhand.errors import Invalid
from deskhand_console.configuration.guides import ABOUT, SHEETS, sheet_for
from deskhand_console.configuration.sheets import from_form, to_form
from deskhand_gateway.workshop.ownership import with_objects

OAUTH = {"token_url": "https://a.example/t", "client_id": "a", "client_secret": "s", "pkce": False}
CONFIG = Config.model_validate(
    {
        "tenant": "acme",
        "agents": {
            "a": {
                "instructions": "  Indented.\n\nAnd <b>more</b>.\n",
                "tools": {"plain": {"approval": "required", "inputs": {"n": {"formula": "1 + 1"}}}},
                "smes": "b",
                "skills": "care",
                "tool_sets": "set",
                "budgets": {"turns": 3},
                "mode": "draft",
            },
            "b": {"instructions": "Wait."},
        },
        "mailboxes": {"a@acme.example": {"audience": ["public"], "ai_disclosure": True, "folders": "A/*"}},
        "connections": {
            "key": {
                "url": "https://a.example",
                "api_key": {"value": "k", "prefix": ""},
                "headers": {"A": "b"},
            },
            "oauth": {"url": "https://a.example", "oauth": OAUTH},
            "basic": {"url": "https://a.example", "basic": {"username": "", "password": "p"}},
            "unlocked": {"url": "https://a.example", "basic": {"username": "key", "password": ""}},
        },
        "databases": {"d": {"url": "postgresql://u:p@db.example/d", "encrypt": False}},
        "mcp_servers": {
            "all": {"connection": "key"},
            "none": {"connection": "key", "tools": {}},
            "some": {"connection": "key", "tools": {"find": {"effect": "read", "route": True}, "wipe": {}}},
        },
        "tools": {
            "plain": {
                "description": "Plain.",
                "active": False,
                "input_schema": {"n": {"type": "list[int]", "required": False, "enum": [1]}},
                "http": {"connection": "key", "url": "/a", "fixed": {"a": [1]}},
            },
            "full": {
                "description": "Full.",
                "input_schema": {"properties": {"n": {"type": "integer"}}},
                "http": {"url": "https://a.example", "method": "GET", "headers": {"A": "b"}},
            },
            "rows": {
                "sql": {
                    "database": "d",
                    "description": "Rows.",
                    "query": "SELECT @a",
                    "parameters": {"a": {"type": "varchar(7)", "required": False, "default": "x"}},
                    "max_rows": 7,
                }
            },
            "typed": {"type": "api_post", "secret_key": "k", "additional_info": {"url": "https://a.example"}},
        },
        "tool_sets": {"set": {"tools": {"rows": {"approval": "auto"}, "full": {}}, "approval": "required"}},
        "skills": {"care": {"description": "Care.", "instructions": "# Care\n", "files": {"a.md": "A"}}},
        "prompts": {"p": {"description": "P.", "template": "Hello", "output_schema": {"a": {"type": "str"}}}},
        "client_tools": {"c": {"description": "C.", "effect": "read"}},
        "flows": {"f": {"description": "F.", "steps": [{"name": "a", "tool": "plain"}]}},
        "roles": {"r": {"permissions": "a", "members": "organization"}},
        "knowledge_sources": {"k": {}},
    }
)
KEYS = [Key(kind, name) for kind in KINDS for name in getattr(CONFIG, kind)]


def test_every_kind_has_a_form_and_an_example():
    assert set(ABOUT) == set(KINDS) == {it.kind for it in KEYS}


@pytest.mark.parametrize("key", KEYS, ids=str)
def test_saving_untouched_changes_nothing(key):
    value = shown(key.within(CONFIG))
    sheet = SHEETS[sheet_for(key.kind, value)]
    saved = keep_stored(with_objects(CONFIG, {key: from_form(sheet, to_form(sheet, value))}), CONFIG)
    assert key.within(saved) == key.within(CONFIG)


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.sampled_from(KEYS), st.data())
def test_any_text_gives_a_value_or_a_clear_refusal(key, data):
    value = shown(key.within(CONFIG))
    sheet = SHEETS[sheet_for(key.kind, value)]
    typed = to_form(sheet, value)
    texts = st.text(max_size=8) | st.sampled_from(["[]", '{"http": 1, "sql": [], "oauth": null}', "NaN"])
    typed |= data.draw(st.dictionaries(st.sampled_from(sorted(typed)), texts, max_size=3))
    try:
        with_objects(CONFIG, {key: from_form(sheet, typed)})
    except Invalid as error:
        assert str(error)
