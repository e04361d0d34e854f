"""Who is looking at a page, and what they have sent with a form."""

import hmac
from dataclasses import dataclass, field
from typing import Annotated

from fastapi import Depends, Request

from deskhand.errors import Forbidden
from deskhand_console.api.callers import Caller
from deskhand_console.sign_in.sessions import Sessions
from deskhand_console.web.bodies import Upload, read_form


class SignedOut(Exception):
    pass


@dataclass(frozen=True)
class SignedIn:
    # For the operations behind the REST API, so that a page can do just what a token could.
    caller: Caller
    csrf: str = field(repr=False)


async def _visitor(request: Request) -> SignedIn:
    """Anything but a GET must carry the session's CSRF token, so no route can forget to ask for it."""
    sessions: Sessions = request.app.state.sessions
    secret = request.cookies.get(sessions.cookie, "")
    if not (caller := await sessions.caller(secret)):
        raise SignedOut
    request.state.visitor = visitor = SignedIn(caller, hmac.digest(secret.encode(), b"csrf", "sha256").hex())
    if request.method != "GET":
        given = (await _form(request)).get("csrf", "")
        if not hmac.compare_digest(given.encode(), visitor.csrf.encode()):
            raise Forbidden("This form is from an earlier sign-in, so nothing was done. Open it again.")
    return visitor


async def _form(request: Request) -> dict[str, str]:
    if not hasattr(request.state, "form"):
        fields, request.state.uploads = await read_form(request)
        request.state.form = {name: value.replace("\r\n", "\n").replace("\0", "") for name, value in fields}
    form: dict[str, str] = request.state.form
    return form


async def _uploads(request: Request) -> list[Upload]:
    await _form(request)
    uploads: list[Upload] = request.state.uploads
    return uploads


Visitor = Annotated[SignedIn, Depends(_visitor)]
Form = Annotated[dict[str, str], Depends(_form)]
Uploads = Annotated[list[Upload], Depends(_uploads)]
