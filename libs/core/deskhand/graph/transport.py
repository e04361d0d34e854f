"""Tokens, throttling and retries for every Graph request. A write of unknown outcome is never repeated."""

import asyncio
import json
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from io import BytesIO
from typing import Any
from urllib.parse import quote

import aiohttp
import orjson
from kiota_abstractions.method import Method
from kiota_abstractions.request_information import RequestInformation
from yarl import URL

from deskhand import metrics
from deskhand.catalog.applications import ApplicationName
from deskhand.catalog.tenant import Tenant
from deskhand.db import Database
from deskhand.errors import DeskhandError, OutcomeUnknown, Unavailable
from deskhand.graph.entra import Entra
from deskhand.graph.lanes import Lane, SharedLane
from deskhand.settings import Settings
from deskhand.values import digest

Json = dict[str, Any]

_TIMEOUT = aiohttp.ClientTimeout(total=60, sock_connect=10)
_IMMUTABLE = 'IdType="ImmutableId"'
_NEVER_SENT = (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError)
# Outlook's limit does not apply to the directory.
_CONCURRENT_IN_DIRECTORY = 64


class GraphRefusal(DeskhandError):
    """Graph answered, and did nothing."""

    def __init__(self, status: int, code: str, message: str) -> None:
        super().__init__(f"Microsoft Graph refused the request ({status} {code}): {message}")
        self.status = status
        self.code = code


class Graph:
    def __init__(self, settings: Settings, http: aiohttp.ClientSession, database: Database) -> None:
        self.base_url = f"{settings.graph_url}/v1.0"
        self.http = http
        self.entra = Entra(settings, http)
        self._database = database
        self._lanes: dict[tuple[str, str], Lane] = {}

    # The SDK's builders only make URLs here. They are imported late because most services need none.
    @cached_property
    def users(self) -> Any:
        from msgraph.generated.users.users_request_builder import UsersRequestBuilder

        return UsersRequestBuilder(self, {"baseurl": self.base_url})

    @cached_property
    def groups(self) -> Any:
        from msgraph.generated.groups.groups_request_builder import GroupsRequestBuilder

        return GroupsRequestBuilder(self, {"baseurl": self.base_url})

    @cached_property
    def subscriptions(self) -> Any:
        from msgraph.generated.subscriptions.subscriptions_request_builder import SubscriptionsRequestBuilder

        return SubscriptionsRequestBuilder(self, {"baseurl": self.base_url})

    def session(self, tenant: Tenant, application: ApplicationName, mailbox: str = "") -> "Session":
        if (key := (tenant.identity(application), mailbox)) not in self._lanes:
            self._lanes[key] = (
                SharedLane(self._database, tenant.name, digest(key))
                if mailbox
                else Lane(_CONCURRENT_IN_DIRECTORY)
            )
        return Session(self, tenant, application, self._lanes[key])

    async def close(self) -> None:
        await asyncio.gather(*(lane.close() for lane in self._lanes.values()))


def url_of(resource: Any, **query: str | int) -> str:
    """A builder's URL, with OData options such as `select` and `top`."""
    ids = dict(resource.path_parameters)
    base = ids.pop("baseurl")
    if not all(map(is_segment, ids.values())):
        raise GraphRefusal(400, "ErrorInvalidIdMalformed", "The id is malformed.")
    layout = _layout(resource.url_template, tuple(ids), tuple(query))
    return layout.format(base, *(quote(str(it), safe="") for it in (*ids.values(), *query.values())))


@lru_cache(maxsize=1000)
def _layout(template: str, ids: tuple[str, ...], options: tuple[str, ...]) -> str:
    """A format string. The SDK expands a template letter by letter, which takes as long as a request."""
    names = ("baseurl", *ids, *(f"%24{name}" for name in options))
    request = RequestInformation(Method.GET, template, {name: f"~{it}~" for it, name in enumerate(names)})
    return re.sub(r"~(\d+)~", r"{\1}", request.url)


def is_segment(text: str) -> bool:
    """Graph decodes a path before it splits it, so such an id could name another resource."""
    return bool(text.strip(". ")) and text.isprintable() and "/" not in text and "\\" not in text


def literal(text: str) -> str:
    """Text as an OData string."""
    return "'" + text.replace("'", "''") + "'"


