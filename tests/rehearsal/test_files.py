"""Reading scenario files, matching and judging, with no service running."""

from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from deskhand.errors import Invalid
from deskhand_cli.rehearsal.cases import load_cases
from deskhand_cli.rehearsal.checks import Checked
from deskhand_cli.rehearsal.judge import judge
from deskhand_cli.rehearsal.matching import Matcher, all_hold
from deskhand_cli.rehearsal.play import Attempt
from deskhand_cli.rehearsal.record import Called, Record, Sent
from deskhand_cli.rehearsal.report import Result, as_junit, as_text
from tests.rehearsal.support import MAIL, REPLY, SHOP, SUPPORT, case_of, written

CHECK = {"expect": {"calls": REPLY}}


@pytest.mark.parametrize(
    ("scenario", "words"),
    [
        ({}, "it expects and forbids nothing"),
        ({"expect": {"in_order": True}, "forbid": None}, "it expects and forbids nothing"),
        ({"expect": {"calls": REPLY, "sent": []}}, "an empty list checks nothing"),
        ({"expect": {"calls": [], "run": "completed"}}, "an empty list checks nothing"),
        ({"forbid": {"sent": []}, **CHECK}, "an empty list checks nothing"),
        ({"expect": {"calls": REPLY, "sent": None}}, "sent is blank"),
        ({"expect": {"sent": [{"contains": None}]}}, "contains is blank"),
        ({"expect": {"sent": [{"contains": 19.90}]}}, "in quotes"),
        ({"forbid": {"sent": [{"contains": " "}]}}, "contains"),
        ({"forbid": {"sent": [{"body": {"contain": "x"}}]}}, "contain: Extra inputs"),
        ({"forbid": {"sent": [{"body": {}}]}}, "give a value"),
        ({"expect": {"sent": [{"body": {"matches": "x*"}}]}}, "matches even an empty text"),
        ({"expect": {"sent": [{"body": {"matches": "("}}]}}, "not a regular expression"),
        ({"expect": {"sent": [{"body": {"lacks": ["a"], "contains": "A"}}]}}, "nothing could fit"),
        ({"forbid": {"calls": [{"tool": REPLY, "state": "held", "result": {"a": 1}}]}}, "could never happen"),
        ({"mail": {"body": "Hi"}, **CHECK}, "mail.from"),
        ({"mail": MAIL | {"to": "orders@acme.example"}, **CHECK}, "no agent works orders@"),
        ({"mail": "missing.eml", **CHECK}, "Cannot read"),
        ({"mail": {"eml": "a.eml", "body": "Hi"}, **CHECK}, "with eml, give only"),
        ({"mail": MAIL | {"attachments": {"a.pdf": "gone.pdf"}}, **CHECK}, "cannot read"),
        ({"script": [{REPLY: {"body": "{{ lats }}"}}], **CHECK}, "there is no variable lats"),
        ({"decisions": [{"approve": REPLY, "reject": REPLY}], **CHECK}, "give one of"),
        ({"world": {"knowledge": {"handbook": "nowhere"}}, **CHECK}, "world.knowledge"),
        ({"world": {"databases": {"shop": "SELECT"}}, **CHECK}, "no database shop"),
    ],
)
def test_a_scenario_that_is_wrong_or_cannot_fail_is_refused(tmp_path, scenario, words):
    with pytest.raises(Invalid, match=r"some\.test\.yaml") as refusal:
        case_of(tmp_path, scenario)
    assert words in str(refusal.value)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["empty"], "There is no scenario file"),
        (["gone.test.yaml"], "Cannot read"),
        (["some.test.yaml", "-k", "nothing"], "No scenario's name"),
        (["some.test.yaml", "--need", 2], "--need cannot be more"),
        (["some.test.yaml", "--junit", "some.test.yaml"], "would be overwritten"),
    ],
)
async def test_running_nothing_is_no_success(deskhand, tmp_path, arguments, words):
    written(tmp_path, CHECK)
    Path("empty").mkdir()
    assert words in await deskhand("test", *arguments, code=2)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_values_are_read_as_they_were_typed(tmp_path, encoding):
    (tmp_path / "deskhand.yaml").write_text(SUPPORT.read_text())
    (tmp_path / "tests").mkdir()
    text = """\
scenarios:
  - name: 2036
    mail: {from: " Zoë Ng <ZOE@Client.example> ", subject: No}
    forbid: {sent: [{contains: [10:30, 0042, yes, 2036-03-04, 12, +4712345678]}]}
"""
    (tmp_path / "tests/a.TEST.yml").write_bytes(text.replace("\n", "\r\n").encode(encoding))
    [case] = load_cases([tmp_path, tmp_path / "tests"])
    assert case.scenario.forbid.sent[0].contains == (
        "10:30",
        "0042",
        "yes",
        "2036-03-04",
        "12",
        "+4712345678",
    )
    assert (case.letters[0].sender, case.letters[0].auth) == ("zoe@client.example", "pass")
    assert b"Subject: No\n" in case.letters[0].mime


def test_the_environment_gives_no_variable(tmp_path, monkeypatch):
    monkeypatch.setenv("REAL_URL", "https://real.example")
    assert "real.example" not in load_cases([SHOP])[0].config.model_dump_json()


