"""Where an admin may point the gateway, and what a viewer reads of that. No tool is ever called."""

import json
from contextlib import nullcontext

import pytest

from deskhand.errors import Invalid
from deskhand.hosts import Hosts
from deskhand_cli import embedded
from deskhand_cli.process import load_settings
from tests.console.desk import Client, assert_problem
from tests.editing.test_objects import SECRET, firm  # noqa: F401
from tests.support.world import TENANT

SETTING = "DESKHAND_PRIVATE_HOSTS"
PRIVATE = {"allow_private_address": True}
OWN = "http://stock.corp.example"


def document(*operations):
    return {"openapi": "3.0.0", "paths": {f"/{it}": {"get": {"operationId": it}} for it in operations}}


@pytest.mark.parametrize(
    ("host", "port", "listed"),
    [
        ("erp.corp.example", 443, True),
        ("ERP.corp.example.", 80, True),
        ("a.erp.corp.example", 80, False),
        ("a.b.apps.example", 80, True),
        ("apps.example", 80, False),
        ("myapps.example", 80, False),
        ("db\\a.apps.example", 1433, False),
        ("db.example", 5432, True),
        ("db.example", 5433, False),
        ("192.0.2.7", 80, True),
        ("192.0.3.7", 80, False),
        ("2001:db8::1", 80, True),
    ],
)
def test_a_host_is_listed_as_it_is_written(host, port, listed):
    hosts = Hosts(" ERP.corp.example, *.apps.example\r\n db.example:5432,192.0.2.1/24 ,2001:db8::/32,")
    assert (hosts.has(host, port), Hosts("").has(host, port)) == (listed, False)
    assert Hosts("*").has(host, port)


@pytest.mark.parametrize("entry", ["https://a.example", "192.0.2.0/40", "a.*.example"])
def test_a_wrong_entry_stops_the_start(entry):
    with pytest.raises(Invalid, match=SETTING):
        load_settings(private_hosts=entry)


async def test_an_admin_reaches_only_the_private_hosts_that_are_listed(firm):  # noqa: F811
    before, listed = await firm.stored(), firm.desk.queue_url
    request = {"description": "Look.", "url": f"{OWN}/look", **PRIVATE}
    oauth = {"token_url": f"{OWN}/token", "client_id": "a", "client_secret": "b"}
    importing = f"tools/import-openapi?name=a&base_url={OWN}&allow_private_address=true"
    for response in [
        await firm.create("connections/a", url=OWN, **PRIVATE),
        await firm.create("connections/a", url=listed, other_servers=[OWN], **PRIVATE),
        await firm.create("connections/a", url=listed, oauth=oauth, **PRIVATE),
        await firm.change("connections/shop", **PRIVATE),
        await firm.create("tools/a", http=request),
        await firm.create("tools/a", type="http_request", additional_info=request),
        await firm.create("databases/a", url=f"postgresql://me:{SECRET}@db.corp.example/a"),
        await firm.change("databases/books", url=f"postgresql://postgres:{SECRET}@db.example/books"),
        await firm.admin("POST", importing, document("look")),
        await firm.admin("POST", f"{importing}&dry_run=true", document("look")),
    ]:
        assert_problem(response, 422, SETTING)
        assert SECRET not in response.text
    assert await firm.stored() == before
    assert (await firm.create("connections/a", url=listed, **PRIVATE)).status_code == 200


async def test_what_a_file_opened_can_be_edited_but_not_widened(firm):  # noqa: F811
    request = {"description": "Look.", "method": "GET", "url": f"{OWN}:81/look", **PRIVATE}
    firm.file["connections"]["own"] = {"url": OWN, **PRIVATE}
    firm.file["tools"]["look"] = {"http": request}
    await firm.apply()
    for response in [
        await firm.change("connections/own", timeout_seconds=5),
        await firm.change("tools/look", approval="required"),
        await firm.create("tools/b", http={"description": "B.", "connection": "own", "url": "/b"}),
        await firm.change("databases/books", url="postgresql://reader:newer@db.example/books"),
    ]:
        assert response.status_code == 200, response.text
    for response in [
        await firm.change("connections/own", url=f"{OWN}:81"),
        await firm.change("tools/look", http=request | {"url": f"{OWN}:81/admin"}),
        await firm.change("tools/look", http=request | {"method": "DELETE"}),
    ]:
        assert_problem(response, 422, SETTING)


async def test_a_listed_loopback_base_url_needs_no_flag(firm):  # noqa: F811
    for name, url in {"near": firm.desk.queue_url, "far": "https://a.example"}.items():
        await firm.admin.json("POST", f"tools/import-openapi?name={name}&base_url={url}", document("look"))
    imports = (await firm.stored()).imports
    assert [imports[it].tools[f"{it}.look"].allow_private_address for it in ("near", "far")] == [True, False]


async def test_an_import_is_checked_with_the_agents_that_have_it_through_a_set(firm):  # noqa: F811
    path = "tools/import-openapi?name=a&base_url=https://a.example&replace=true"
    await firm.admin.json("POST", path, document("one", "two"))
    await firm.create("tool_sets/all", imports=["a"])
    assert (await firm.change("agents/clerk", tool_sets=["all"], core_tools=["a.two"])).status_code == 200
    assert_problem(await firm.admin("POST", path, document("one")), 422, "core_tools")


async def test_a_viewer_reads_neither_addresses_nor_fixed_arguments(firm):  # noqa: F811
    url = f"https://hooks.example/{SECRET}?key={SECRET}"
    request = {"description": "Tell.", "url": url, "fixed": {"key": SECRET}}
    oauth = {"token_url": url, "authorize_url": url, "client_id": "a", "parameters": {"key": SECRET}}
    firm.file["connections"]["hooks"] = {"url": url, "other_servers": [url], "oauth": oauth}
    firm.file["tools"] |= {
        "tell": {"http": request},
        "path": {"http": request | {"connection": "shop", "url": f"/{SECRET}"}},
        "typed": {"type": "api_post", "additional_info": request},
    }
    await firm.apply()
    viewer = Client(firm.desk.http, await firm.desk.world.token("read", tenant=firm.file["tenant"]))
    for path in (
        "configuration/tools",
        "configuration/tools/tell",
        "configuration/connections",
        "connections",
    ):
        seen = json.dumps(await viewer.json("GET", path))
        assert SECRET not in seen and "https://hooks.example" in seen, path
        assert SECRET in json.dumps(await firm.admin.json("GET", path))
    for path in ("tool-catalog/tell", "tools"):
        assert SECRET not in json.dumps(await viewer.json("GET", path))
    assert (await firm.change("tools/tell", prompt="Rarely.")).json()["value"]["http"]["url"] == url


@pytest.mark.parametrize(("given", "used"), [(None, "*"), ("a.example", "a.example")])
async def test_under_up_every_host_is_listed_by_default(monkeypatch, given, used):
    def host(settings, *_, **__):
        return nullcontext(settings)

    monkeypatch.setattr(embedded, "host", host)
    monkeypatch.setenv(SETTING, given) if given else monkeypatch.delenv(SETTING, raising=False)
    async with embedded.all_services({}) as settings:
        assert (settings.private_hosts, load_settings().private_hosts) == (used, given)


async def test_a_page_shows_a_viewer_no_address(desk, people):
    tool = (await desk.world.runtime.catalog.store.load(TENANT)).config.tools["ticket"]
    for path in ("/configuration/tools/ticket", "/configuration/tools", "/tools/ticket"):
        assert tool.http.url not in await people["viewer"].text(path), path
    assert tool.http.url in await people["admin"].text("/configuration/tools/ticket")
