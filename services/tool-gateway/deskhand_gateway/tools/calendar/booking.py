"""Creating and changing an event. Graph mails its attendees each time."""

from datetime import datetime
from html import escape
from typing import Literal
from zoneinfo import ZoneInfo

from pydantic import Field

from deskhand.catalog.config.fields import Many
from deskhand.errors import Conflict, Invalid
from deskhand.flow.audience import Address
from deskhand.graph.transport import GraphRefusal, url_of
from deskhand.mail.message import addresses
from deskhand_gateway.tools.addressed import known_links
from deskhand_gateway.tools.calendar.events import Event, target_event
from deskhand_gateway.tools.calendar.plan import (
    CalendarWriter,
    EventId,
    EventPlan,
    Line,
    Text,
    attendee,
    facts,
    require_order,
)
from deskhand_gateway.tools.calendar.times import (
    Zoned,
    exact,
    first_and_last_day,
    midnight_to_graph,
    shown,
    to_graph,
    whole_days,
)
from deskhand_gateway.tools.fields import Moment
from deskhand_gateway.tools.graph_items import find_marked, is_marked, marker
from deskhand_gateway.tools.mailbox import html
from deskhand_gateway.tools.mailbox.letter import Addresses
from deskhand_gateway.tools.posts import Post
from deskhand_gateway.tools.tool import Json, Result, Use


class CreateArguments(Zoned):
    title: Line = Field(pattern=r"\S")
    attendees: Addresses = Field((), description="Each is mailed an invitation.")
    start_time: Moment = Field(description="Such as 2027-03-15T14:00.")
    end_time: Moment
    location: Line = ""
    description: Text = Field("", description="In markdown or HTML.")
    room: Address | None = Field(None, description="A room to book, from calendar_rooms.search.")
    teams_meeting: bool = False
    all_day: bool = Field(False, description="Give its first and last day as start_time and end_time.")


class UpdateArguments(Zoned):
    event_id: EventId
    title: Line | None = None
    start_time: Moment | None = Field(None, description="Without end_time, it stays as long as it is.")
    end_time: Moment | None = None
    location: Line | None = None
    description: Text | None = Field(None, description="Replaces the whole description.")
    add_attendees: Addresses = ()
    remove_attendees: Addresses = ()
    clear: Many[Literal["location", "description"]] = ()

    def text(self, name: str) -> str | None:
        text: str | None = getattr(self, name)
        return "" if name in self.clear else text


class NewEventPlan(EventPlan):
    teams_meeting: bool = False

    def once(self) -> str:
        start, end = (datetime.fromisoformat(it or "").timestamp() for it in (self.start_time, self.end_time))
        return f"event {start} {end} {sorted(self.recipients)}"


class CreateEvent(CalendarWriter[CreateArguments]):
    name = "calendar_events.create"
    markup = ("description",)
    description = "Put an event in this mailbox's calendar, and invite its attendees."
    arguments = CreateArguments

    async def plan(self, use: Use, arguments: CreateArguments) -> EventPlan:
        self.box(use)
        zone, known = arguments.zone(use), known_links(use)
        if arguments.all_day:
            start, end = whole_days(arguments.start_time, arguments.end_time, zone)
        else:
            start, end = (
                exact("start_time", arguments.start_time, zone),
                exact("end_time", arguments.end_time, zone),
            )
        require_order(start, end)
        invited = await self.others(use, *arguments.attendees, *filter(None, [arguments.room]))
        whom = f"Invite {', '.join(invited)} to" if invited else "Add"
        kind = "all-day event from" if arguments.all_day else "event at"
        return NewEventPlan(
            summary=f"{whom} an {kind} {shown(start, zone)}",
            **facts(use, invited),
            title=html.plain(arguments.title, known),
            start_time=shown(start, zone),
            end_time=shown(end, zone),
            time_zone=zone.key,
            location=html.plain(arguments.location, known) or None,
            body_html=html.render(arguments.description, known).html,
            teams_meeting=arguments.teams_meeting,
            all_day=arguments.all_day,
        )

    async def run(self, use: Use, arguments: CreateArguments, plan: EventPlan) -> Result:
        box = self.box(use)
        event = _properties(use, plan) | {
            "transactionId": use.call_id,
            "attendees": [
                attendee(it, "resource" if it == arguments.room else "required") for it in plan.recipients
            ],
        }
        if arguments.teams_meeting:
            event |= {"isOnlineMeeting": True, "onlineMeetingProvider": "teamsForBusiness"}
        try:
            created = await self.posts.once(
                use,
                lambda: box.session.request("POST", url_of(box.user.events), event),
                _outcome("created", plan),
                use.call_id,
                keyed=True,
            )
        except GraphRefusal as refusal:
            if refusal.code == "ErrorDuplicateTransactionId" and (earlier := await self.recover(use)):
                return earlier
            raise
        return Result(_outcome("created", plan) | {"event_id": created["id"]})

    async def recover(self, use: Use) -> Result | None:
        """Where it is not found, another attempt is safe: Graph makes one event for one transaction."""
        box = self.box(use)
        try:
            post, found = await self.posts.of_call(use), await find_marked(box.session, box.user.events, use)
        except GraphRefusal:
            return await super().recover(use)
        return Result(post.sought | {"event_id": found["id"]}) if post and found else None


