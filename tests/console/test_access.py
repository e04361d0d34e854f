"""Every route against no token, each wrong scope, another tenant and bad input."""

import json
import re
from urllib.parse import quote

import pytest

from deskhand.catalog.tokens import Token
from tests.console.desk import NO_ID, assert_problem
from tests.console.routes import DOCUMENTS, NOT_FOUND, NOTHING, REFUSED, ROUTES
from tests.console.things import aimed
from tests.support.world import OWNER, TENANT

ODD_TEXTS = ["", " ", "\0", "'; --", "-1", "9" * 30, "é\u202e", "../..", "%", "x" * 3000, NO_ID]
ODD_VALUES = [*ODD_TEXTS, None, True, -1, 2**70, 1.5, [], [None], ["\0"], {}, {"\0": {"a": 2**70}}]


@pytest.fixture
async def stranger(desk):
    """The other tenant's admin and approver, with nothing left of what they added before."""
    yield desk.stranger
    for table in ("knowledge.documents", "knowledge.mines", "knowledge.sources", "gateway.erasures"):
        await desk.world.pool.execute(f"DELETE FROM {table} WHERE tenant = 'other'")
    await desk.stranger("DELETE", "tools/imports/stock")


@pytest.fixture(scope="module")
async def described(desk):
    return (await desk.http.get("openapi.json")).json()


async def test_the_description_has_exactly_these_routes(described):
    operations = {
        f"{method.upper()} {path}": operation
        for path, methods in described["paths"].items()
        for method, operation in methods.items()
    }
    assert operations.keys() == ROUTES.keys()
    assert described["servers"] == [{"url": "/api/v1"}]
    for operation in operations.values():
        assert operation["security"]
        assert list(operation["responses"]["4XX"]["content"]) == ["application/problem+json"]
        assert "422" not in operation["responses"]


@pytest.mark.parametrize("name", ROUTES)
async def test_needs_a_token_with_the_scope(desk, things, untouched, name):
    (method, path), route = aimed(name, things), ROUTES[name]
    for authorization in (b"", b"Bearer dh_unknown", b"Basic eDp5", "Bearer é".encode()):
        response = await desk.http.request(
            method, path, content="{", headers={"authorization": authorization}
        )
        assert_problem(response, 401)
        assert response.headers["www-authenticate"] == "Bearer"
    for holder in {"admin", "approver", "reader", "service"} - route.allowed:
        response = await getattr(desk, holder)(method, path, route.body)
        assert_problem(response, 404 if holder in route.hidden_from else 403)
    for holder in route.allowed if method == "GET" else ():
        await getattr(desk, holder).json(method, path)


@pytest.mark.parametrize("name", ROUTES)
async def test_another_tenant_sees_and_changes_nothing(desk, stranger, things, untouched, name):
    (method, path), route = aimed(name, things), ROUTES[name]
    if route.elsewhere == NOT_FOUND:
        assert_problem(await stranger(method, path, route.body), 404)
    elif route.elsewhere == REFUSED:
        assert_problem(await stranger(method, path, route.body), 403)
    elif route.elsewhere == NOTHING:
        assert (await desk.admin.json(method, path, route.body))["items"]
        assert (await stranger.json(method, path, route.body))["items"] == []
    else:
        assert not re.findall(route.telltales, json.dumps(await stranger.json(method, path, route.body)))


async def test_a_revoked_or_expired_token_is_refused(desk):
    store = desk.world.runtime.catalog.store
    secret = await store.create_token(Token(tenant=TENANT, name="brief", scopes="read"))
    headers = {"authorization": f"bearer  {secret}"}
    assert (await desk.http.get("tools", headers=headers)).status_code == 200
    await store.revoke_token(TENANT, "brief")
    await desk.world.refresh()
    assert_problem(await desk.http.get("runs", headers=headers), 401, "revoked")
    expired = await desk.client("read", expires_at="2020-01-01T00:00:00Z")
    assert_problem(await expired("GET", "runs"), 401, "expired")


@pytest.mark.parametrize("name", ROUTES)
async def test_bad_input_is_never_a_server_error(desk, things, described, name):
    (method, template), body = name.split(), ROUTES[name].body
    operation = described["paths"][template][method.lower()]
    # Odd input may be valid, so what other tests need is spared.
    spared = things | dict.fromkeys(("call", "run"), NO_ID) | {"source": "scratch"}
    requests, (_, plain) = [], aimed(name, spared)
    for parameter in operation.get("parameters", ()):
        for text in ODD_TEXTS:
            value = quote(text, safe="")
            if parameter["in"] == "path":
                requests.append((aimed(name, spared, **{parameter["name"]: value or "%20"})[1], body))
            else:
                requests.append((f"{plain}&{parameter['name']}={value}", body))
    if named := re.search(r"schemas/(\w+)", json.dumps(operation.get("requestBody"))):
        for value in ODD_VALUES:
            requests.append((plain, value))
            for field in described["components"]["schemas"][named[1]]["properties"]:
                requests.append((plain, body | {field: value}))
            for field in ("id", "title", "text", "audience", "metadata") if body is DOCUMENTS else ():
                requests.append((plain, {"documents": [{"id": "b", "text": "Odd", field: value}]}))
    client = await desk.client("admin", "approve", subject=OWNER)
    for path, content in requests:
        response = await client(method, path, content)
        assert response.status_code < 500, (path, content, response.text)
        assert response.is_success or response.headers["content-type"] == "application/problem+json"


@pytest.mark.parametrize(
    "content",
    [b"{", b"\xff\xfe", b'{"query": "\\ud800"}', b'{"query": NaN}', b"[" * 100_000, b"query=launch"],
    ids=lambda content: str(content[:12]),
)
async def test_refuses_what_is_not_json(desk, content):
    assert_problem(await desk.admin("POST", "knowledge/search", content=content), 400, "not JSON")


async def test_takes_json_as_people_send_it(desk, things):
    headers = {"content-type": "application/x-www-form-urlencoded"}
    content = '\ufeff{"query": "launch",\r\n"sources": "handbook"}\r\n'
    found = await desk.admin.json("POST", "knowledge/search", content=content, headers=headers)
    assert [hit["document_id"] for hit in found["items"]] == ["a"]


async def test_limits_bodies(desk):
    async def stream():
        for _ in range(3):
            yield b" " * 2**19

    for content in (b" " * (2**20 + 1), stream()):
        assert_problem(await desk.admin("POST", "knowledge/search", content=content), 413, "1 MiB")
    path, padded = "knowledge/sources/scratch/documents", b'{"documents": []}' + b" " * 2**21
    await desk.admin.json("POST", path, content=padded)
    assert_problem(await desk.admin("POST", path, content=padded * 8), 413, "16 MiB")


async def test_unknown_routes_and_fields_are_problems(desk):
    assert_problem(await desk.admin("GET", "nothing"), 404)
    assert_problem(await desk.approver("GET", f"tool-calls/{NO_ID}/confirm"), 405)
    assert_problem(await desk.admin("POST", "knowledge/search", {"query": "a", "limt": 1}), 422, "limt")
    assert_problem(await desk.admin("GET", "runs?cursor=x"), 422, "cursor")
    assert_problem(await desk.admin("GET", "tool-calls?state=waiting"), 422, "WAITING_CONFIRMATION")
