import json
import re
from contextlib import suppress
from urllib.parse import parse_qsl, unquote

import jsonschema_rs
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from yarl import URL

from deskhand.catalog.config import Config
from deskhand.catalog.secrets import keep_stored, split_secrets
from deskhand.errors import Invalid
from deskhand_gateway.tools.http import encoding
from deskhand_sandbox.model import Call
from tests.own_tools.workbench import recording
from tests.support.office import state

SIMPLE = {
    "type": {"type": "str", "description": "Named like a keyword"},
    "priority": {"type": "int", "default": 1},
    "weight": {"type": "float", "required": False},
    "notify": {"type": "bool", "default": False},
    "tags": {"type": "list[str]", "enum": ["a", "b"], "required": False},
    "ids": {"type": "int[]", "required": False},
}


def crm(bench):
    return {
        "description": "Files a note.",
        "prompt": "Only when asked.",
        "input_schema": SIMPLE,
        "additional_info_schema": {"list": {"type": "str"}, "team": {"type": "int", "default": 4}},
        "http": {
            "url": bench.back.url + "/{{ list }}",
            "fixed": {"team": "{{team}}"},
            "headers": {"X-Key": "Key {{secret_key}}"},
            "allow_private_address": True,
            "route": True,
        },
    }


NOTE = {"type": "crm", "additional_info": {"list": "notes"}, "secret_key": "the-crm-secret"}


async def offered(bench, run, name):
    tools = await bench.world.pool.fetchval(
        "SELECT tools FROM orchestrator.briefs WHERE id = $1", run["brief"]
    )
    return next(it for it in tools if it["name"] == name)


async def test_an_instance_fills_in_its_type(bench):
    note = NOTE | {"display_name": "CRM note", "admin_tags": "crm"}
    await bench.apply(assign=["note"], tool_types={"crm": crm(bench)}, tools={"note": note})

    run = await bench.office.handle(Call("note", {"type": "x", "tags": ["a"], "weight": None}))

    [call], [request] = await bench.office.calls(run), bench.back.received("notes")
    assert (state(call), call.admin_tags) == ("DONE", ["crm"])
    assert request["body"] == {"type": "x", "tags": ["a"], "priority": 1, "notify": False, "team": 4}
    assert request["headers"]["X-Key"] == "Key the-crm-secret"
    assert (await offered(bench, run, "note"))["description"] == "Files a note.\n\nOnly when asked."
    assert (await bench.tools())["note"]["display_name"] == "CRM note"
    assert "the-crm-secret" not in await bench.stored_text()
    for wrong in ({}, {"type": "x", "team": 5}, {"type": "x", "tags": ["c"]}, {"type": "x", "ids": ["1"]}):
        assert (await bench.call("note", **wrong))["error_kind"] == "invalid"


async def test_a_stored_secret_key_does_not_follow_its_type_elsewhere(bench):
    stored = Config(tenant="acme", tool_types={"crm": crm(bench)}, tools={"note": NOTE})
    exported = split_secrets(stored)[0]
    assert keep_stored(Config.model_validate(exported), stored) == stored
    exported["tool_types"]["crm"]["http"]["url"] = "https://other.example"
    with pytest.raises(Invalid, match="secret_key: no secret is stored"):
        keep_stored(Config.model_validate(exported), stored)


async def test_strict_mode(bench):
    schema = {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "properties": {
            "query": {"type": "string", "maxLength": 5},
            "note": {"type": ["string", "null"]},
            "filters": {"type": "object", "properties": {"since": {"type": "string", "format": "date"}}},
        },
        "required": ["query"],
    }
    info = {"url": f"{bench.back.url}/find", "allow_private_address": True, "route": True}
    find = {"type": "api_post", "description": "Finds.", "additional_info": info, "secret_key": "0123456789"}
    tools = {"find": find | {"input_schema": schema, "strict": True}, "complete": {"strict": True}}
    await bench.apply(assign=["find"], tools=tools)
    written = {"query": "a", "note": None, "filters": {"since": None}}

    run = await bench.office.handle(Call("find", written))

    tool, [request] = await offered(bench, run, "find"), bench.back.requests
    assert (tool["strict"], tool["parameters"]["required"]) == (True, ["query", "note", "filters"])
    assert jsonschema_rs.is_valid(tool["parameters"], written)
    assert not jsonschema_rs.is_valid(tool["parameters"], written | {"filters": {}})
    assert '"format"' not in json.dumps(tool)
    assert (request["body"], request["headers"]["Authorization"]) == (
        {"query": "a", "filters": {}},
        "Bearer 0123456789",
    )
    assert (await bench.call("find", query="too long"))["error_kind"] == "invalid"


def own(**fields):
    return {"description": "Mine.", "http": {"url": "https://api.example/", **fields}}


def taking(**schema):
    return own() | {"input_schema": schema}


