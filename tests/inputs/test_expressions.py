import html
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from deskhand.errors import Invalid
from deskhand.expressions import Formula, Shape, Template, as_markdown, check_variables, fill, paths_in
from deskhand.values import Value
from deskhand_gateway.tools.mailbox.html import render

DATA = {
    "order": {"total": 10.5, "items": [{"name": "b", "n": 2}, {"name": "a", "n": 1}], "note": None},
    "now": "2027-01-04T10:00:00+01:00",
    "text": "{{ 7 * 7 }}",
    "many": list(range(2000)),
}


class Holder(Value):
    formula: Formula | None = None
    template: Template | None = None
    shape: Shape = None


@pytest.mark.parametrize(
    ("source", "value"),
    [
        ("order.total * 2", 21),
        (" {{ order.items | length }} ", 2),
        ("order.items | map(attribute='name') | sort | join(', ')", "a, b"),
        ("order.items | selectattr('n', 'gt', 1) | first", {"name": "b", "n": 2}),
        ("order.gone.deeper | default('none')", "none"),
        ("order.gone is defined", False),
        ("now | shift(days=30) | date", "2027-02-03"),
        ("2.675 | fixed", "2.68"),
        ("'#' ~ order.note ~ true", "#true"),
        ("text", "{{ 7 * 7 }}"),
        ("text is matching('^[{]+ 7')", True),
        ("text[3:4] | int", 7),
        (True, True),
    ],
)
def test_a_formula_gives_a_value(source, value):
    assert Holder(formula=source).formula.evaluate(DATA) == value


def test_templates_and_shapes_are_filled_once_and_stored_as_written():
    written = {
        "formula": "1 + 1",
        "template": "{% for it in order.items %}{{ loop.index }}:{{ it.name }} {% endfor %}{{ text }}",
        "shape": {"n": "{{ order['total'] }}", "list": ["a {{ text }}", 3], "{{ text }}": None},
    }
    held = Holder.model_validate(written)
    assert held.template.render(DATA) == "1:b 2:a {{ 7 * 7 }}"
    assert fill(held.shape, DATA) == {"n": 10.5, "list": ["a {{ 7 * 7 }}", 3], "{{ text }}": None}
    assert held.template.paths == {("order", "items"), ("text",)}
    assert paths_in(held.shape) == {("order", "total"), ("text",)}
    assert held.model_dump(mode="json") == written
    assert Holder.model_validate_json(held.model_dump_json()) == held
    assert Holder.model_json_schema()["properties"]["formula"]["anyOf"][0]["type"] == "string"
    with pytest.raises(ValueError, match=r"no variable text\. There are: order"):
        check_variables(held.template.paths, ["order"])


@pytest.mark.parametrize(
    ("source", "fault"),
    [
        ("{{ a", "line 1"),
        ("{{ a.upper() }}", "use a filter"),
        ("{% if a %}{{ a | center(9) }}{% endif %}", "no filter center"),
        ("{% include 'x' %}", "not include"),
        ("{{ 9 ** 9 }}", "not pow"),
        ("{{ " + "(" * 500 + "1" + ")" * 500 + " }}", "too deeply"),
    ],
)
def test_what_is_not_in_the_language_is_refused_on_loading(source, fault):
    with pytest.raises(ValidationError, match=fault):
        Holder(template=source)


@pytest.mark.parametrize(
    ("source", "fault"),
    [
        ("{{ order.gone.deeper }}", "gone is missing"),
        ("{{ nobody }}", "nobody is missing"),
        ("{{ order[text] }}", "a value is missing"),
        ("{{ text.__class__ }}", "is missing"),
        ("{{ text | int }}", "wrong kind"),
        ("{{ text * 999999999999 }}", "two numbers"),
        ("{{ 1 / 0 }}", "by zero"),
        ("{% for a in many %}{% for b in many %}{% endfor %}{% endfor %}", "more than"),
        ("{{ many | join(many | join) }}", "more than"),
    ],
)
def test_a_fault_is_named_and_quotes_no_data(source, fault):
    with pytest.raises(Invalid, match=fault) as raised:
        Template.checked(source).render(DATA)
    assert "7 * 7" not in str(raised.value)


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.text('ab1 \n\t*_`[]()<>&#;!|~-+=.)\\"', max_size=12))
def test_a_value_stays_text_in_a_mail(value):
    for source in ("{{ v }}", "x **{{ 'b' }}** {{ v }} y", "<div>{{ v }}</div>"):
        shown, plain = (
            render(Template(source).render({"v": it}, as_markdown), set()).html for it in (value, "VALUE")
        )
        assert set(re.findall(r"<\w+", shown)) <= {*re.findall(r"<\w+", plain), "<br"}
        words = [re.sub(r"\s|\[\.\]|\.|\[\\\]|\\", "", it) for it in (value, _text(shown), _text(plain))]
        assert words[1] == words[2].replace("VALUE", words[0])


def _text(markup):
    return html.unescape(re.sub("<[^>]*>", "", markup))