class UpdateEvent(CalendarWriter[UpdateArguments]):
    name = "calendar_events.update"
    markup = ("description",)
    description = "Move or change an event that this mailbox organizes. Its attendees are told."
    arguments = UpdateArguments

    async def plan(self, use: Use, arguments: UpdateArguments) -> EventPlan:
        event = await target_event(self.runtime, use, self.box(use), arguments.event_id)
        if not event.raw["isOrganizer"]:
            raise Invalid("Only its organizer can change this event. Answer with calendar_events.respond.")
        if not arguments.model_dump(exclude_defaults=True).keys() - {"event_id", "time_zone"}:
            raise Invalid("Say what to change.")
        if strangers := set(arguments.remove_attendees) - set(event.attendees):
            raise Invalid(f"remove_attendees: {min(strangers)} is not invited.")
        zone, known = arguments.zone(use), known_links(use) | event.label.links
        told = await self.others(use, *event.attendees, *arguments.add_attendees)
        staying = tuple(it for it in told if it not in arguments.remove_attendees)
        start, end = _new_times(event, arguments, zone)
        return EventPlan(
            summary="Change an event" + (f", and tell {', '.join(told)}" if told else ""),
            **facts(use, told),
            carries=event.label.sources,
            envelope=frozenset(event.attendees),
            persistent=not is_own_booking(use, event),
            event_id=event.id,
            quotes=event.label,
            event=event.described(zone),
            title=None if arguments.title is None else html.plain(arguments.title, known),
            start_time=start,
            end_time=end,
            time_zone=zone.key,
            location=(location := arguments.text("location")) and html.plain(location, known),
            attendees=staying if arguments.add_attendees or arguments.remove_attendees else None,
            body_html=_new_body(event, arguments.text("description"), known),
        )

    async def run(self, use: Use, arguments: UpdateArguments, plan: EventPlan) -> Result:
        box, changes = self.box(use), _properties(use, plan)
        event = await target_event(self.runtime, use, box, plan.event_id)
        if not set(await self.others(use, *event.attendees)) <= set(plan.recipients):
            raise Conflict("Someone was invited meanwhile, so nothing was changed.")
        if plan.attendees is not None:
            kinds = {address: it["type"] for it in event.raw["attendees"] for address in addresses([it])}
            changes["attendees"] = [attendee(it, kinds.get(it, "required")) for it in plan.attendees]
        url, outcome = url_of(box.user.events.by_event_id(plan.event_id)), _outcome("updated", plan)
        await self.posts.once(use, lambda: box.session.request("PATCH", url, changes), outcome, plan.event_id)
        return Result(outcome)

    async def recover(self, use: Use) -> Result | None:
        box = self.box(use)

        async def look(post: Post) -> Result | None:
            event = box.user.events.by_event_id(post.item)
            return Result(post.sought) if await is_marked(box, event, use) else None

        return await self.posts.observe(use, look)


def is_own_booking(use: Use, event: Event) -> bool:
    """Whoever had an agent book a meeting undoes nobody else's work by changing it."""
    return event.booked_by == use.context.requester.address and event.booked_by in use.context.requester.keys


def _new_times(event: Event, arguments: UpdateArguments, zone: ZoneInfo) -> tuple[str | None, str | None]:
    if not (arguments.start_time or arguments.end_time):
        return None, None
    if event.raw["isAllDay"]:
        raise Invalid("An all-day event cannot be given times. Cancel it, and create another.")
    start = exact("start_time", arguments.start_time, zone) if arguments.start_time else event.start
    as_long = start + (event.end - event.start)
    require_order(
        start, end := exact("end_time", arguments.end_time, zone) if arguments.end_time else as_long
    )
    return shown(start, zone), shown(end, zone)


def _new_body(event: Event, description: str | None, known: frozenset[str]) -> str | None:
    """The link to a Teams meeting is part of the body that is replaced."""
    if description is None:
        return None
    joining = f'<p><a href="{escape(event.join_url)}">Join the meeting</a></p>' if event.join_url else ""
    return html.render(description, known).html + joining


def _properties(use: Use, plan: EventPlan) -> Json:
    zone, written = ZoneInfo(plan.time_zone), midnight_to_graph if plan.all_day else to_graph
    properties = {
        "subject": plan.title,
        "isAllDay": plan.all_day or None,
        "start": plan.start_time and written(datetime.fromisoformat(plan.start_time), zone),
        "end": plan.end_time and written(datetime.fromisoformat(plan.end_time), zone),
        "location": None if plan.location is None else {"displayName": plan.location},
        "body": None if plan.body_html is None else {"contentType": "html", "content": plan.body_html},
    }
    return {name: value for name, value in properties.items() if value is not None} | marker(use)


def _outcome(status: str, plan: EventPlan) -> Json:
    if not ((start := plan.start_time) and (end := plan.end_time)):
        return {"status": status}
    if plan.all_day:
        start, end = first_and_last_day(datetime.fromisoformat(start), datetime.fromisoformat(end))
    return {"status": status, "start_time": start, "end_time": end}