@pytest.mark.parametrize(
    ("tool", "message"),
    [
        (own(url="https://{host}/x"), "tools.mine.http.url: the host must be fixed"),
        (own(url="https://me:pw@api.example/"), "tools.mine.http.url: the host must be fixed"),
        (own(url="https://api.example:port/"), "tools.mine.http.url"),
        (own(url="/x"), "give a connection"),
        (own(headers={"X-Key": "a\nb"}), "tools.mine.http.headers.X-Key: it has a line break"),
        (own(connection="none"), "tools.mine: there is no connection none"),
        (own(connection="shop"), "tools.mine.http.url: it is on none of the servers"),
        (own(connection="shop", url="/x", audience="public"), "set audience on the connection"),
        (own(send={"a": {"to": "query"}}), "tools.mine.http.send.a: there is no such parameter"),
        (own() | {"description": ""}, "tools.mine.description"),
        (own() | {"credentials": "user"}, "tools.mine.credentials"),
        (taking(a={"type": "string"}), "tools.mine.input_schema.a.type: use str"),
        (taking(a={"description": "A"}), "tools.mine.input_schema.a.type: Field required"),
        (taking(a={"type": "int", "default": "1"}), "tools.mine.input_schema.a.default"),
        (taking(a={"type": "int", "enum": ["x"]}), "tools.mine.input_schema.a.enum"),
        (taking(properties={"a": {"type": "nope"}}), "tools.mine.input_schema.properties.a.type"),
        (
            taking(properties={"a": {"type": "object"}}) | {"strict": True},
            "tools.mine.strict: .* a is an object",
        ),
        (taking(**{"page[size]": {"type": "int"}}), r"tools.mine.input_schema: .*'page\[size\]'"),
        (NOTE | {"type": "crn"}, "tools.mine.type: there is no type crn"),
        (NOTE | {"additional_info": {}}, 'tools.mine.additional_info: "list" is a required'),
        (NOTE | {"additional_info": {"list": "a", "team": "x"}}, "tools.mine.additional_info: team"),
        (NOTE | {"secret_key": None}, "tools.mine.secret_key: type crm needs one"),
        (NOTE | own(), "http or type"),
        ({"type": "http_request", "description": "Mine."}, "tools.mine.additional_info: url"),
    ],
)
async def test_a_wrong_definition_is_refused_naming_the_field(bench, tool, message):
    with pytest.raises(Invalid, match=message):
        await bench.apply(
            tools={"mine": tool},
            tool_types={"crm": crm(bench)},
            connections={"shop": {"url": "https://shop.example"}},
        )


@pytest.mark.parametrize(
    ("http", "message"),
    [
        ({"url": "https://a.example/{{secret_key}}"}, "only in headers"),
        ({"url": "{{hots}}"}, "hots is not in"),
    ],
)
async def test_a_wrong_type_is_refused_even_without_an_instance(bench, http, message):
    with pytest.raises(Invalid, match=f"tool_types.crm.http.url: .*{message}"):
        await bench.apply(tool_types={"crm": {"http": http}})


async def test_arguments_stay_values_in_a_query_and_a_form(bench):
    schema = {"id": {"type": "str"}, "q": {"type": "str[]"}, "text": {"type": "str"}}
    async with recording() as (url, seen):
        tool = own(
            url=url + "/é/{id}",
            method="put",
            allow_private_address=True,
            content_type="application/x-www-form-urlencoded",
            send={"q": {"to": "query", "name": "q<", "style": "pipe"}},
        )
        await bench.apply(tools={"mine": tool | {"input_schema": schema}})
        await bench.call("mine", id="a?b", q=["1&x=2", "+"], text="a=b&c\r\nHost: x")

    [(request, body)] = seen
    assert (request.method, request.path, dict(request.query)) == ("PUT", "/é/a?b", {"q<": "1&x=2|+"})
    assert parse_qsl(body) == [("text", "a=b&c\r\nHost: x")]


@given(st.text(st.sampled_from("./\\%2eE;?#@:a é\n\0"), max_size=6))
def test_a_path_argument_is_one_segment_or_refused(text):
    try:
        url = URL(f"https://a.example/x/{encoding.segment('id', text)}/y")
    except Invalid:
        assert "/" in text or "\\" in text or not text.partition(";")[0].strip(".")
    else:
        assert (url.host, url.query_string, url.fragment) == ("a.example", "", "")
        assert [unquote(it) for it in url.raw_parts] == ["/", "x", text, "y"]


