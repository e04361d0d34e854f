"""The system's Chromium, driven by Playwright."""

import os
import shutil
from contextlib import asynccontextmanager

import pytest

_PROGRAMS = (
    "chromium",
    "chromium-browser",
    "google-chrome",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
)
_MISSING = (
    "The browser tests need Chromium or Chrome. Install one (apt-get install chromium), or without root run "
    "`.venv/bin/playwright install chromium`, or name its program in CHROMIUM."
)
# Only the test's own servers can be reached, by their address.
_ARGUMENTS = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server"]
DESKTOP, PHONE = {"width": 1280, "height": 800}, {"width": 360, "height": 740}


@asynccontextmanager
async def open_chromium():
    from playwright.async_api import async_playwright

    async with async_playwright() as playwright:
        named = os.environ.get("CHROMIUM")
        candidates = [named] if named else [*_PROGRAMS, playwright.chromium.executable_path]
        if not (program := next(filter(None, map(shutil.which, candidates)), None)):
            pytest.skip(_MISSING)
        browser = await playwright.chromium.launch(executable_path=program, args=_ARGUMENTS)
        yield browser
        await browser.close()


def faults_of(context):
    """Collects what the content policy refuses, what fails to load, and errors of scripts."""
    faults = []

    def note(message):
        # A page that answers 403 or 422 on purpose is logged as a failed load of itself.
        if (
            message.type == "error"
            and message.location["url"] != message.page.url
            and "favicon" not in message.location["url"]
        ) or "Content Security Policy" in message.text:
            faults.append(f"{message.page.url}: {message.text}")

    context.on("console", note)
    context.on("weberror", lambda error: faults.append(str(error.error)))
    return faults