@dataclass(frozen=True)
class Session:
    """One application's requests about one mailbox, or about the directory."""

    graph: Graph
    tenant: Tenant
    application: ApplicationName
    lane: Lane
    has_slot: bool = False

    @asynccontextmanager
    async def ready(self) -> AsyncIterator["Session"]:
        """A session whose next request goes at once: it has its slot and its token."""
        async with self.lane.slot():
            await self.graph.entra.token(self.tenant, self.application)
            yield replace(self, has_slot=True)

    async def get(self, url: str, prefer: str = "") -> Json:
        return await self.request("GET", url, prefer=prefer)

    async def pages(self, url: str, prefer: str = "") -> AsyncIterator[Json]:
        while url:
            yield (page := await self.get(url, prefer))
            url = page.get("@odata.nextLink", "")

    async def collect(self, url: str) -> list[Json]:
        return [item async for page in self.pages(url) for item in page["value"]]

    async def ask(self, url: str, body: Json, prefer: str = "") -> Json:
        """A POST that only reads, such as getMailTips, and so may be repeated."""
        try:
            return await self.request("POST", url, body, prefer)
        except OutcomeUnknown as unanswered:
            raise Unavailable(str(unanswered)) from None

    async def download(self, url: str) -> bytes:
        """The bytes of a `$value`."""
        return await self._exchange("GET", url, None, {})

    async def request(
        self, method: str, url: str, body: Json | None = None, prefer: str = "", if_match: str = ""
    ) -> Json:
        """Raises Unavailable when nothing happened, and OutcomeUnknown when a write may have."""
        headers = {"Prefer": f"{_IMMUTABLE}, {prefer}"} if prefer else {}
        content = await self._exchange(
            method, url, body, headers | ({"If-Match": if_match} if if_match else {})
        )
        try:
            return _parse(content) if content else {}
        except json.JSONDecodeError as error:
            raise _unanswered(method, error) from None

    async def _exchange(self, method: str, url: str, body: Json | None, headers: dict[str, str]) -> bytes:
        if not url.startswith(self.graph.base_url + "/"):
            raise GraphRefusal(410, "ForeignLink", "The link does not lead to Graph, so no token goes there.")
        async with nullcontext() if self.has_slot else self.lane.slot():
            try:
                return await self._send(method, url, body, headers, fresh_token=False)
            except GraphRefusal as refusal:
                if refusal.status != 401:
                    raise
            return await self._send(method, url, body, headers, fresh_token=True)

    async def _send(
        self, method: str, url: str, body: Json | None, own_headers: dict[str, str], fresh_token: bool
    ) -> bytes:
        token = await self.graph.entra.token(self.tenant, self.application, fresh=fresh_token)
        headers = {
            "Authorization": f"Bearer {token.value}",
            "Content-Type": "application/json",
            "Prefer": _IMMUTABLE,
            **own_headers,
        }
        try:
            async with self.graph.http.request(
                method,
                URL(url, encoded=True),
                data=None if body is None else _payload(body),
                headers=headers,
                timeout=_TIMEOUT,
                allow_redirects=False,
                middlewares=() if method == "GET" else (_only_once,),
            ) as response:
                content = await response.read()
        except _NEVER_SENT:
            raise Unavailable("Microsoft Graph is not reachable.") from None
        except (aiohttp.ClientError, TimeoutError) as error:
            raise _unanswered(method, error) from None
        if response.status < 300:
            return content
        asked = response.headers.get("Retry-After", "")
        wait = float(asked) if asked.replace(".", "", 1).isdecimal() else None
        if response.status == 429:
            wait = 1 if wait is None else wait
            self.lane.throttle(wait)
            metrics.THROTTLED.count({"upstream": "graph"})
            raise Unavailable("Microsoft Graph is throttling this mailbox.", wait)
        if response.status >= 500 or response.status == 408:
            failure = f"Microsoft Graph answered {response.status}."
            raise Unavailable(failure, wait) if method == "GET" else OutcomeUnknown(failure)
        raise _refusal(response.status, content)


def _payload(body: Json) -> bytes | BytesIO:
    """aiohttp asks for a stream from a megabyte on."""
    content = orjson.dumps(body)
    return BytesIO(content) if len(content) > 2**20 else content


def _unanswered(method: str, error: Exception) -> DeskhandError:
    kind = Unavailable if method == "GET" else OutcomeUnknown
    return kind(f"Microsoft Graph did not answer ({type(error).__name__}).")


async def _only_once(
    request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
) -> aiohttp.ClientResponse:
    """aiohttp repeats a PUT or DELETE that fails with one of these errors."""
    try:
        return await send(request)
    except _NEVER_SENT:
        raise
    except (aiohttp.ClientOSError, aiohttp.ServerDisconnectedError) as error:
        raise aiohttp.ClientConnectionError from error


def _parse(content: bytes) -> Json:
    try:
        parsed: Json = orjson.loads(content)
    except orjson.JSONDecodeError:
        # orjson refuses half a surrogate pair, and one such subject would block a whole page of mail.
        text = json.dumps(json.loads(content.decode(errors="replace")), ensure_ascii=False)
        parsed = json.loads(text.encode(errors="replace"))
    return parsed


def _refusal(status: int, content: bytes) -> GraphRefusal:
    try:
        error = orjson.loads(content)["error"]
        return GraphRefusal(status, error["code"], error["message"])
    except (ValueError, KeyError, TypeError):
        return GraphRefusal(status, "", "It gave no reason.")
