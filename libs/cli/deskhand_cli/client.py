"""The REST client behind the commands."""

import json as jsonlib
import os
import sys
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from deskhand import errors
from deskhand_cli.folder import DEMO_TOKEN, LOCAL_TOKEN, DataFolder

if TYPE_CHECKING:
    import httpx

_PREFIX = "/api/v1"
_ERRORS: dict[int, type[errors.DeskhandError]] = {
    401: errors.Unauthenticated,
    403: errors.Forbidden,
    404: errors.NotFound,
    409: errors.Conflict,
}


class Api:
    """Paths are relative to /api/v1. Answers are parsed JSON, and problems are raised as domain errors."""

    def __init__(self, http: "httpx.Client") -> None:
        self._http = http

    def get(self, path: str, params: Mapping[str, Any] = {}) -> Any:
        return self._request("GET", path, params)

    def post(self, path: str, json: object = None, params: Mapping[str, Any] = {}) -> Any:
        return self._request("POST", path, params, json)

    def delete(self, path: str) -> Any:
        return self._request("DELETE", path, {})

    def items(self, path: str, params: Mapping[str, Any] = {}) -> Iterator[dict[str, Any]]:
        """A list's items, fetching each page when it is reached."""
        page = self.get(path, params)
        yield from page["items"]
        while page["next"]:
            page = self.get(path, {**params, "cursor": page["next"]})
            yield from page["items"]

    def _request(self, method: str, path: str, params: Mapping[str, Any], body: object = None) -> Any:
        import httpx

        query = {name: value for name, value in params.items() if value is not None}
        content = body if body is None or isinstance(body, bytes) else jsonlib.dumps(body)
        try:
            response = self._http.request(method, path, params=query, content=content)
        except httpx.TransportError as error:
            cause = str(error) or type(error).__name__
            raise errors.Unavailable(f"No answer from {self._http.base_url}: {cause}") from None
        status = response.status_code
        if status == 204:
            return None
        kind = response.headers.get("content-type", "")
        if response.is_success and kind.startswith("application/json"):
            return response.json()
        if kind.startswith("application/problem+json"):
            failure = _ERRORS.get(status, errors.Invalid if status < 500 else errors.Unavailable)
            raise failure(response.json().get("detail", response.reason_phrase))
        raise errors.Unavailable(f"{self._http.base_url} answered {status}, and not as Deskhand's API does.")


@contextmanager
def connect(data: Path | None) -> Iterator[Api]:
    """A named data folder comes first, then DESKHAND_API_URL, then the default folder."""
    url, token = (os.environ.get(f"DESKHAND_{name}", "").strip() for name in ("API_URL", "TOKEN"))
    if data or not url:
        folder = DataFolder(data)
        if not (running := folder.running()):
            raise errors.Unavailable(
                f"No `deskhand up` is running in {folder.path}. Start one, name its folder with --data, "
                "or set DESKHAND_API_URL and DESKHAND_TOKEN."
            )
        # Beside DESKHAND_API_URL, the variable's token belongs to that other installation.
        if url or not token:
            tokens = folder.tokens()
            kept = tokens[choose_tenant(tokens, os.environ.get("DESKHAND_TENANT"))]
            token = kept.get(DEMO_TOKEN) or kept[LOCAL_TOKEN]
        url = running["api_url"]
    with open_api(url, token) as api:
        yield api


@contextmanager
def open_api(url: str, token: str) -> Iterator[Api]:
    # httpx would import a command line of its own, which takes longer than all the rest of it.
    sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]
    import httpx

    if not (token and token.isascii() and token.isprintable()):
        raise errors.Invalid("Set DESKHAND_TOKEN to a token from `deskhand tokens create`.")
    try:
        base = httpx.URL(url.rstrip("/").removesuffix(_PREFIX) + _PREFIX)
    except httpx.InvalidURL as error:
        raise errors.Invalid(f"DESKHAND_API_URL is not a URL: {error}") from None
    with httpx.Client(
        base_url=base,
        headers={"authorization": f"Bearer {token}", "content-type": "application/json"},
        verify=base.scheme != "http",  # Loading certificates is slow, and no redirect is followed.
        timeout=httpx.Timeout(None, connect=10),  # Indexing takes as long as it takes.
        trust_env=base.host not in ("127.0.0.1", "localhost", "::1"),  # No proxy can reach our loopback.
    ) as http:
        yield Api(http)


def segment(text: str) -> str:
    """Text as one part of a path. Dots too, or `..` would climb out of it."""
    return quote(text.strip(), safe="", errors="replace").replace(".", "%2E")


def choose_tenant(known: Collection[str], wanted: str | None) -> str:
    names = ", ".join(sorted(known))
    if not known:
        raise errors.NotFound("There is no tenant yet. `deskhand apply FILE` creates one.")
    if wanted and wanted not in known:
        raise errors.NotFound(f"There is no tenant {wanted}. The tenants are: {names}.")
    if not wanted and len(known) > 1:
        raise errors.Invalid(f"Set DESKHAND_TENANT to one of: {names}.")
    return wanted or next(iter(known))
