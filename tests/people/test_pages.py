import asyncio
import html
import re

import pytest

from deskhand_sandbox.model import Call
from tests.support.office import GUEST, REPLY, state
from tests.support.world import BOSS, COLLEAGUE, CUSTOMER, OWNER, SALES, TENANT, add_company

FORM = {
    "properties": {
        "amount": {"type": "number", "maximum": 100},
        "way": {"enum": ["card", "voucher"]},
        "urgent": {"type": "boolean"},
        "note": {"type": "string"},
    },
    "required": ["amount"],
}


async def test_the_link_in_the_mail_leads_through_sign_in_to_an_approval(desk):
    call = await desk.held(Call(REPLY, {"body": "Hello **Cy**", "cc": COLLEAGUE}))
    [notice], [card] = desk.sent, desk.m365.chats
    for shown in (notice["body"], str(card)):
        assert all(it in shown for it in (CUSTOMER, COLLEAGUE, "Hello Cy", "always needs a person"))
    [link] = re.findall(r'href="([^"]+)"', notice["body"])
    assert card["attachments"][0]["content"]["actions"][0]["url"] == link

    browser = await desk.browser()
    page = await browser.through_entra(OWNER, link)
    assert page.url.path == f"/console/inbox/{call}"
    assert "Hello <strong>Cy</strong>" in page.text
    assert "default-src 'none'" in page.headers["content-security-policy"]
    assert "://" not in page.text
    await browser.get(f"/inbox/{call}?action=approve")
    assert desk.mail_to(CUSTOMER) == []

    answers = await asyncio.gather(browser.post(call, "approve"), browser.post(call, "approve"))
    assert sorted(it.status_code for it in answers) == [200, 409]
    await desk.ended(call)
    assert len(desk.mail_to(CUSTOMER)) == 1
    assert call not in (await browser.get("/inbox")).text


async def test_an_edit_is_sent_and_a_bad_one_keeps_what_was_typed(desk):
    call, browser = await desk.held(), await desk.browser(OWNER)
    refused = await browser.post(call, "edit", {"body": "Dear Cy", "cc": "not an address"})
    assert (refused.status_code, "Dear Cy" in refused.text) == (422, True)
    await browser.post(call, "edit", {"body": "Dear Cy,\r\nyes", "cc": f" {COLLEAGUE} \r\n"})
    [reply] = desk.mail_to(CUSTOMER)
    assert ("Dear Cy" in reply["body"], reply["cc"]) == (True, [COLLEAGUE])


async def test_a_rejection_tells_the_agent_why(desk):
    call = await desk.held()
    page = await (await desk.browser(OWNER)).post(call, "reject", comment="Too curt")
    assert f"{OWNER} rejected it" in page.text
    assert (await desk.ended(call))["state"] == "completed"
    assert "Too curt" in (await desk.boss.GetCall(id=call)).error


async def test_a_form_is_validated_and_submitted(desk):
    await desk.add_tool("credit", desk.back.tool("credit", "order", form=FORM, route=True))
    call, browser = await desk.waiting(Call("credit", {"order": "7"})), await desk.browser(OWNER)
    assert desk.told() == [(OWNER, "Details")]
    for amount, saying in (
        ("lots", "give a number"),
        ("101", "maximum"),
        ("1,000", "a number"),
        ("", "required"),
    ):
        page = await browser.post(call, "submit", {"amount": amount})
        assert (page.status_code, saying in page.text) == (422, True)
    await browser.post(call, "submit", {"amount": " 12,50", "way": "card", "urgent": "No", "note": ""})
    assert [it["body"] for it in desk.back.requests] == [
        {"order": "7", "amount": 12.5, "way": "card", "urgent": False}
    ]


async def test_a_forged_or_outdated_form_does_nothing(desk):
    call, browser = await desk.held(), await desk.browser(OWNER)
    for fields, status in (
        ({"csrf": ""}, 403),
        ({"csrf": "é"}, 403),
        ({"plan_hash": "0"}, 409),
        ({"plan_hash": ""}, 409),
    ):
        assert (await browser.post(call, "approve", **fields)).status_code == status
    browser.http.headers["Sec-Fetch-Site"] = "cross-site"
    assert (await browser.post(call, "approve")).status_code == 403
    assert "Sign in" in (await (await desk.browser()).post(call, "approve")).text
    assert (await browser.http.get(f"{desk.hosted.url}/api/v1/requests")).status_code == 401
    assert state(await desk.boss.GetCall(id=call)) == "WAITING_CONFIRMATION"


