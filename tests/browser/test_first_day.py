"""An administrator's first day, from signing in to reading a run, in Chromium."""

import re

from playwright.async_api import expect

from deskhand_cli.demo.mailbox_page import add_mailbox_page
from deskhand_cli.host import SERVICES
from deskhand_sandbox.model.rule_brain import rules
from tests.browser.chromium import DESKTOP, faults_of
from tests.support.world import OWNER, SALES, SUPPORT, TENANT

SEARCH_OTHERS = "mailbox_messages.search:other"
RETURNS = {
    "name": "returns.md",
    "mimeType": "text/markdown",
    "buffer": b"# Returns\n\nReturns are free for 30 days.",
}
EDITED = "Returns are free for 45 days, just for you."


async def test_from_signing_in_to_reading_the_run(chromium, world):
    world.model.brain = rules
    world.org.add_application("sign-in", "secret", ())
    world.org.revoke("acme.example-mail_search")
    sign_in = {"client_id": "sign-in", "client_secret": "secret"}
    world.config["people"] |= {"admins": OWNER, "approvers": OWNER, "sign_in": sign_in}
    world.config["agents"]["support"] |= {
        "tools": {"mailbox_messages.reply:me": {"approval": "required"}},
        "mailbox_scopes": [SALES],
    }
    await world.apply()
    expect.set_options(timeout=60_000)
    async with world.running(*SERVICES) as hosted, await chromium.new_context(viewport=DESKTOP) as context:
        add_mailbox_page(hosted, world.m365, TENANT, SUPPORT)
        faults, tab = faults_of(context), await context.new_page()
        main = tab.get_by_role("main")

        async def go(section):
            await tab.get_by_role("navigation", name="Sections").get_by_role("link", name=section).click()

        async def press(name, within=main):
            await within.get_by_role("button", name=name, exact=True).click()

        await tab.goto(f"{hosted.url}/console/microsoft")
        await tab.get_by_role("link", name="Sign in with Microsoft").click()
        await tab.get_by_role("button", name=OWNER).click()

        application = main.get_by_role("row", name="Deskhand Mailbox Search")
        await expect(application).to_contain_text("Not authorized")
        async with context.expect_page() as opened:
            await application.get_by_role("link", name="Authorize").click()
        await press("Accept", consent := await opened.value)
        await expect(consent.locator("body")).to_contain_text("is authorized")
        await consent.close()
        await expect(application.get_by_role("button", name="Revoke")).to_be_visible()

        await go("Agents")
        await main.get_by_role("link", name="support").first.click()
        await tab.goto(f"{tab.url}/add")
        await main.get_by_role("button", name=re.compile("Take")).first.click()
        await main.get_by_role("dialog").get_by_role("button", name=re.compile("Take")).click()
        for tool in (SEARCH_OTHERS, "knowledge_base.search"):
            await main.get_by_role("searchbox").fill(tool)
            await press("Search")
            await press(f"Assign {tool}")
            await expect(main).to_contain_text(f"Assigned {tool} to support.")

        await go("Knowledge")
        await main.get_by_role("link", name="Add documents").click()
        await main.get_by_label("Source").first.fill("Handbook")
        await main.get_by_label("Files").set_input_files(RETURNS)
        await press("Add")
        await expect(main).to_contain_text("1 document can now be found.")

        await go("Sandbox mailbox")
        await main.get_by_label("Subject").fill("Sending it back")
        await main.get_by_label("Message").fill("For how many days are returns free?")
        await press("Send")
        await main.get_by_role("link", name="Decide in the inbox").click(timeout=60_000)

        await main.locator("a[href*='/inbox/']").first.click()
        await expect(main).to_contain_text("Returns are free for 30 days.")
        assert world.m365.sent == [it for it in world.m365.sent if it["to"] == [OWNER]]
        await main.get_by_text("Edit first").click()
        await main.get_by_label("Body").fill(EDITED)
        await press("Approve with these changes")

        await go("Sandbox mailbox")
        await expect(main).to_contain_text(EDITED)
        [reply] = [it for it in world.m365.sent if it["to"] == ["casey@customer.example"]]
        assert EDITED in reply["body"]
        assert "30 days" not in reply["body"]

        await main.get_by_role("link", name="Open the run").click()
        await expect(main.get_by_role("heading", level=1)).to_contain_text("Sending it back")
        for words in ("Completed", "knowledge_base.search", f"{OWNER} edited and confirmed it"):
            await expect(main).to_contain_text(words)

        await tab.get_by_role("button", name="Sign out").click()
        await expect(main.get_by_role("heading", level=1)).to_have_text("Sign in")
        assert faults == []
