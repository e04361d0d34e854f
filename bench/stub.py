"""The model, the tools and the collector: `python -m bench.stub PORT`.

POST /v1/chat/completions   calls the tool whose name ends in "search", then "reply", then answers
POST /tools/NAME            a tool
POST /slow/v1/chat/...      the same model, taking 2 s
POST /v1/traces, metrics    an OTLP receiver that keeps nothing
GET /calls, /exports        how many model and tool calls were answered, and how many batches of spans taken

It is a bare protocol, because whatever CPU it takes is taken from the contender.
"""

import asyncio
import sys
from http import HTTPStatus
from typing import Any, cast

import httptools
import orjson
import uvloop

from bench import workload

# Each step's arguments, by the end of its tool's name.
_STEPS = [
    {"search": orjson.dumps(workload.SEARCH).decode()},
    {
        "reply": orjson.dumps({"text": workload.filler(300)}).decode(),
        "reply_me": orjson.dumps({"body": workload.filler(300)}).decode(),
    },
]
_TOOL_RESULTS = {b"/tools/search": {"results": [workload.filler(301)]}, b"/tools/reply": {"sent": True}}
_MAIL = workload.MAIL.encode()


class Stub:
    def __init__(self) -> None:
        self.calls = {"model": 0, "tool": 0}
        self.exports = {"traces": 0}

    def answer(self, path: bytes, body: bytes) -> tuple[HTTPStatus, object]:
        if path == b"/v1/chat/completions":
            try:
                completion = self._complete(body)
            except (ValueError, KeyError) as error:
                return HTTPStatus.BAD_REQUEST, {"error": {"message": f"Not the workload: {error}"}}
            self.calls["model"] += 1
            return HTTPStatus.OK, completion
        if path in _TOOL_RESULTS:
            self.calls["tool"] += 1
            return HTTPStatus.OK, _TOOL_RESULTS[path]
        if path in (b"/v1/traces", b"/v1/metrics"):
            self.exports["traces"] += path == b"/v1/traces"
            return HTTPStatus.OK, None
        if path in (b"/calls", b"/exports"):
            return HTTPStatus.OK, self.calls if path == b"/calls" else self.exports
        return HTTPStatus.NOT_FOUND, {"error": {"message": f"The workload never calls {path.decode()}"}}

    def _complete(self, body: bytes) -> dict[str, Any]:
        request = orjson.loads(body)
        offered = [tool["function"]["name"] for tool in request["tools"]]
        if _MAIL not in body or len(offered) < len(workload.TOOLS):
            raise ValueError(f"each request carries the whole mail and {len(workload.TOOLS)} tools")

        step = sum(message["role"] == "tool" for message in request["messages"])
        message: dict[str, Any] = {"role": "assistant", "content": workload.FINAL_ANSWER}
        finish_reason = "stop"
        if step < len(_STEPS):
            wanted = _STEPS[step]
            found = ((name, end) for end in wanted for name in offered if name.endswith(end))
            name, end = next(found, ("", ""))
            if not name:
                raise ValueError(f"no tool's name ends in {' or '.join(wanted)}")
            function = {"name": name, "arguments": wanted[end]}
            call = {"id": f"call_{self.calls['model']}", "type": "function", "function": function}
            message |= {"content": None, "tool_calls": [call]}
            finish_reason = "tool_calls"
        return {
            "id": f"chatcmpl-{self.calls['model']}",
            "object": "chat.completion",
            "created": 0,
            "model": request["model"],
            "choices": [{"index": 0, "message": message, "finish_reason": finish_reason}],
            "usage": {"prompt_tokens": 1000, "completion_tokens": 50, "total_tokens": 1050},
        }


class _Connection(asyncio.Protocol):
    def __init__(self, stub: Stub) -> None:
        self._stub = stub
        self._parser = httptools.HttpRequestParser(self)
        self._path = self._body = b""

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        self._parser.feed_data(data)

    def on_url(self, part: bytes) -> None:
        self._path += part

    def on_body(self, part: bytes) -> None:
        self._body += part

    def on_message_complete(self) -> None:
        path = self._path.partition(b"?")[0]
        status, answer = self._stub.answer(path.removeprefix(b"/slow"), self._body)
        self._path = self._body = b""
        body = b"" if answer is None else orjson.dumps(answer)
        head = b"HTTP/1.1 %d %b\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n"
        response = head % (status, status.phrase.encode(), len(body)) + body
        if path.startswith(b"/slow"):
            asyncio.get_running_loop().call_later(workload.SLOW_TURN_SECONDS, self._transport.write, response)
        else:
            self._transport.write(response)


async def _serve(port: int) -> None:
    stub = Stub()
    loop = asyncio.get_running_loop()
    server = await loop.create_server(lambda: _Connection(stub), "127.0.0.1", port, backlog=4096)
    print("listening", flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    uvloop.run(_serve(int(sys.argv[1])))