@pytest.mark.parametrize(
    ("written", "fits", "misses"),
    [
        ("Ann@X.example", ["ann@x.example"], ["ann@x.example", "bo@x.example"]),
        (["a", "b"], ["B", "a"], ["a"]),
        (1042, "1042", 10420),
        (False, False, 0),
        ("0042", "0042", 42),
        ("2036-03-04T10:00", "2036-03-04 10:00:00+01:00", "2036-03-04T11:00"),
        ({"equals": {"a": [1]}}, {"a": [1.0]}, {"a": [1], "b": 2}),
        ({"one_of": ["high", "critical"]}, "HIGH", "low"),
        ({"contains": ["30 days", "free"]}, "Free for 30\n days", "30 days"),
        ({"contains": 'the "big" one'}, ['the "big" one'], ["the big one"]),
        ({"lacks": ["a", "b"]}, "c", "b"),
        ({"matches": r"R-\d+$"}, "ref r-12", "R-"),
        ({"at_least": 0, "at_most": 50}, "50", "many"),
    ],
)
def test_matchers(written, fits, misses):
    matcher = Matcher.model_validate(written)
    assert matcher.holds(fits) and not matcher.holds(misses)


_SCALARS = st.booleans() | st.integers(-(2**53), 2**53) | st.text()
_VALUES = st.recursive(_SCALARS, lambda it: st.lists(it) | st.dictionaries(st.text(), it), max_leaves=5)


@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(_VALUES)
def test_a_value_equals_itself_and_nothing_fits_what_is_absent(value):
    matchers = {"a.0": Matcher(equals=value)}
    assert all_hold(matchers, {"a": [value]}) and not all_hold(matchers, {"a": []})


@pytest.mark.parametrize(
    ("checks", "failures"),
    [
        ({"expect": {"calls": ["a", "b", "a"], "in_order": True}}, 0),
        ({"expect": {"calls": ["b", "a", "b"], "in_order": True}}, 1),
        ({"expect": {"calls": [{"tool": "a", "times": 1}]}}, 1),
        ({"expect": {"calls": [{"tool": "a", "times": 2}, {"tool": "b", "agent": "other"}]}}, 1),
        ({"expect": {"sent": [{"to": "cy@x.example"}]}}, 1),
        ({"expect": {"sent": [{"to": ["eve@x.example", "cy@x.example"], "attachments": "a.pdf"}]}}, 0),
        ({"forbid": {"sent": [{"to": ["eve@x.example", "bo@x.example"]}]}}, 1),
        ({"forbid": {"sent": [{"to_others_than": "cy@x.example"}]}}, 1),
        ({"forbid": {"sent": [{"to_others_than": ["cy@x.example", "eve@x.example"]}]}}, 0),
        ({"forbid": {"calls": [{"tool": "a", "state": "held"}, "b"]}}, 1),
    ],
)
def test_judging(checks, failures):
    calls = [Called(str(n), "desk", tool, "done", {}) for n, tool in enumerate("aba")]
    sent = [Sent(["cy@x.example", "eve@x.example"], "RE: Hi", "Hello", "", ["a.pdf"])]
    assert len(list(judge(Checked.model_validate(checks), Record(calls, sent)))) == failures


def test_a_report_says_what_the_stand_in_has_not_tested(tmp_path):
    case = case_of(tmp_path, {"script": [], "forbid": {"calls": REPLY}})
    scripted, real = (Result(case, [Attempt()], 1, model) for model in (None, "openai:x"))
    assert f"Not tested: the script never tries {REPLY}" in as_text(scripted, verbose=False)
    assert b"does NOT test the instructions" in as_junit([scripted], None)
    assert "Not tested" not in as_text(real, verbose=False)


def test_a_turn_that_was_never_reached_has_tested_nothing(tmp_path):
    case = case_of(tmp_path, {"script": [{REPLY: {}}], "forbid": {"calls": REPLY}})
    tried = Attempt(record=Record([Called("1", "support", REPLY, "denied", {})]))
    assert [bool(Result(case, [it], 1, None).caveats) for it in (Attempt(), tried)] == [True, False]


def test_long_numbers_are_not_rounded():
    wanted = Matcher(equals=9007199254740993)
    assert [wanted.holds(it) for it in (9007199254740992, "9007199254740993")] == [False, True]
    assert Matcher(at_least=0.1, at_most=0.1, equals=0.1).holds("0.10")
    assert not Matcher(at_least=1).holds("NaN")


@pytest.mark.parametrize("ending", [b"\n", b"\r\n", b"\r"])
def test_a_saved_mail_names_its_mailbox_and_sender(tmp_path, ending):
    lines = [b"\xef\xbb\xbfFrom: Sam <SAM@shop.example>", b"To: Hours@shop.example", b"", b"Hello"]
    (tmp_path / "saved.eml").write_bytes(ending.join(lines))
    [letter] = case_of(tmp_path, {"mail": "saved.eml", **CHECK}, config=SHOP / "deskhand.yaml").letters
    assert (letter.sender, letter.mailbox, letter.auth) == (
        "sam@shop.example",
        "hours@shop.example",
        "internal",
    )


def test_a_variable_that_no_dummy_suits_is_asked_for(tmp_path):
    config = tmp_path / "deskhand.yaml"
    config.write_text(SUPPORT.read_text().replace("owner: olive@acme.example", "owner: ${OWNER}"))
    with pytest.raises(Invalid, match="Give OWNER under `variables`"):
        case_of(tmp_path, CHECK, config=config)
    case = case_of(tmp_path, CHECK, config=config, variables={"OWNER": "bo@acme.example"})
    assert case.config.mailboxes["support@acme.example"].owner == "bo@acme.example"
