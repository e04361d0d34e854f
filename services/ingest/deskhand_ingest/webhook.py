"""Where Graph posts change and lifecycle notifications. Only the client state proves who sent one."""

import asyncio
import hmac
import logging

from cachetools import TTLCache
from fastapi import Request, Response
from fastapi.responses import PlainTextResponse
from pydantic import AliasPath, BaseModel, Field, ValidationError
from starlette.requests import ClientDisconnect

from deskhand.catalog.tokens import hash_secret
from deskhand.db import OUTAGES, Row
from deskhand.errors import NotFound
from deskhand.ids import parse_id
from deskhand.values import describe_errors
from deskhand_ingest.mailboxes import Mailboxes
from deskhand_ingest.mails import Mails
from deskhand_ingest.priority import Priority

log = logging.getLogger(__name__)

LARGEST_BODY = 1024 * 1024
_REMEMBER_SECONDS = 5


class Notification(BaseModel):
    client_state: str | None = Field(None, validation_alias="clientState")
    lifecycle_event: str | None = Field(None, validation_alias="lifecycleEvent")
    message_id: str | None = Field(
        None, validation_alias=AliasPath("resourceData", "id"), pattern=r"^[!-~]{1,1024}$"
    )


class Batch(BaseModel):
    value: list[Notification] = Field(fail_fast=True)


class Webhook:
    def __init__(self, mailboxes: Mailboxes, mails: Mails, priority: Priority) -> None:
        self._mailboxes = mailboxes
        self._mails = mails
        self._priority = priority
        self._listeners: TTLCache[str, Row] = TTLCache(50_000, _REMEMBER_SECONDS)

    async def receive(self, request: Request) -> Response:
        if (token := request.query_params.get("validationToken")) is not None:
            return _text(200, token)
        try:
            mailbox = parse_id(request.path_params["mailbox"], "mailbox")
            if (body := await _read(request)) is None:
                return _text(413, f"A batch of notifications may have {LARGEST_BODY} bytes at most.")
            with self._priority.request():
                await self._store(mailbox, Batch.model_validate_json(body).value)
        except NotFound:
            return _text(404, "This is not the notification URL of a mailbox.")
        except ValidationError as error:
            return _text(
                400, f"This is not a batch of Graph notifications: {describe_errors(error.errors())}"
            )
        except ClientDisconnect:
            return _text(400, "The body is incomplete.")
        except OUTAGES:
            return _text(503, "The database is not reachable.")  # Graph sends the batch again.
        # Also for a wrong client state: an error would only make Graph repeat it for hours.
        return Response(status_code=202)

    async def _store(self, mailbox: str, batch: list[Notification]) -> None:
        listener = self._listeners.get(mailbox)
        genuine = _genuine(batch, listener)
        if len(genuine) < len(batch):
            # Another replica may have just made a new subscription.
            if listener := await self._mailboxes.listener(mailbox):
                self._listeners[mailbox] = listener
            if ignored := len(batch) - len(genuine := _genuine(batch, listener)):
                log.warning(
                    "Ignored %d notifications with a wrong clientState for mailbox %s", ignored, mailbox
                )
        if listener is None:
            return
        tenant, address = listener["tenant"], listener["address"]
        message_ids = dict.fromkeys(None if it.lifecycle_event else it.message_id for it in genuine)
        # Every lifecycle event has the same cure: a turn renews or replaces the subscription, then syncs.
        await asyncio.gather(
            *(
                self._mails.notice(tenant, address, it)
                if it
                else self._mailboxes.ask_for_turn(tenant, address)
                for it in message_ids
            )
        )


def _genuine(batch: list[Notification], listener: Row | None) -> list[Notification]:
    if listener is None:
        return []
    expected = listener["client_state_hash"]
    return [
        it for it in batch if it.client_state and hmac.compare_digest(hash_secret(it.client_state), expected)
    ]


async def _read(request: Request) -> bytearray | None:
    """None as soon as the body is known to be too large."""
    if int(request.headers.get("content-length", 0)) > LARGEST_BODY:
        return None
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > LARGEST_BODY:
            return None
    return body


def _text(status: int, text: str) -> Response:
    # The handshake echoes what anyone sends, so no browser may take it for a page.
    return PlainTextResponse(text, status, {"X-Content-Type-Options": "nosniff"})
