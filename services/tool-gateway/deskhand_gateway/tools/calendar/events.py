"""A stored event, and who may read it."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from zoneinfo import ZoneInfo

from deskhand.errors import NotFound
from deskhand.flow.labels import Label, Source
from deskhand.flow.links import links_in
from deskhand.graph.mailbox import MailboxClient
from deskhand.graph.transport import is_segment, url_of
from deskhand.mail.audience import owners_of
from deskhand.mail.message import addresses
from deskhand.runtime import Runtime
from deskhand_gateway.tools.calendar.times import first_and_last_day, from_graph, shown
from deskhand_gateway.tools.posts import Posts, kept_label
from deskhand_gateway.tools.tool import Json, Use

FIELDS = (
    "id,transactionId,subject,bodyPreview,start,end,isAllDay,isCancelled,isOrganizer,organizer,attendees,"
    "hideAttendees,location,onlineMeeting,responseStatus,sensitivity,type,seriesMasterId"
)
_KEYS = ("id", "seriesMasterId", "transactionId")


@dataclass(frozen=True)
class Event:
    raw: Json
    label: Label
    # The requester on whose word an agent created it, if one did.
    booked_by: str

    @property
    def id(self) -> str:
        return str(self.raw["id"])

    @property
    def title(self) -> str:
        return self.raw.get("subject") or ""

    @property
    def start(self) -> datetime:
        return from_graph(self.raw["start"])

    @property
    def end(self) -> datetime:
        return from_graph(self.raw["end"])

    @property
    def organizer(self) -> str:
        return _organizer(self.raw)

    @property
    def attendees(self) -> tuple[str, ...]:
        return addresses(self.raw.get("attendees"))

    @property
    def join_url(self) -> str:
        return _join_url(self.raw)

    def described(self, zone: ZoneInfo) -> str:
        start = self.view(zone)["start_time"]
        whole_series = self.raw["type"] == "seriesMaster"
        return f"{self.title}, {'every occurrence from' if whole_series else 'at'} {start}"

    def view(self, zone: ZoneInfo) -> Json:
        raw = self.raw
        # A whole day is the same date in every zone.
        times = (shown(self.start, zone), shown(self.end, zone))
        start, end = first_and_last_day(self.start, self.end) if raw["isAllDay"] else times
        answers = {
            address: it["status"]["response"] for it in raw["attendees"] for address in addresses([it])
        }
        view = {
            "event_id": self.id,
            "title": self.title,
            "start_time": start,
            "end_time": end,
            "all_day": raw["isAllDay"],
            "recurring": raw["type"] != "singleInstance",
            "cancelled": raw["isCancelled"],
            "location": (raw.get("location") or {}).get("displayName"),
            "organizer": self.organizer,
            "attendees": answers,
            "my_response": raw["responseStatus"]["response"],
            "join_url": self.join_url,
            "preview": raw.get("bodyPreview"),
        }
        return {name: value for name, value in view.items() if value}


async def readable(runtime: Runtime, use: Use, found: Sequence[Json], *, wider: bool = False) -> list[Event]:
    """Those that the requester may read. What an agent created is on record under its transaction's id."""
    keys = [key for raw in found for name in _KEYS if (key := raw.get(name))]
    posts = await Posts(runtime).about(use, keys)
    events = []
    for raw in found:
        created = posts[raw.get("transactionId")] if raw["isOrganizer"] else []
        written = [*created, *posts[raw["id"]], *posts[raw.get("seriesMasterId")]]
        invited = frozenset(() if raw.get("hideAttendees") else addresses(raw["attendees"]))
        source = Source(name="an event in the calendar", readers=invited | _keepers(use, raw))
        if wider or use.may_read(source):
            outside = await _from_outside(runtime, use, raw)
            links = links_in(f"{_join_url(raw)} {'' if written else raw.get('bodyPreview') or ''}")
            label = Label.of(source, outside=outside, links=links) & kept_label(written, invited)
            if wider or all(map(use.may_read, label.sources)):
                events.append(Event(raw, label, created[0].requester if created else ""))
    return events


async def target_event(runtime: Runtime, use: Use, box: MailboxClient, event_id: str) -> Event:
    raw = is_segment(event_id) and await box.find(
        url_of(box.user.events.by_event_id(event_id), select=FIELDS)
    )
    if not (raw and (events := await readable(runtime, use, [raw]))):
        raise NotFound("The event is not in the calendar, or not for this requester to read.")
    return events[0]


def _keepers(use: Use, raw: Json) -> frozenset[str]:
    mailbox = use.context.mailbox
    readers = use.tenant.mailbox_audience(mailbox)
    if raw.get("sensitivity") in ("private", "confidential"):
        readers = owners_of(use.tenant, mailbox)
    return readers | {_organizer(raw) or mailbox}


async def _from_outside(runtime: Runtime, use: Use, raw: Json) -> bool:
    """Anyone can put an invitation in a calendar, and another agent's may be in a stranger's words."""
    if raw["isOrganizer"]:
        return False
    entry = await runtime.directory.lookup(use.tenant, _organizer(raw))
    return entry.kind != "member" or not use.tenant.watches.keys().isdisjoint(entry.addresses)


def _organizer(raw: Json) -> str:
    return next(iter(addresses([raw.get("organizer")])), "")


def _join_url(raw: Json) -> str:
    return (raw.get("onlineMeeting") or {}).get("joinUrl") or ""
