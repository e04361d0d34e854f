"""Stands in for the user's own HTTP systems, with the answers that a scenario gives."""

import re
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from typing import Any, Self
from urllib.parse import parse_qsl, unquote

import orjson
from aiohttp import web

from deskhand.catalog.config.own_tools import FORM_ENCODED
from deskhand_cli.output import one_line
from deskhand_cli.rehearsal.matching import all_hold
from deskhand_cli.rehearsal.world import Answer
from deskhand_gateway.tools.http.encoding import PLACEHOLDER
from deskhand_sandbox.loopback import on_loopback

TOKEN = "opens-only-the-stand-in"
_ADDRESS = re.compile(r"(?:https?://[^/?]+)?([^?]*)(.*)")


class Canned:
    url = ""

    def __init__(self, answers: Mapping[str, Sequence[Answer]]) -> None:
        self._answers = answers
        # By the first segment of a request's path: whose it is, and the rest of its path's template.
        self._owners: list[tuple[str, str | None]] = []
        self.unanswered: list[str] = []

    @property
    def names(self) -> set[str]:
        return {name for name, _ in self._owners}

    def for_tool(self, name: str, url: str) -> str:
        """In place of `url`, with its path and query."""
        path, query = _ADDRESS.findall(url)[0]
        self._owners.append((name, path))
        return f"{self.url}/{len(self._owners) - 1}{path}{query}"

    def for_connection(self, name: str) -> str:
        self._owners.append((name, None))
        return f"{self.url}/{len(self._owners) - 1}"

    @asynccontextmanager
    async def serve(self) -> AsyncIterator[Self]:
        app = web.Application(client_max_size=2**25)
        app.router.add_post("/token", _token)
        app.router.add_route("*", r"/{owner:\d+}{path:.*}", self._answer)
        async with on_loopback(app) as self.url:
            yield self

    async def _answer(self, request: web.Request) -> web.Response:
        name, template = self._owners[int(request.match_info["owner"])]
        path = request.rel_url.raw_path.removeprefix(f"/{request.match_info['owner']}")
        fields = {"method": request.method, "path": unquote(path)} if template is None else {}
        fields |= _grouped(list(request.query.items())) | await _body(request) | _in_path(template, path)
        for answer in self._answers.get(name, ()):
            if all_hold(answer.when, fields):
                if isinstance(answer.body, str):
                    return web.Response(text=answer.body, status=answer.status)
                return web.json_response({} if answer.body is None else answer.body, status=answer.status)
        self.unanswered.append(f"world.answers has no answer for {name}, which was sent {one_line(fields)}")
        return web.json_response({"error": "The scenario has no answer for this request."}, status=404)


async def _token(request: web.Request) -> web.Response:
    return web.json_response({"access_token": TOKEN, "token_type": "bearer"})


def _in_path(template: str | None, path: str) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for wanted, segment in zip((template or "").split("/"), path.split("/"), strict=False):
        parts = PLACEHOLDER.split(wanted)
        if values := re.fullmatch("(.*)".join(map(re.escape, parts[::2])), unquote(segment), re.DOTALL):
            found |= dict(zip(parts[1::2], values.groups(), strict=True))
    return found


async def _body(request: web.Request) -> dict[str, Any]:
    content = await request.read()
    if request.content_type == FORM_ENCODED:
        return _grouped(parse_qsl(content.decode(errors="replace")))
    with suppress(orjson.JSONDecodeError):
        body = orjson.loads(content)
        return body if isinstance(body, dict) else {"body": body}
    return {}


def _grouped(pairs: Sequence[tuple[str, str]]) -> dict[str, Any]:
    values: dict[str, list[str]] = {}
    for name, value in pairs:
        values.setdefault(name, []).append(value)
    return {name: found[0] if len(found) == 1 else found for name, found in values.items()}
