"""The limits of docs/limits.md. The tests share one file, and so one process."""

import asyncio
import base64
import io
import json
import uuid
from contextlib import suppress
from email.message import EmailMessage

import grpc
import pytest
import xlsxwriter
from aiohttp import web

from deskhand_sandbox.microsoft.mail import transport
from deskhand_sandbox.model import Call
from tests.limits.capped import MIB, REQUESTS_PER_SECOND, archive_of, laughs, nested
from tests.support.office import COMPLETE, refused, scripted, state
from tests.support.world import CUSTOMER, SUPPORT

_IMPORT = "tools/import-openapi?name=shop&dry_run=true&base_url=https://shop.example"
_WEBHOOK = f"/webhooks/graph/{uuid.UUID(int=1)}"


async def answer_to(product, head, filler):
    """Goes on sending until the server answers, as a client that reads while it writes."""
    reader, writer = await asyncio.open_connection("127.0.0.1", product.port)

    async def send():
        with suppress(ConnectionError):
            writer.write(head.encode())
            for _ in range(2**31 // len(filler)):
                writer.write(filler)
                await writer.drain()
                await asyncio.sleep(0.01)

    sending = asyncio.create_task(send())
    try:
        answer = await reader.readuntil(b"\r\n\r\n")
        length = int(answer.lower().partition(b"content-length:")[2].split()[0])
        return int(answer.split()[1]), (await reader.readexactly(length)).decode()
    finally:
        sending.cancel()
        writer.transport.abort()


@pytest.mark.parametrize(
    ("path", "scope", "limit"),
    [
        (_WEBHOOK, "read", "1048576 bytes"),
        ("/api/v1/tool-calls", "invoke", "1 MiB"),
        ("/api/v1/knowledge/sources/handbook/documents", "read", "1 MiB"),
        ("/api/v1/knowledge/sources/handbook/documents", "admin", "16 MiB"),
        (f"/api/v1/{_IMPORT}", "admin", "16 MiB"),
        ("/console/sign-in/link", "read", "1 MiB"),
        ("/mcp", "invoke", "too large"),
    ],
)
async def test_a_body_without_end_is_refused(product, path, scope, limit):
    head = (
        f"POST {path} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {await product.token(scope)}\r\n"
        "Content-Type: application/json\r\nTransfer-Encoding: chunked\r\n\r\n"
    )
    status, text = await answer_to(product, head, b"%x\r\n%b\r\n" % (MIB, b" " * MIB))
    assert status == 413
    assert limit in text


@pytest.mark.parametrize("head", ["GET /", "GET / HTTP/1.1\r\nCookie: "])
async def test_a_url_or_header_without_end_is_refused(product, head):
    assert await answer_to(product, head, b"a" * 50_000) == (
        400,
        "The URL and headers are larger than 256 KiB.",
    )


async def test_large_headers_do_not_add_up_over_a_connection(product):
    for _ in range(4):
        assert (
            await product.http.get(f"{product.url}/healthz", headers={"Cookie": "a" * 200_000})
        ).is_success


async def test_the_largest_batch_of_notifications_is_taken(product):
    batch = json.dumps({"value": [{"clientState": "old", "resourceData": {"id": "a" * 900}}] * 1000})
    assert (await product.http.post(product.url + _WEBHOOK, content=batch.ljust(MIB))).status_code == 202


async def test_a_grpc_message(product):
    call = (await product.caller()).invoke("lookup", {"text": "a" * 32 * MIB})
    await refused(call, grpc.StatusCode.RESOURCE_EXHAUSTED, str(32 * MIB))


@pytest.mark.parametrize(
    ("taken", "too_much", "words"),
    [
        ({"text": "a" * 999_000}, {"text": "a" * 1_000_000}, "longer than 1,000,000 characters"),
        (nested(32, "text"), nested(33, "text"), "nest more than 32 deep"),
    ],
    ids=["length", "depth"],
)
async def test_arguments_through_each_interface(product, taken, too_much, words):
    async def answers(arguments):
        token, body = await product.token("invoke"), {"tool": "lookup", "arguments": arguments}
        try:
            over_grpc = (await (await product.caller(token)).invoke("lookup", arguments)).error
        except grpc.aio.AioRpcError as error:
            over_grpc = error.details()
        over_rest = await product.rest("POST", "tool-calls", token, json=body)
        return over_grpc, over_rest.text, (await product.mcp(arguments, token)).text

    product.back.requests.clear()
    assert [words in it for it in await answers(too_much)] == [True] * 3
    assert not product.back.requests
    await answers(taken)
    assert [it["body"] for it in product.back.requests] == [taken] * 3


async def test_json_without_a_bottom(product):
    answer = await product.rest("POST", "tool-calls", content="[" * MIB)
    assert answer.status_code == 400
    assert "recursion limit" in answer.text


async def test_a_tool_that_never_stops_answering_is_cut(product):
    async def endless(request):
        await (response := web.StreamResponse()).prepare(request)
        with suppress(ConnectionError):
            for _ in range(2048):
                await response.write(b"word " * (MIB // 5))
        return response

    product.back.answers["lookup"] = endless
    call = await (await product.caller()).invoke("lookup")
    assert state(call) == "DONE"
    assert 100_000 < len(call.result_json) < 101_000
    assert "more characters are not shown" in call.result_json


async def test_a_huge_answer_of_the_model_is_asked_for_again(product):
    answers = ["a" * 9 * MIB, [Call(COMPLETE, {"reason": "Done."})]]
    product.model.brain = lambda conversation: answers.pop(0)
    run = await product.rest("GET", f"runs/{await product.completed(product.deliver())}")
    assert len(run.content) < MIB
    assert "sent an answer of more than 8 MiB" in product.process.output()


@pytest.mark.parametrize(
    "mail",
    [{"body": "Where is my order?\n" * 500_000}, {"html": "<div>Where is my order?" * 200_000}],
    ids=["text", "nested-html"],
)
async def test_a_huge_mail_gets_its_run_and_the_model_is_told_of_the_cut(product, mail):
    seen = []
    product.model.brain = scripted(lambda it: seen.append(repr(it)) or Call(COMPLETE, {"reason": "Done."}))
    await product.completed(product.deliver(**mail))
    assert "Where is my order?" in seen[0]
    assert "more characters are not shown" in seen[0]
    assert len(seen[0]) < 500_000


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (lambda: bytes(36 * MIB), "larger than 35 MB"),
        (lambda: archive_of(201), "unpacks to more than 200 MB"),
    ],
    ids=["size", "expansion"],
)
async def test_an_attachment_is_refused_and_its_mail_still_worked(product, monkeypatch, content, words):
    monkeypatch.setattr(transport, "MAX_MESSAGE_BYTES", 150 * MIB)  # The most that Exchange can be set to.
    mail, results = EmailMessage(), []
    mail["From"], mail["To"] = CUSTOMER, SUPPORT
    mail.set_content("See the file.")
    mail.add_attachment(content(), "application", "octet-stream", filename="order.docx")
    product.model.brain = scripted(
        Call("mailbox_attachments_read_me", {"file": "order.docx"}),
        lambda it: results.append(it.results[-1].text) or Call(COMPLETE, {"reason": "Done."}),
    )
    await product.completed(product.deliver(mail.as_bytes()))
    assert words in results[0]


async def test_an_archive_for_knowledge(product):
    file = {"name": "manual.docx", "content": base64.b64encode(archive_of(201)).decode()}
    answer = await product.rest("POST", "knowledge/sources/handbook/files", json=file)
    assert (answer.status_code, answer.json()["detail"]) == (422, "It unpacks to more than 200 MB.")


async def test_a_small_file_that_needs_too_much_memory(product):
    with xlsxwriter.Workbook(saved := io.BytesIO()) as book:
        sheet = book.add_worksheet()
        for corner in ("A1", "XFD6000"):
            sheet.write(corner, 1)
    file = {"name": "prices.xlsx", "content": base64.b64encode(saved.getvalue()).decode()}
    answer = await product.rest("POST", "knowledge/sources/handbook/files", json=file)
    assert answer.status_code == 422
    assert "more than 1 GB of memory" in answer.text


async def test_one_long_document_stores_none_of_its_batch(product):
    documents = [{"id": "short", "text": "Hello"}, {"id": "long", "text": "a" * 2_000_001}]
    answer = await product.rest("POST", "knowledge/sources/handbook/documents", json={"documents": documents})
    assert answer.status_code == 422
    assert "2,000,000" in answer.text
    assert (await product.rest("GET", "knowledge/sources/handbook/documents")).json()["items"] == []


async def put_tool(product, name, parameters):
    tool = product.back.tool("lookup", effect="read", parameters=parameters)
    return await product.rest("PUT", f"configuration/tools/{name}", json={"value": tool})


async def test_a_deep_schema(product):
    answer = await put_tool(product, "too_deep", nested(101, "not"))
    assert answer.status_code == 422
    assert "nests more than 100 deep" in answer.text
    schema = {"type": "string"}
    for _ in range(48):
        schema = {"type": "object", "properties": {"a": schema}}
    answer = await put_tool(product, "deep", schema)
    assert answer.is_success, answer.text
    trial = await product.rest("POST", "tools/deep/test", json={"arguments": {"a": {}}})
    assert trial.json()["state"] == "DONE"
    assert '"deep"' in (await product.rest("GET", "tools")).text


async def test_a_schema_that_holds_itself(product):
    schema = {"type": "object", "allOf": [{"$ref": "#"}]}
    assert (await put_tool(product, "circle", schema)).is_success
    assert (await product.rest("POST", "tools/circle/test", json={})).json()["state"] == "DONE"


async def test_a_schema_whose_references_double_the_work(product):
    def doubling(times):
        steps = {f"s{it}": {"allOf": [{"$ref": f"#/$defs/s{it + 1}"}] * 2} for it in range(times)}
        return {"properties": {"a": {"$ref": "#/$defs/s0"}}, "$defs": steps | {f"s{times}": {}}}

    assert (await put_tool(product, "doubled", doubling(10))).is_success
    for times in (40, 2000):
        answer = await put_tool(product, "endless", doubling(times))
        assert answer.status_code == 422
        assert "over 10,000 schemas" in answer.text


def operations(count):
    return json.dumps({"openapi": "3.1.0", "paths": {f"/a{it}": {"get": {}} for it in range(count)}})


@pytest.mark.parametrize(
    ("document", "words"),
    [
        (laughs() + "openapi: *l9", "aliases repeat more than 1,000,000 values"),
        (f"a: &a {'a' * MIB}\nopenapi: [{'*a, ' * 5000}]", "32,000,000 characters"),
        ("a: " + "[" * 101 + "]" * 101, "nests more than 100 deep"),
        (operations(2001), "2,000"),
    ],
    ids=["aliases", "long-aliases", "depth", "operations"],
)
async def test_an_openapi_document(product, document, words):
    answer = await product.rest("POST", _IMPORT, content=document)
    assert answer.status_code == 422
    assert words in answer.text


async def test_imports_that_are_too_large_together(product):
    document = json.loads(operations(2000))
    for item in document["paths"].values():
        item["get"]["parameters"] = [{"in": "query", "name": it, "description": "a" * 300} for it in "abcdef"]
    answer = await product.rest("POST", _IMPORT.replace("dry_run=true", "dry_run=false"), json=document)
    assert "may take 3 MiB" in answer.text
    assert (await product.rest("GET", "tool-catalog?source=openapi")).json()["total"] == 0


async def test_references_that_multiply_are_not_written_out(product):
    schemas = {
        f"s{level}": {"properties": {f"p{it}": {"$ref": f"#/schemas/s{level + 1}"} for it in range(10)}}
        for level in range(30)
    }
    body = {"content": {"application/json": {"schema": {"$ref": "#/schemas/s0"}}}}
    paths = {"/orders": {"post": {"requestBody": body}}}
    document = {"openapi": "3.1.0", "paths": paths, "schemas": schemas | {"s30": {}}}
    answer = await product.rest("POST", _IMPORT, json=document)
    assert len(answer.json()["tools"]) == 1
    assert len(answer.content) < 100_000


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("#" * (8 * MIB + 1), "larger than 8 MiB"),
        (laughs() + "tenant: *l9", "aliases repeat more than 1,000,000 values"),
        ("tenant: " + "[" * 900 + "]" * 900, "nested too deeply"),
    ],
    ids=["size", "aliases", "depth"],
)
async def test_a_configuration_file(product, tmp_path, text, words):
    (file := tmp_path / "tenant.yaml").write_text(text)
    code, printed = await product.command("apply", file)
    assert code == 1
    assert words in printed
    assert len(printed.splitlines()) == 1


