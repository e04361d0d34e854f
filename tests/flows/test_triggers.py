"""Which topic a mail is about."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from deskhand.catalog.config.topics import Topic
from deskhand.flow.authority import Requester, Trust
from deskhand.mail.message import Mail
from deskhand.patterns import first_match
from deskhand.phrases import slips_in, words_of
from deskhand_orchestrator.triggers import Heard, topic_for

CY = "cy@client.example"


def heard(text="Hello", trust=Trust.OUTSIDER, sender=CY, **fields):
    ids = {"id": "1", "thread": "1", "internet_message_id": "1", "sent_at": 0, "received_at": 0}
    return Heard(
        text, Requester(address=sender, trust=trust), Mail(sender=sender, text=text, **ids, **fields)
    )


def chosen(message, **topics):
    return topic_for({name: Topic(flow="f", **it) for name, it in topics.items()}, message, {})


@pytest.mark.parametrize(
    ("phrase", "typed"),
    [
        ("what's the weather", "Hi!! WHATS   the\r\nweather?"),
        ("what's the weather", "\ufeffWhat\u2019s **the** wea\u00adther"),
        ("what's the weather", "what\u00b4s the waether like"),
        ("today's forecast", "todays forcast pls"),
        ("cancel order", "Cancel orders 1 and 2"),
        ("Rückgabe", "RUCKGABE bitte"),
        ("Straße", "strasse"),
        ("e-mail address", "my E mail address"),
        ("refund", "\uff32\uff45\uff46\uff55\uff4e\uff44"),
        ("退款", "我想要退款。"),
        ("वापसी", "मुझे वापसी चाहिए"),
        (404, "error 404."),
    ],
)
def test_a_phrase_is_found_as_people_type_it(phrase, typed):
    assert chosen(heard(typed), it={"phrases": [phrase]}) == "it"


@pytest.mark.parametrize(
    ("phrase", "typed"),
    [
        ("rain", "the train is late"),
        ("cancel", "cancer"),
        ("my order", "my border"),
        ("get help", "get held"),
        ("plan 12345", "plan 12346"),
        ("cancel order", "cancle odrer"),
        ("cancel order", "order, cancel"),
        ("वापसी", "वापस"),
    ],
)
def test_other_words_do_not_pass_for_it(phrase, typed):
    assert chosen(heard(typed), it={"phrases": phrase}) is None


@given(st.text(max_size=30), st.text(max_size=30), st.text(max_size=30))
def test_a_phrase_is_found_wherever_it_stands(before, phrase, after):
    if words := words_of(phrase):
        assert slips_in(words_of(f"{before} {phrase} {after}"), words) == 0


def test_only_new_words_trigger():
    topic = {"phrases": "refund"}
    assert chosen(heard(subject="Refund"), it=topic) == "it"
    assert chosen(heard(subject="[EXT] AW: Refund", quoted="> a refund"), it=topic) is None


@pytest.mark.parametrize(
    ("conditions", "matching", "other"),
    [
        ({"sender": " @Client.Example"}, {}, {"sender": "cy@notclient.example"}),
        ({"sender": f"Cy <{CY}>"}, {}, {"trust": Trust.UNVERIFIED}),
        ({"sender": CY, "trust": "unverified"}, {"trust": Trust.UNVERIFIED}, {}),
        ({"trust": ["Owner", "outsider"]}, {}, {"trust": Trust.COLLEAGUE}),
        ({"to": "Help@acme.example"}, {"cc": ["help@acme.example"]}, {}),
        ({"subject": "invoice"}, {"subject": "RE: Invoice 3"}, {"text": "invoice"}),
        ({"attachments": ["pdf", "scan*"]}, {"attachments": ["A.PDF"]}, {"attachments": ["a.pdf.exe"]}),
        ({"attachments": True}, {"attachments": ["a"]}, {}),
        ({"attachments": False}, {}, {"attachments": ["a"]}),
        ({"when": "not mail.automatic"}, {}, {"automatic": "an automatic reply"}),
        ({"find": {"sum": r"(\d+) eur"}, "when": "found.sum | int > 9"}, {"text": "10 EUR"}, {}),
        ({"phrases": "hello", "sender": CY}, {}, {"text": "Bye"}),
    ],
)
def test_every_condition_must_hold(conditions, matching, other):
    assert (chosen(heard(**matching), it=conditions), chosen(heard(**other), it=conditions)) == ("it", None)


def test_a_chat_matches_no_condition_of_mail():
    chat = Heard("Hello", Requester(address=CY, trust=Trust.COLLEAGUE))
    assert chosen(chat, a={"channel": "mail"}, b={"subject": "hello"}, c={"attachments": True}) is None
    assert chosen(chat, it={"channel": "chat"}) == "it"


def test_the_closest_topic_wins():
    message = heard("Please cancel my order")
    topics = {"a": {"fallback": True, "priority": 9}}
    closer = [
        {"sender": CY},
        {"phrases": "order"},
        {"phrases": "order", "sender": CY},
        {"phrases": "my order"},
    ]
    for name, topic in zip("bcdef", [*closer, {"channel": "mail", "priority": 1}], strict=True):
        topics[name] = topic
        assert chosen(message, **topics) == name


def test_no_text_makes_a_pattern_run_away():
    assert first_match(r"(a+)+$", "a" * 10_000 + "!") is None