async def test_the_test_command_passes_the_pipeline(bench):
    tools = {"read": bench.back.tool("read", "id", method="GET"), "write": bench.back.tool("write")}
    tools["held"] = bench.back.tool("held") | {"approval": "required"}
    tools["barred"] = bench.back.tool("barred", method="GET") | {"required_permissions": "refunds"}
    await bench.apply(tools=tools)

    assert '{"ok": true}' in await bench.command("tools", "test", "read", '{"id": "7"}')
    assert "required property" in await bench.command("tools", "test", "read", code=1)
    assert "not JSON" in await bench.command("tools", "test", "read", "id=7", code=1)
    assert "Did you mean read?" in await bench.command("tools", "test", "raed", code=1)
    assert "lacks the permission" in await bench.command("tools", "test", "barred", code=1)
    assert "Add --for-real" in await bench.command("tools", "test", "write")
    held = json.loads(await bench.command("tools", "test", "held", "--for-real", "--json"))
    assert [it["name"] for it in bench.back.requests] == ["read"]

    await bench.command("tools", "test", "write", "--for-real")
    await bench.office.boss.Confirm(id=held["id"])
    await bench.apply(policy={"read_only": True})
    assert "Read-only" in await bench.command("tools", "test", "write", "--for-real", code=1)
    assert [it["name"] for it in bench.back.requests] == ["read", "write", "held"]


async def test_the_manuals_examples_apply(bench, pytestconfig):
    blocks = re.findall(
        r"```yaml\n(.*?)```", (pytestconfig.rootpath / "docs/own-tools.md").read_text(), re.DOTALL
    )
    first, simplified, typed, *_others = map(yaml.safe_load, blocks)

    await bench.apply(assign=["stock"], **first)
    planned = await bench.call("stock", sku="a/b")
    await bench.apply(
        assign=["eu_note"],
        tool_types=typed["tool_types"],
        tools=first["tools"] | typed["tools"] | {"mine": own() | simplified},
    )

    assert "one path segment" in planned["error"]
    assert (await bench.call("eu_note", for_real=False, text="a"))["result"]["plan"][
        "url"
    ] == "https://eu.crm.example/notes"
    assert (await bench.tools())["mine"]["parameters"]["required"] == ["category"]


async def test_a_query_does_not_unescape_the_path(bench):
    await bench.apply(tools={"mine": bench.back.tool("mine", "id", "q", path="mine/{id}", method="GET")})
    await bench.call("mine", id="7:delete;all=(1)", q="a")
    assert bench.back.requests[0]["url"] == "/mine/7%3Adelete%3Ball%3D%281%29?q=a"


async def test_an_argument_in_the_address_s_query_may_be_any_text(bench):
    await bench.apply(tools={"mine": bench.back.tool("mine", "q", path="mine?q={q}&all=0", method="GET")})
    await bench.call("mine", q="../a&all=1")
    assert dict(URL(bench.back.requests[0]["url"]).query) == {"q": "../a&all=1", "all": "0"}


async def test_a_model_gets_no_schema_that_would_void_its_whole_request(bench):
    properties = {"a": {"type": "array"}, "b": {"anyOf": [{"type": "array"}, {"type": "null"}]}}
    either = [
        {"required": ["a"]},
        {"required": ["b"]},
        {"properties": {"c": {"type": "integer"}}, "required": ["c"]},
    ]
    tool = bench.back.tool("mine", parameters={"properties": properties, "oneOf": either})
    await bench.apply(assign=["mine"], tools={"mine": tool})

    shown = (await offered(bench, await bench.office.handle(Call("mine", {})), "mine"))["parameters"]

    assert "oneOf" not in shown
    assert '{"required":["a"]}' in shown["description"]
    assert shown["properties"]["a"] == shown["properties"]["b"]["anyOf"][0] == {"type": "array", "items": {}}
    assert (await bench.call("mine", a=[], b=[]))["error_kind"] == "invalid"
    assert (await bench.call("mine", c=1))["state"] == "DONE"


async def test_only_a_tool_with_a_connection_can_use_its_user_s_credentials(bench):
    sql = {"database": "shop", "description": "Reads.", "query": "SELECT 1"}
    databases = {"shop": {"url": "postgresql://all:seeing@db.example/shop"}}
    with pytest.raises(Invalid, match=r"tools\.mine\.credentials"):
        await bench.apply(databases=databases, tools={"mine": {"sql": sql, "credentials": "user"}})


@pytest.mark.parametrize(
    "written",
    [
        "input_schema: {a: {type: float, default: .inf}}",
        "input_schema: {a: {type: str, default: 2026-01-01}}",
        "input_schema: {properties: {a: {maximum: .inf}}}",
        "input_schema: {properties: {a: {enum: [2026-01-01]}}}",
        "input_schema: {properties: {200: {type: string}}}",
        "input_schema: {properties: {a: {const: 99999999999999999999999}}}",
        "input_schema: {properties: {a: true}, $ref: '#'}",
        'description: "a\\0b"',
        "http: {url: 'https://a.example/{a}', fixed: {a: 2026-01-01}}",
    ],
)
async def test_odd_yaml_is_refused_or_leaves_every_tool_working(bench, written):
    with suppress(Invalid):
        await bench.apply(tools={"mine": own() | yaml.safe_load(written)})
        await bench.call("mine", for_real=False)
    assert "complete" in await bench.tools()