async def test_a_strangers_markup_and_a_models_links_stay_text(desk):
    trap = '<script>x</script><img src="https://evil.example/a"> [b](https://evil.example/secret)'
    await desk.add_tool("refund", desk.back.tool("refund", "order"))
    call = await desk.waiting(Call("refund", {"order": trap}), subject=trap, body=trap)
    page = (await (await desk.browser(OWNER)).get(f"/inbox/{call}")).text
    assert html.escape("<script>x") in page
    for shown in (page, desk.sent[0]["body"]):
        assert "<script" not in shown.replace('<script src="/console/static/live.js"', "")
        assert '<img src="http' not in shown
    assert "evil.example" not in desk.sent[0]["body"] + str(desk.m365.chats)


async def test_roles_follow_the_configuration_and_the_directory(desk):
    desk.agent["approvers"] = []
    desk.config["agents"]["other"] = {"instructions": "Sell.", "approvers": COLLEAGUE}
    desk.people["admins"] = SALES
    call = await desk.held()
    assert desk.told() == [(BOSS, "Approval")]
    lead, elsewhere, admin = [await desk.browser(it) for it in (BOSS, COLLEAGUE, SALES)]
    assert "Approve" in (await lead.get(f"/inbox/{call}")).text
    assert (await elsewhere.post(call, "approve")).status_code == 404
    assert "This waits for" in (await admin.get(f"/inbox/{call}")).text
    assert (await admin.post(call, "approve", plan_hash="0")).status_code == 403
    await desk.configure(people=desk.people | {"approvers": []})
    assert (await lead.post(call, "approve")).status_code == 404


async def test_another_tenants_approver_sees_nothing(desk):
    call = await desk.held()
    org, microsoft = add_company(desk.m365, "rival.example", ["ray@rival.example"])
    org.add_application("rival", "secret", ())
    people = {"approvers": "ray@rival.example", "sign_in": {"client_id": "rival", "client_secret": "secret"}}
    rival = {"tenant": "rival", "microsoft": microsoft, "agents": {"support": {"instructions": "Hi"}}}
    await desk.world.apply(rival | {"people": people})
    try:
        browser = await desk.browser()
        assert TENANT not in (await browser.get("/inbox")).text
        assert (await browser.through_entra("ray@rival.example", "/inbox?tenant=Rival")).status_code == 200
        assert (await browser.post(call, "approve")).status_code == 404
    finally:
        await desk.world.apply(rival)


@pytest.mark.parametrize("claims", [{"aud": "x"}, {"iss": "https://x.example"}, {"nonce": "x"}, {"exp": 1}])
async def test_a_wrong_id_token_signs_nobody_in(desk, claims):
    desk.m365.sign_ins.overrides |= claims
    browser = await desk.browser()
    assert (await browser.through_entra(OWNER)).status_code == 403
    assert (await browser.get("/inbox")).url.path == "/console/sign-in"


async def test_sign_in_refuses_guests_other_browsers_and_other_sites(desk):
    browser, other = await desk.browser(), await desk.browser()
    assert (await browser.through_entra(GUEST)).status_code == 403
    picker = await browser.get(f"/sign-in/entra?tenant={TENANT}&next=//evil.example")
    assert (await other.http.post(picker.url, data={"account": OWNER})).status_code == 403
    assert str((await browser.http.post(picker.url, data={"account": OWNER})).url) == f"{browser.url}/inbox"


async def test_a_session_ends_by_signing_out_or_by_age(desk):
    leaving, staying = await desk.browser(OWNER), await desk.browser(OWNER)
    cookies = dict(leaving.http.cookies)
    csrf = re.search(r'name="csrf" value="(\w+)"', (await leaving.get("/inbox")).text)[1]
    await leaving.http.post(f"{leaving.url}/sign-out", data={"csrf": csrf})
    leaving.http.cookies.update(cookies)
    assert (await leaving.get("/inbox")).url.path == "/console/sign-in"
    assert (await staying.get("/inbox")).url.path == "/console/inbox"
    await desk.clock.advance(hours=13)
    assert (await staying.get("/inbox")).url.path == "/console/sign-in"


async def test_a_link_works_once_and_only_while_its_token_does(desk):
    browser, second = await desk.browser(), await desk.browser()

    async def link(token):
        headers = {"authorization": f"Bearer {token}"}
        return await browser.http.post(f"{desk.hosted.url}/api/v1/sign-in-links", headers=headers)

    assert (await link(await desk.world.token("invoke", agents="support", subject=OWNER))).status_code == 403
    url = (await link(token := await desk.world.token("approve", subject=OWNER))).json()["url"]
    assert "Continue" in (await second.get(url)).text
    form = {"code": url.partition("code=")[2]}
    assert "Waiting for you" in (await browser.http.post(url, data=form)).text
    assert (await second.http.post(url, data=form)).status_code == 403

    catalog = desk.world.runtime.catalog
    await catalog.store.revoke_token(TENANT, (await catalog.authenticate(f"Bearer {token}")).name)
    await desk.world.refresh()
    assert (await browser.get("/inbox")).url.path == "/console/sign-in"
