"""The transport and the mailbox client, against the sandbox."""

import asyncio
import copy
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st
from kiota_abstractions.method import Method
from kiota_abstractions.request_information import RequestInformation
from msgraph.generated.users.users_request_builder import UsersRequestBuilder

from deskhand.errors import OutcomeUnknown, Unavailable
from deskhand.graph.mailbox import MailboxClient
from deskhand.graph.transport import GraphRefusal, is_segment, url_of
from deskhand_cli.local.tether import free_port
from tests.support.world import CUSTOMER, SALES, SUPPORT, mime, until

IMMUTABLE = 'IdType="ImmutableId"'
MAIL = {"message": {"subject": "Hi", "toRecipients": [{"emailAddress": {"address": CUSTOMER}}]}}


@pytest.fixture
def client(world, tenant):
    return MailboxClient(world.runtime.graph, tenant, SUPPORT)


def read(client):
    return client.session.get(url_of(client.user.messages))


def send(client):
    return client.session.request("POST", url_of(client.user.send_mail), MAIL)


def requests(world, ending):
    return [it for it in world.m365.requests if it.path.endswith(ending)]


def client_of(url, world, tenant):
    """Signs in at the sandbox, and asks another server for the mailbox."""
    graph = copy.copy(world.runtime.graph)
    graph.base_url = f"{url}/v1.0"
    vars(graph).pop("users", None)
    return MailboxClient(graph, tenant, SUPPORT)


async def test_b17_a_call_carries_only_its_own_prefer_values(world, client):
    text = 'outlook.body-content-type="text"'
    await client.session.get(url_of(client.user.messages), prefer=text)
    await read(client)
    assert [it.prefer for it in requests(world, "/messages")] == [f"{IMMUTABLE}, {text}", IMMUTABLE]


async def test_throttling_pauses_only_that_mailbox_for_as_long_as_asked(world, tenant, client):
    world.m365.inject("error", path="/sendMail", status=429, retry_after=600)
    for call in (send, read):
        with pytest.raises(Unavailable) as raised:
            await call(client)
        assert raised.value.retry_after == pytest.approx(600, abs=100)
    assert (world.m365.sent, requests(world, "/messages")) == ([], [])
    assert await read(MailboxClient(world.runtime.graph, tenant, SALES))


async def test_a_shorter_pause_does_not_end_a_longer_one(world, client):
    for seconds in (600, 0):
        world.m365.inject("error", path="/messages", status=429, retry_after=seconds)
    await asyncio.gather(read(client), read(client), return_exceptions=True)
    with pytest.raises(Unavailable, match="throttling"):
        await read(client)


async def test_a_busy_server_s_retry_after_is_passed_on(world, client):
    world.m365.inject("error", path="/messages", status=503, retry_after=42)
    with pytest.raises(Unavailable) as raised:
        await read(client)
    assert raised.value.retry_after == 42


async def test_a_401_gets_one_new_token_and_one_more_try(world, client):
    await read(client)
    before = len(requests(world, "/token"))
    world.m365.inject("error", path="/sendMail", status=401)
    await send(client)
    assert (len(world.m365.sent), len(requests(world, "/token"))) == (1, before + 1)
    refusals = world.m365.inject("error", path="/sendMail", status=401, times=None)
    with pytest.raises(GraphRefusal, match="401"):
        await send(client)
    assert refusals.hits == 2


@pytest.mark.parametrize("fault", ["error_after", "disconnect_after"])
async def test_a_send_of_unknown_outcome_is_not_repeated(world, client, fault):
    await read(client)
    world.m365.inject(fault, path="/sendMail")
    with pytest.raises(OutcomeUnknown):
        await send(client)
    assert len(world.m365.sent) == 1


async def test_nor_is_a_delete(world, client):
    message = world.deliver()
    world.m365.inject("disconnect_after", method="DELETE")
    with pytest.raises(OutcomeUnknown):
        await client.session.request("DELETE", url_of(client.user.messages.by_message_id(message)))
    assert [it.method for it in world.m365.requests].count("DELETE") == 1


async def test_a_send_that_never_left_is_known_to_have_done_nothing(world, tenant, client):
    with pytest.raises(Unavailable, match="not reachable"):
        await send(client_of(f"http://127.0.0.1:{free_port()}", world, tenant))
    world.m365.inject("error", path="/sendMail", status=401)
    world.m365.inject("error", path="/token", status=503, times=None)
    with pytest.raises(Unavailable, match="Entra"):
        await send(client)
    assert world.m365.sent == []


