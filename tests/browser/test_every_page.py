"""Each page that the router has: accessible in light and dark, within the content policy, and as narrow as
a phone. SCREENSHOTS=FOLDER keeps a picture of each.
"""

import os
import re
from pathlib import Path

import pytest
from axe_playwright_python.base import AXE_SCRIPT

from tests.browser.chromium import DESKTOP, PHONE, faults_of
from tests.console.pages import OPEN, PAGES, served, sign_in_link
from tests.console.things import aimed

AXE = """async (options) =>
    (await axe.run({resultTypes: ["violations"], preload: false, ...options})).violations
    .filter((it) => ["serious", "critical"].includes(it.impact))
    .flatMap((it) => it.nodes.map((node) => `${it.id}: ${node.html.slice(0, 200)}`))"""
COLOURS = {"runOnly": ["color-contrast", "link-in-text-block"]}
OVERFLOW = "document.documentElement.scrollWidth - document.documentElement.clientWidth"


@pytest.fixture(scope="module")
async def window(chromium, desk, things):
    context = await chromium.new_context(viewport=DESKTOP, reduced_motion="reduce")
    await context.add_init_script(AXE_SCRIPT)
    faults, tab = faults_of(context), await context.new_page()
    await tab.goto(await sign_in_link(desk, "admin"))
    await tab.get_by_role("button", name="Continue").click()
    await tab.get_by_role("navigation", name="Sections").wait_for()
    return tab, faults


async def examine(tab, faults, suffix=""):
    async def picture(look):
        if folder := os.environ.get("SCREENSHOTS"):
            name = re.sub(r"\W+", "-", re.sub(r"[0-9a-f-]{36}", "id", tab.url.partition("/console")[2]))
            await tab.screenshot(
                path=Path(folder, f"{name.strip('-') or 'overview'}{suffix}.{look}.png"), full_page=True
            )

    await picture("light")
    await tab.evaluate("document.querySelectorAll('details').forEach((it) => { it.open = true; })")
    found = await tab.evaluate(AXE, {})
    await tab.emulate_media(color_scheme="dark")
    await tab.set_viewport_size(PHONE)
    found += [f"dark: {it}" for it in await tab.evaluate(AXE, COLOURS)]
    if extra := await tab.evaluate(OVERFLOW):
        found.append(f"It is {extra} px wider than a phone.")
    await picture("phone")
    await tab.emulate_media(color_scheme="light")
    await tab.set_viewport_size(DESKTOP)
    found += faults
    faults.clear()
    return found


@pytest.mark.timeout(600)
async def test_no_page_has_a_fault(desk, things, window):
    (tab, faults), found = window, {}
    for name in sorted(it for it in served(desk) if it.startswith("GET ")):
        # One that the table lacks is still opened, if its path has no parameter.
        path = aimed(name, things, PAGES)[1] if name in PAGES else f"{name[4:]}?{OPEN.get(name, '')}"
        variants = PAGES[name].variants if name in PAGES else ()
        for address in (path, *(f"{path.partition('?')[0]}?{it}" for it in variants)):
            response = await tab.goto(f"{desk.url}/console{address}")
            assert response.ok or name in OPEN, address
            assert "default-src 'none'" in response.headers["content-security-policy"]
            found[address] = await examine(tab, faults)
    assert {address: it for address, it in found.items() if it} == {}


@pytest.mark.parametrize(
    ("path", "button"),
    [("/audit", "Verify the chain"), ("/connections", "Connect"), ("/knowledge/add", "Add")],
)
async def test_nor_has_a_page_that_only_a_form_leads_to(desk, window, path, button):
    tab, faults = window
    await tab.goto(f"{desk.url}/console{path}")
    await tab.evaluate("[...document.forms].forEach((it) => { it.noValidate = true; })")
    async with tab.expect_navigation():
        await tab.get_by_role("button", name=button, exact=True).click()
    assert await examine(tab, faults, "-sent") == []


async def test_a_double_click_sends_a_form_once(desk, window):
    tab = window[0]
    await tab.goto(f"{desk.url}/console/audit")
    sent = await tab.evaluate("""() => {
        const sent = [], button = document.querySelector("[action$=verify] button");
        addEventListener("submit", (it) => { sent.push(!it.defaultPrevented); it.preventDefault(); });
        button.click();
        button.click();
        return sent;
    }""")
    assert sent == [True, False]


async def test_the_checks_notice_faults(desk, window):
    tab, faults = window
    await tab.goto(f"{desk.url}/console/mailboxes")
    await tab.evaluate("""() => {
        document.querySelector("main").insertAdjacentHTML("beforeend", '<input style="color: red">');
        document.querySelector("h1").style.width = "500px";
    }""")
    found = "\n".join(await examine(tab, faults, "-spoilt"))
    for words in ("label: <input", "wider than a phone", "Content Security Policy"):
        assert words in found
