"""Subscriptions, and the webhook calls that they cause."""

import asyncio
import contextlib
import time
from collections import defaultdict
from collections.abc import AsyncIterator
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import Any

import aiohttp
from yarl import URL

from deskhand_sandbox.microsoft.background import Background
from deskhand_sandbox.microsoft.errors import bad_request
from deskhand_sandbox.microsoft.faults import Faults
from deskhand_sandbox.microsoft.mail.message import Message
from deskhand_sandbox.microsoft.stamps import iso, new_guid, now
from deskhand_sandbox.microsoft.store import Record, Store

BATCH_SIZE = 20
FIRST_TIMEOUT_SECONDS = 3
TIMEOUT_SECONDS = 10
RETRY_FOR_SECONDS = 4 * 3600
FIRST_BACKOFF_SECONDS = 0.1
LONGEST_BACKOFF_SECONDS = 30


@dataclass(kw_only=True, eq=False)
class Subscription(Record):
    tenant_id: str
    client_id: str
    mailbox_id: str
    folder_id: str | None
    resource: str
    change_types: list[str]
    notification_url: str
    lifecycle_url: str | None
    client_state: str | None
    expires_at: datetime
    immutable_ids: bool
    paused: bool = False


class Notifier:
    def __init__(self, store: Store, faults: Faults, background: Background) -> None:
        self._store = store
        self._faults = faults
        self._background = background
        self._subscriptions: dict[str, Subscription] = {}
        self._by_mailbox: defaultdict[str, list[Subscription]] = defaultdict(list)
        self._outbox: defaultdict[str, list[dict[str, Any]]] = defaultdict(list)
        self._session: aiohttp.ClientSession
        for subscription in store.load(Subscription):
            self.add(subscription)

    @contextlib.asynccontextmanager
    async def connected(self) -> AsyncIterator[None]:
        async with aiohttp.ClientSession(cookie_jar=aiohttp.DummyCookieJar()) as self._session:
            yield

    def live(self) -> dict[str, Subscription]:
        moment = now()
        for subscription in [s for s in self._subscriptions.values() if s.expires_at <= moment]:
            self.remove(subscription)
        return self._subscriptions

    def find(self, subscription_id: str) -> Subscription | None:
        found = self._subscriptions.get(subscription_id)
        return found if found and found.expires_at > now() else None

    def on_mailbox(self, mailbox_id: str) -> list[Subscription]:
        moment = now()
        return [s for s in self._by_mailbox[mailbox_id] if s.expires_at > moment]

    def add(self, subscription: Subscription) -> None:
        self._subscriptions[subscription.id] = subscription
        self._by_mailbox[subscription.mailbox_id].append(subscription)
        self._store.save(subscription)

    def remove(self, subscription: Subscription) -> None:
        del self._subscriptions[subscription.id]
        self._by_mailbox[subscription.mailbox_id].remove(subscription)
        self._store.delete(subscription)

    def reauthorize(self, subscription: Subscription) -> None:
        subscription.paused = False
        self._store.save(subscription)

    def remove_all(self, notify: bool) -> None:
        for subscription in list(self.live().values()):
            self.remove(subscription)
            if notify:
                self._lifecycle_event(subscription, "subscriptionRemoved")

    def require_reauthorization(self) -> None:
        for subscription in self.live().values():
            subscription.paused = True
            self._store.save(subscription)
            self._lifecycle_event(subscription, "reauthorizationRequired")

    def announce(self, change_type: str, message: Message) -> None:
        for subscription in self.on_mailbox(message.mailbox_id):
            watched = subscription.folder_id in (None, message.folder_id)
            if subscription.paused or not watched or change_type not in subscription.change_types:
                continue
            if dropped := self._faults.strike("drop_notifications"):
                if dropped.options.missed:
                    self._lifecycle_event(subscription, "missed")
                continue
            notification = _change_notification(subscription, change_type, message)
            self._queue(subscription.notification_url, notification)
            if self._faults.strike("repeat_notifications"):
                self._background.run(partial(self._post, subscription.notification_url, [notification]))

    async def validate(self, url: str) -> None:
        """The handshake: the endpoint must echo the decoded token as plain text."""
        token = (
            f"Validation: Testing client application reachability for subscription Request-Id: {new_guid()}"
        )
        try:
            async with self._session.post(
                URL(url).extend_query(validationToken=token),
                headers={"Content-Type": "text/plain; charset=utf-8"},
                timeout=aiohttp.ClientTimeout(total=TIMEOUT_SECONDS),
                allow_redirects=False,
            ) as response:
                answer = (response.status, response.content_type, await response.read())
        except (aiohttp.ClientError, TimeoutError) as error:
            problem = f"{url} did not answer ({type(error).__name__})"
        else:
            if answer == (200, "text/plain", token.encode()):
                return
            problem = f"{url} must answer 200 with the token as text/plain; it gave {answer[0]} {answer[1]}"
        raise bad_request(f"Subscription validation request failed. {problem}.", "ValidationError")

    def _lifecycle_event(self, subscription: Subscription, event: str) -> None:
        if subscription.lifecycle_url:
            self._queue(subscription.lifecycle_url, {**_envelope(subscription), "lifecycleEvent": event})

    def _queue(self, url: str, notification: dict[str, Any]) -> None:
        if not self._outbox:
            self._background.run(self._send_outbox)
        self._outbox[url].append(notification)

    async def _send_outbox(self) -> None:
        self._store.flush()  # Nobody may hear of a change that a crash could still undo.
        while self._outbox:
            url, waiting = self._outbox.popitem()
            for start in range(0, len(waiting), BATCH_SIZE):
                self._background.run(partial(self._post, url, waiting[start : start + BATCH_SIZE]))

    async def _post(self, url: str, batch: list[dict[str, Any]]) -> None:
        give_up_at = time.monotonic() + RETRY_FOR_SECONDS
        seconds, backoff = FIRST_TIMEOUT_SECONDS, FIRST_BACKOFF_SECONDS
        while time.monotonic() < give_up_at:
            timeout = aiohttp.ClientTimeout(sock_connect=seconds, sock_read=seconds)
            with contextlib.suppress(aiohttp.ClientError, TimeoutError):
                async with self._session.post(
                    url, json={"value": batch}, timeout=timeout, allow_redirects=False
                ) as response:
                    if 200 <= response.status < 300:
                        return
            await asyncio.sleep(backoff)
            seconds, backoff = TIMEOUT_SECONDS, min(backoff * 2, LONGEST_BACKOFF_SECONDS)


def _envelope(subscription: Subscription) -> dict[str, Any]:
    return {
        "subscriptionId": subscription.id,
        "subscriptionExpirationDateTime": iso(subscription.expires_at),
        "clientState": subscription.client_state,
        "tenantId": subscription.tenant_id,
    }


def _change_notification(subscription: Subscription, change_type: str, message: Message) -> dict[str, Any]:
    message_id = message.id if subscription.immutable_ids else message.ordinary_id
    # Graph spells the resource both ways.
    spelling = "Users/{}/Messages/{}" if message.sequence % 2 else "Users('{}')/messages('{}')"
    resource = spelling.format(message.mailbox_id, message_id)
    return {
        **_envelope(subscription),
        "changeType": change_type,
        "resource": resource,
        "resourceData": {
            "@odata.type": "#Microsoft.Graph.Message",
            "@odata.id": resource,
            "@odata.etag": message.etag,
            "id": message_id,
        },
    }