async def test_at_most_four_requests_reach_a_mailbox_at_once(world, client):
    stall = world.m365.inject("stall", path="/messages", times=None)
    reads = asyncio.gather(*(read(client) for _ in range(20)))
    await until(lambda: stall.hits >= 4)
    await asyncio.sleep(0.1)
    assert stall.hits == 4
    world.m365.clear_faults()
    await reads
    assert [it.status for it in requests(world, "/messages")] == [200] * 20


async def test_no_token_follows_a_link_that_leaves_graph(world, client):
    before = len(world.m365.requests)
    for path in ("/beta/users", "/v1.0x/users"):
        with pytest.raises(GraphRefusal):
            await client.session.get(world.settings.graph_url + path)
    assert len(world.m365.requests) == before


@pytest.mark.parametrize("odd", ["a+b==", "a?$select=id", "a#b", "a b", "%2F", "é'\"", "{x}"])
async def test_an_id_with_odd_characters_stays_one_path_segment(world, client, odd):
    assert await client.message(odd) is None
    assert world.m365.requests[-1].path == f"/v1.0/users/{SUPPORT}/messages/{odd}"


@pytest.mark.parametrize("steps", ["", ".", "..", f"../../{SALES}/messages/x", "..\\x", "x/$value", "a\r\nb"])
async def test_an_id_cannot_name_another_resource(world, client, steps):
    before = len(world.m365.requests)
    assert await client.message(steps) is None
    with pytest.raises(GraphRefusal, match="malformed"):
        url_of(client.user.messages.by_message_id(steps).create_reply)
    assert len(world.m365.requests) == before


async def test_a_mailbox_with_an_apostrophe_is_read(world, tenant):
    world.org.add_user(address := "o'brien+x@acme.example")
    message = world.m365.deliver(mime(to=address, files={"a.txt": "A"}), address, "pass")
    mail = await MailboxClient(world.runtime.graph, tenant, address).message(message)
    assert (mail.id, mail.sender, mail.to, mail.text) == (message, CUSTOMER, (address,), "Hello")
    assert (mail.attachments, mail.proof) == (("a.txt",), "dmarc")


async def test_a_missing_mailbox_is_not_a_missing_message(world, tenant):
    with pytest.raises(GraphRefusal, match="404"):
        await MailboxClient(world.runtime.graph, tenant, "nobody@acme.example").message(world.deliver())


async def test_a_long_conversation_comes_oldest_first_without_drafts(world, client):
    first = await client.message(world.deliver(Message_ID="<first@x.example>"))
    replies = [
        world.m365.deliver(
            mime(subject="Re: A question", In_Reply_To="<first@x.example>"),
            SUPPORT,
            "pass",
            received_at=datetime.now(UTC) - timedelta(minutes=minutes),
        )
        for minutes in range(1, 103)
    ]
    await client.session.request(
        "POST", url_of(client.user.messages.by_message_id(first.id).create_reply), {}
    )
    assert [it["id"] for it in await client.conversation(first.thread, "id")] == [*replies[::-1], first.id]
    assert await client.conversation("x' or subject eq 'A question", "id") == []


async def test_folders_are_listed_as_a_tree(world, client):
    world.org.mailbox(SUPPORT).add_folder("Inbox/A/B")
    folders = {folder.path: folder for folder in await client.folders()}
    above = {await client.well_known_folder("inbox"), folders["Inbox", "A"].id}
    assert folders["Inbox", "A", "B"].lineage == above | {folders["Inbox", "A", "B"].id}


async def test_half_an_emoji_in_an_answer_does_not_make_it_unreadable(world, tenant, answering):
    url = await answering(rb'{"subject": "cut \ud83d", "body": "whole \ud83d\ude00"}')
    assert await read(client_of(url, world, tenant)) == {"subject": "cut ?", "body": "whole \U0001f600"}


async def test_a_proxy_s_page_is_no_answer(world, tenant, answering):
    client = client_of(await answering(b"<html>\xff"), world, tenant)
    with pytest.raises(Unavailable):
        await read(client)
    with pytest.raises(OutcomeUnknown):
        await send(client)


@given(st.text().filter(is_segment), st.text(), st.integers(1, 999))
def test_a_url_is_the_one_that_the_sdk_would_make(name, condition, top):
    users = UsersRequestBuilder(object(), {"baseurl": "https://graph.example/v1.0"})
    resource = users.by_user_id(name).mail_folders.by_mail_folder_id("{0}~1~%41").messages
    request = RequestInformation(Method.GET, resource.url_template, resource.path_parameters)
    request.query_parameters = {"%24filter": condition, "%24top": top}
    assert url_of(resource, top=top, filter=condition) == request.url
