"""Admin consent through the sandbox's own consent page, with the console alone keeping the state."""

import httpx
import pytest

from deskhand.graph.consent import CALLBACK_PATH
from tests.console.desk import Client, assert_problem

CLIENT_ID = "acme.example-mail_search"


class Consent:
    def __init__(self, world, url, http, admin):
        self.world, self.callback, self.http, self.admin = world, url + CALLBACK_PATH, http, admin

    async def listed(self, client=None):
        items = (await (client or self.admin).json("GET", "authorizations"))["items"]
        return next(item for item in items if item["application"] == "mail_search")

    async def state(self):
        return (await self.listed())["state"]

    async def link(self):
        return (await self.listed())["authorize_url"]

    async def decide(self, link, decision="accept"):
        return await self.http.post(link, data={"decision": decision}, follow_redirects=True)

    async def claim(self, **query):
        """A callback that no consent stands behind."""
        query = {"admin_consent": "True", "tenant": self.world.org.id, **query}
        return await self.http.get(self.callback, params=query)

    async def revoke(self):
        revoked = await self.admin.json("POST", "authorizations/mail_search/revoke")
        assert revoked["state"] == "revoked"


@pytest.fixture
async def consent(world):
    world.org.revoke(CLIENT_ID)
    await world.apply()
    async with world.running() as idle:
        addresses = {"gateway_address": idle.grpc_address, "knowledge_address": idle.grpc_address}
        async with (
            world.running("console", **addresses) as hosted,
            httpx.AsyncClient(base_url=f"{hosted.url}/api/v1", trust_env=False) as http,
        ):
            yield Consent(world, hosted.url, http, Client(http, await world.token("admin")))


def state_of(link):
    return httpx.URL(link).params["state"]


async def test_consent_authorizes_and_a_mere_claim_does_not(consent):
    reader = Client(consent.http, await consent.world.token("read"))
    assert (await consent.listed(reader))["authorize_url"] == ""
    link = await consent.link()
    assert (await consent.claim(state=state_of(link))).status_code == 403
    assert (await consent.decide(link, "decline")).status_code == 403
    assert await consent.state() == "missing"
    assert "is authorized" in (await consent.decide(link)).text
    assert await consent.state() == "authorized"


async def test_the_callback_is_a_page_with_a_way_back(consent):
    for answer in (await consent.claim(state="<b>"), await consent.decide(await consent.link())):
        assert 'href="/console/microsoft"' in answer.text
        assert "<b>" not in answer.text
        assert "default-src 'none'" in answer.headers["content-security-policy"]


async def test_only_a_link_made_after_a_revocation_ends_it(consent):
    earlier = await consent.link()
    await consent.decide(earlier)
    await consent.revoke()
    assert "revoked after this link" in (await consent.decide(earlier)).text
    assert (await consent.claim()).status_code == 200
    assert (await consent.claim(state="<b>forged é")).status_code == 403
    assert (await consent.decide(await consent.link(), "decline")).status_code == 403
    assert await consent.state() == "revoked"

    later = await consent.link()
    await consent.decide(later)
    assert await consent.state() == "authorized"
    await consent.revoke()
    await consent.decide(later)
    assert await consent.state() == "revoked"


async def test_a_failed_consent_leaves_a_revocation_standing(consent):
    await consent.revoke()
    assert (await consent.claim(state=state_of(await consent.link()))).status_code == 403
    assert await consent.state() == "revoked"


async def test_without_a_state_it_only_asks_microsoft_and_not_every_time(consent):
    world = consent.world
    world.org.consent(CLIENT_ID)
    world.m365.requests.clear()
    answers = [await consent.claim() for _ in range(20)] + [await consent.claim(tenant="nobody")]
    assert len({(answer.status_code, answer.text) for answer in answers}) == 1
    assert await consent.state() == "authorized"
    assert len(world.m365.requests) < 20


async def test_an_outage_at_microsoft_changes_nothing(consent):
    link = await consent.link()
    consent.world.m365.inject("error", path="/token$", times=None)
    assert (await consent.decide(link)).status_code == 503
    assert await consent.state() == "missing"


async def test_revoking_needs_a_registration(consent):
    await consent.world.apply({"tenant": "bare"})
    admin = Client(consent.http, await consent.world.token("admin", tenant="bare"))
    assert_problem(await admin("POST", "authorizations/mail/revoke"), 409, "no registration")
