"""Every page against no session, each wrong role, another tenant, a forged form and bad input."""

import re
from urllib.parse import quote

import pytest

from tests.console.desk import NO_ID
from tests.console.pages import EVERYONE, OPEN, PAGES, TELLTALES, served, visits
from tests.console.things import aimed

ODD_TEXTS = [" ", "\0", "-1", "9" * 30, "é\u202e'\"<%", "x" * 3000]


@pytest.fixture(scope="module")
async def people(desk, things):
    served(desk)
    async with visits(desk) as made:
        yield made


async def test_the_table_has_exactly_the_routers_routes(desk):
    assert served(desk) == PAGES.keys() | OPEN.keys(), "Add each new route to tests/console/pages.py."


@pytest.mark.parametrize("name", PAGES)
async def test_needs_a_session_with_the_role(people, things, untouched, name):
    (method, path), page = aimed(name, things, PAGES), PAGES[name]
    response = await people["nobody"](method, path, page.form)
    assert (response.status_code, response.headers["location"].split("?")[0]) == (303, "/console/sign-in")
    assert ("next=" in response.headers["location"]) == (method == "GET")
    for role in EVERYONE - page.allowed:
        # Of a request that is not theirs, people are not told that it exists.
        refusals = (403, 404) if "/inbox/" in name else (403,)
        assert (await people[role](method, path, page.form)).status_code in refusals, role
    for role in page.allowed:
        if method == "GET":
            assert (await people[role](method, path, follow_redirects=True)).status_code == 200, role
        else:
            forged = page.form | {"csrf": people["stranger"].csrf}
            assert (await people[role](method, path, forged)).status_code == 403


@pytest.mark.parametrize("name", [name for name in PAGES if name != "POST /sign-out"])
async def test_another_tenant_sees_and_changes_nothing(people, things, untouched, name):
    (method, path), page = aimed(name, things, PAGES), PAGES[name]
    response = await people["stranger"](method, path, page.form)
    expected = page.elsewhere or (404 if page.targets else None)
    assert response.status_code in ([expected] if expected else [200, 303])
    # An error may repeat what was asked for.
    asked = re.findall(TELLTALES, f"{path} {page.form}")
    assert set(re.findall(TELLTALES, response.text)) <= set(asked)
    if page.shows:
        assert page.shows in await people["admin"].text(path)
        assert page.shows not in response.text


@pytest.mark.parametrize("name", OPEN)
async def test_an_open_page_tells_nothing_of_a_tenant(people, untouched, name):
    method, path = name.split()
    response = await people["nobody"](method, f"{path}?{OPEN[name]}")
    assert response.status_code < 500
    assert not re.findall(TELLTALES, response.text)
    assert "set-cookie" not in response.headers


async def test_bad_input_is_never_a_server_error(desk, people, things):
    # Odd input may be valid, so the call and the run are spared.
    spared, failed = things | dict.fromkeys(("call", "run"), NO_ID), []
    for name, page in PAGES.items():
        (method, plain), parameters = aimed(name, spared, PAGES), re.findall(r"{(\w+)}", name)
        for text in ODD_TEXTS if name != "POST /sign-out" else ():
            odd, requests = quote(text, safe=""), []
            requests += [(aimed(name, spared, PAGES, **{it: odd})[1], page.form) for it in parameters[-1:]]
            if page.form:
                requests.append((plain, dict.fromkeys(page.form, text)))
            elif method == "GET" and not parameters:
                requests.append((f"{plain}&q={odd}&id={odd}&agent={odd}&source={odd}&since={odd}", None))
            for path, form in requests:
                if (await people["admin"](method, path, form)).status_code >= 500:
                    failed.append((name, text[:20]))
    assert failed == []
