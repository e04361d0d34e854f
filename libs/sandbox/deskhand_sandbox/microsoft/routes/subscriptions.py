"""Subscriptions to changes in a mailbox's messages."""

import re
from datetime import datetime, timedelta

from aiohttp import web
from pydantic import AwareDatetime, Field

from deskhand_sandbox.microsoft.errors import GraphError, bad_request, item_not_found
from deskhand_sandbox.microsoft.notifications import Subscription
from deskhand_sandbox.microsoft.stamps import iso, now
from deskhand_sandbox.microsoft.web.call import Call, Json, Payload, json_response
from deskhand_sandbox.microsoft.web.routing import Routes, normalize
from deskhand_sandbox.microsoft.web.urls import is_secure_or_loopback

routes = Routes()
SHORTEST_LIFE = timedelta(minutes=45)
LONGEST_LIFE = timedelta(minutes=10_080)
MAX_PER_MAILBOX = 1000
_RESOURCE = re.compile(r"/?users/([^/?]+)(?:/mailFolders/([^/?]+))?/messages", re.IGNORECASE)


class Renewal(Payload):
    expiration_date_time: AwareDatetime

    def expiry(self) -> datetime:
        moment = now()
        if not moment < self.expiration_date_time <= moment + LONGEST_LIFE + timedelta(seconds=1):
            reason = "Subscription expiration must be in the future, by at most 10080 minutes."
            raise bad_request(reason, "ExtensionError")
        return max(self.expiration_date_time, moment + SHORTEST_LIFE)


class NewSubscription(Renewal):
    change_type: str = Field(pattern=r"^(created|updated|deleted)(, ?(created|updated|deleted))*$")
    resource: str
    notification_url: str
    lifecycle_notification_url: str | None = None
    client_state: str | None = Field(None, max_length=128)
    include_resource_data: bool = False
    latest_supported_tls_version: str = "v1_2"


@routes.on("POST", "/subscriptions", None)
async def create_subscription(call: Call) -> web.Response:
    given = call.payload(NewSubscription)
    resource = _RESOURCE.fullmatch(normalize(given.resource))
    if resource is None or given.include_resource_data:
        raise bad_request("Only basic notifications on users/{id}[/mailFolders/{id}]/messages are supported.")
    box = call.open_mailbox(resource[1], "Mail.Read")
    folder = box.find_folder(resource[2]) if resource[2] else None
    if resource[2] and folder is None:
        raise item_not_found()
    subscription = Subscription(
        tenant_id=call.org.id,
        client_id=call.claims.client_id,
        mailbox_id=box.id,
        folder_id=folder.id if folder else None,
        resource=given.resource,
        change_types=sorted({name.strip() for name in given.change_type.split(",")}),
        notification_url=given.notification_url,
        lifecycle_url=given.lifecycle_notification_url,
        client_state=given.client_state,
        expires_at=given.expiry(),
        immutable_ids=call.immutable_ids,
    )
    urls = [url for url in (given.notification_url, given.lifecycle_notification_url) if url is not None]
    for url in urls:
        if not is_secure_or_loopback(url):
            raise bad_request(f"The notification URL '{url}' must use https.", "InvalidRequest")
    for url in urls:
        await call.cloud.notifier.validate(url)
    _check_room(call, subscription)
    call.cloud.notifier.add(subscription)
    return json_response(_show(subscription), 201)


@routes.on("GET", "/subscriptions", None, "$skiptoken")
async def list_subscriptions(call: Call) -> web.Response:
    own = [subscription for subscription in call.cloud.subscriptions.values() if _owns(call, subscription)]
    return call.page(own, lambda each: _show(each) | {"clientState": None}, size=100, cursor="$skiptoken")


@routes.on("GET", "/subscriptions/{subscription}", None)
async def get_subscription(call: Call) -> web.Response:
    return json_response(_show(_subscription(call)))


@routes.on("PATCH", "/subscriptions/{subscription}", None)
async def renew_subscription(call: Call) -> web.Response:
    subscription = _subscription(call)
    call.open_mailbox(subscription.mailbox_id, "Mail.Read")
    subscription.expires_at = call.payload(Renewal).expiry()
    call.cloud.notifier.reauthorize(subscription)
    return json_response(_show(subscription))


@routes.on("POST", "/subscriptions/{subscription}/reauthorize", None)
async def reauthorize_subscription(call: Call) -> web.Response:
    subscription = _subscription(call)
    call.open_mailbox(subscription.mailbox_id, "Mail.Read")
    call.cloud.notifier.reauthorize(subscription)
    return web.Response(status=204)


@routes.on("DELETE", "/subscriptions/{subscription}", None)
async def delete_subscription(call: Call) -> web.Response:
    call.cloud.notifier.remove(_subscription(call))
    return web.Response(status=204)


def _check_room(call: Call, new: Subscription) -> None:
    existing = call.cloud.notifier.on_mailbox(new.mailbox_id)
    for other in existing:
        if _owns(call, other) and (other.folder_id, other.change_types) == (new.folder_id, new.change_types):
            reason = f"Subscription Id {other.id} already exists for the requested combination."
            raise GraphError(409, "Conflict", reason)
    if len(existing) >= MAX_PER_MAILBOX:
        raise GraphError(403, "Forbidden", f"A mailbox can have at most {MAX_PER_MAILBOX} subscriptions.")


def _owns(call: Call, subscription: Subscription) -> bool:
    return (subscription.tenant_id, subscription.client_id) == (call.org.id, call.claims.client_id)


def _subscription(call: Call) -> Subscription:
    subscription = call.cloud.notifier.find(call.path["subscription"])
    if subscription is None or not _owns(call, subscription):
        raise GraphError(404, "ResourceNotFound", "The object was not found.")
    return subscription


def _show(subscription: Subscription) -> Json:
    return {
        "id": subscription.id,
        "resource": subscription.resource,
        "applicationId": subscription.client_id,
        "changeType": ",".join(subscription.change_types),
        "clientState": subscription.client_state,
        "notificationUrl": subscription.notification_url,
        "lifecycleNotificationUrl": subscription.lifecycle_url,
        "expirationDateTime": iso(subscription.expires_at),
        "includeResourceData": False,
    }
