import re
from functools import partial

import httpx

from tests.cli.running import running
from tests.support.world import until


async def test_the_demo_holds_a_refund_until_it_is_approved_on_the_page(deskhand, tmp_path):
    data = tmp_path / "data"
    async with (
        running("up", "--demo", "--data", data, "--port", 0) as demo,
        httpx.AsyncClient(follow_redirects=True, trust_env=False, timeout=60) as browser,
    ):

        async def sent_to(person, words):
            return [it for it in await demo.sent(data) if it["to"] == [person] and words in it["body"]]

        await demo.prints("Ctrl-C stops it.")
        await deskhand("demo", "send", "Please refund order 1042. It arrived broken.", "--data", data)
        await demo.prints("refund: WAITING_CONFIRMATION")
        [notice] = await until(lambda: sent_to("olivia@larkspur.example", "order: 1042"))
        assert await sent_to("casey@customer.example", "1042") == []

        link, code = re.search(r"(http\S+sign-in/link)\?code=(\S+)", demo.output).groups()
        await browser.post(link, data={"code": code})
        page = await browser.get(re.search(r'href="([^"]+)"', notice["body"])[1])
        form = dict(re.findall(r'type="hidden" name="(\w+)" value="([^"]*)"', page.text))
        assert "carried out" in (await browser.post(page.url, data=form | {"action": "approve"})).text
        assert (
            len(await until(lambda: sent_to("casey@customer.example", "Order 1042 has been refunded"))) == 1
        )

        mailbox = link.replace("sign-in/link", "sandbox")
        assert "Order 1042 has been refunded" in (await browser.get(mailbox)).text
        await browser.post(f"{mailbox}/morning", data={"csrf": form["csrf"]})

        async def shows(path, words):
            return words in (await browser.get(link.replace("sign-in/link", path))).text

        for path, words in (
            ("sandbox", "voucher of up to 40 euros"),
            ("sandbox", "Waits for a person"),
            ("knowledge/gaps", "rent a tandem"),
            ("tickets", "Tandem rental"),
        ):
            await until(partial(shows, path, words))
        assert not await shows("sandbox", "52 percent")
        assert "sign-in/link" in await deskhand("sign-in", "--data", data)
        assert await demo.stop() == 0
