"""One round trip to a model. Subclasses supply a wire format.

The vendors' SDKs cost about twelve times the CPU per call, so requests go out through aiohttp.
"""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar
from weakref import WeakKeyDictionary

import aiohttp
import orjson
from yarl import URL

from deskhand import metrics
from deskhand.models.errors import ModelUnavailable, failure, refusal
from deskhand.models.settings import ModelSettings
from deskhand.models.types import Brief, Json, Message, Reply, ToolSpec

_LARGEST_ANSWER = 8 * 2**20


@dataclass(frozen=True)
class Endpoint:
    provider: str
    base_url: URL
    headers: Mapping[str, str] = field(repr=False)


@dataclass(frozen=True)
class EncodedBrief:
    instructions: orjson.Fragment
    tools: Mapping[str, orjson.Fragment]

    def tools_without(self, withdrawn: Collection[str]) -> list[orjson.Fragment]:
        return [tool for name, tool in self.tools.items() if name not in withdrawn]


class Client(ABC):
    path: ClassVar[str]
    brief_options: ClassVar[int | None] = None

    def __init__(
        self, name: str, endpoint: Endpoint, settings: ModelSettings, http: aiohttp.ClientSession
    ) -> None:
        self.provider = endpoint.provider
        self.name = name
        self._settings = settings
        self._http = http
        self._url = endpoint.base_url.joinpath(self.path).with_query(endpoint.base_url.query)
        self._headers = {"Content-Type": "application/json", **endpoint.headers}
        self._timeout = aiohttp.ClientTimeout(total=settings.model_timeout)
        self._briefs: WeakKeyDictionary[Brief, EncodedBrief] = WeakKeyDictionary()

    @abstractmethod
    def _instructions(self, brief: Brief) -> Any: ...

    @abstractmethod
    def _tool(self, tool: ToolSpec) -> Json: ...

    @abstractmethod
    def _request(
        self, brief: EncodedBrief, messages: Sequence[Message], withdrawn: Collection[str]
    ) -> Json: ...

    @abstractmethod
    def _read(self, answer: Json, messages: Sequence[Message]) -> Reply: ...

    async def reply(
        self, brief: Brief, messages: Sequence[Message], withdrawn: Collection[str] = ()
    ) -> Reply:
        try:
            body = orjson.dumps(self._request(self._encoded(brief), messages, withdrawn))
        except orjson.JSONEncodeError:
            raise refusal("the conversation cannot be written as JSON") from None
        answer = await self._post(body)
        try:
            return self._read(answer, messages)
        except (LookupError, TypeError, AttributeError, ValueError):
            raise self._unavailable(f"sent an answer that is not in the format of /{self.path}") from None

    def _encoded(self, brief: Brief) -> EncodedBrief:
        if (encoded := self._briefs.get(brief)) is None:
            encoded = self._briefs[brief] = EncodedBrief(
                self._fragment(self._instructions(brief)),
                {tool["name"]: self._fragment(self._tool(tool)) for tool in brief.tools},
            )
        return encoded

    def _fragment(self, value: Any) -> orjson.Fragment:
        return orjson.Fragment(orjson.dumps(value, option=self.brief_options))

    async def _post(self, body: bytes) -> Json:
        try:
            # A redirect would carry the key to another host.
            async with self._http.post(
                self._url, data=body, headers=self._headers, timeout=self._timeout, allow_redirects=False
            ) as response:
                content = bytearray()
                while more := await response.content.readany():
                    content += more
                    if len(content) > _LARGEST_ANSWER:
                        raise self._unavailable(f"sent an answer of more than {_LARGEST_ANSWER >> 20} MiB")
        except TimeoutError:
            raise self._unavailable(f"did not answer within {self._timeout.total:g} s") from None
        except aiohttp.ClientError as error:
            # Not chained: some of aiohttp's errors print the request's headers.
            raise self._unavailable(f"cannot be reached ({type(error).__name__})") from None
        try:
            answer = orjson.loads(content)
        except orjson.JSONDecodeError:
            answer = content.decode(errors="replace")
        if response.status == 429:
            metrics.THROTTLED.count({"upstream": "model"})
        if response.status != 200 or (isinstance(answer, dict) and answer.get("error")):
            raise failure(response.status, answer, response.headers)
        if not isinstance(answer, dict):
            raise self._unavailable("sent an answer that is not a JSON object")
        return answer

    def _unavailable(self, what: str) -> ModelUnavailable:
        return ModelUnavailable(f"Model call failed: {self._url.origin()} {what}")