async def until_refused(ask):
    """Returns how many were served."""
    served = 0
    for _ in range(50):
        answers = await asyncio.gather(*(ask() for _ in range(10)))
        served += sum(it.status_code != 429 for it in answers)
        if refusals := [it for it in answers if it.status_code == 429]:
            assert "Nothing was done. Try again in 1 s." in refusals[0].text
            assert refusals[0].headers["Retry-After"] == "1"
            return served
    pytest.fail("Nothing was refused.")


@pytest.mark.parametrize("interface", ["rest", "mcp"])
async def test_a_tokens_rate_over_http(product, interface):
    token = await product.token("invoke")

    def ask():
        if interface == "mcp":
            return product.mcp({}, token)
        return product.rest("POST", "tool-calls", token, json={"tool": "lookup"})

    product.back.requests.clear()
    served = await until_refused(ask)
    # A REST call passes two services of this process, and counts once.
    assert len(product.back.requests) == served >= 10 * REQUESTS_PER_SECOND
    await product.assert_serving()
    await asyncio.sleep(1 / REQUESTS_PER_SECOND)
    assert (await ask()).status_code == 200


async def test_a_tokens_rate_over_grpc(product):
    caller = await product.caller()
    answers = await asyncio.gather(*(caller.invoke("lookup") for _ in range(100)), return_exceptions=True)
    refusal = next(it for it in answers if isinstance(it, grpc.aio.AioRpcError))
    assert refusal.code() == grpc.StatusCode.RESOURCE_EXHAUSTED
    await asyncio.sleep(int(refusal.trailing_metadata()["grpc-retry-pushback-ms"]) / 1000)
    assert state(await caller.invoke("lookup")) == "DONE"


async def test_only_a_service_can_call_a_request_counted(product):
    token = await product.token("admin")
    for scheme in ("Counted", "Counted." + "0" * 64, "Zählt"):
        headers = {"Authorization": f"{scheme} {token}".encode()}
        assert (await product.http.get(f"{product.url}/api/v1/tools", headers=headers)).status_code == 401


async def test_the_rate_of_sign_ins_and_of_pages(product):
    link = (await product.rest("POST", "sign-in-links")).json()["url"]

    def sign_in(code="old"):
        return product.http.post(f"{product.url}/console/sign-in/link", data={"code": code})

    await until_refused(sign_in)
    await asyncio.sleep(1)
    assert (await sign_in(link.partition("code=")[2])).status_code == 303
    await until_refused(lambda: product.http.get(f"{product.url}/console/reminders"))
    product.http.cookies.clear()
