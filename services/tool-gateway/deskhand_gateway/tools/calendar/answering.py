"""Cancelling an event, and answering an invitation."""

from typing import Annotated, Literal

from pydantic import Field

from deskhand.errors import Invalid
from deskhand.graph.transport import url_of
from deskhand_gateway.tools.addressed import known_links
from deskhand_gateway.tools.calendar.booking import is_own_booking
from deskhand_gateway.tools.calendar.events import target_event
from deskhand_gateway.tools.calendar.plan import CalendarWriter, EventId, EventPlan, facts
from deskhand_gateway.tools.fields import any_case
from deskhand_gateway.tools.mailbox import html
from deskhand_gateway.tools.posts import Post
from deskhand_gateway.tools.tool import Arguments, Result, Use

# The SDK's name for the action, and the status that it leaves.
_RESPONSES = {
    "accept": ("accept", "accepted"),
    "tentative": ("tentatively_accept", "tentativelyAccepted"),
    "decline": ("decline", "declined"),
}


class CancelArguments(Arguments):
    event_id: EventId
    comment: str = Field("", max_length=5000)


class RespondArguments(CancelArguments):
    response: Annotated[Literal["accept", "tentative", "decline"], any_case]
    send_response: bool = Field(True, description="Whether the organizer is told.")


class CancelEvent(CalendarWriter[CancelArguments]):
    name = "calendar_events.cancel"
    markup = ("comment",)
    description = "Cancel an event that this mailbox organizes. Its attendees are told."
    arguments = CancelArguments

    async def plan(self, use: Use, arguments: CancelArguments) -> EventPlan:
        event = await target_event(self.runtime, use, self.box(use), arguments.event_id)
        if not (event.raw["isOrganizer"] or event.raw["isCancelled"]):
            raise Invalid("Only its organizer can cancel this event. Decline with calendar_events.respond.")
        told = await self.others(use, *event.attendees) if event.raw["isOrganizer"] else ()
        return EventPlan(
            summary="Cancel an event" + (f", and tell {', '.join(told)}" if told else ""),
            **facts(use, told),
            envelope=frozenset(told),
            persistent=not is_own_booking(use, event),
            event_id=event.id,
            quotes=event.label,
            event=event.described(use.tenant.zone(use.context.mailbox)),
            comment=_comment(use, arguments),
        )

    async def run(self, use: Use, arguments: CancelArguments, plan: EventPlan) -> Result:
        box = self.box(use)
        event = box.user.events.by_event_id(plan.event_id)
        cancelling = ("POST", url_of(event.cancel), {"comment": plan.comment})
        request = cancelling if plan.recipients else ("DELETE", url_of(event), None)
        await self.posts.once(use, lambda: box.session.request(*request), {"event_id": plan.event_id})
        return Result({"status": "cancelled"})

    async def recover(self, use: Use) -> Result | None:
        box = self.box(use)

        async def look(post: Post) -> Result | None:
            event = box.user.events.by_event_id(post.sought["event_id"])
            left = await box.find(url_of(event, select="isCancelled"))
            return Result({"status": "cancelled"}) if not left or left["isCancelled"] else None

        return await self.posts.observe(use, look)


class RespondToEvent(CalendarWriter[RespondArguments]):
    name = "calendar_events.respond"
    markup = ("comment",)
    description = "Answer an invitation in this mailbox's calendar. Declining removes it from the calendar."
    arguments = RespondArguments

    async def plan(self, use: Use, arguments: RespondArguments) -> EventPlan:
        event = await target_event(self.runtime, use, self.box(use), arguments.event_id)
        if event.raw["isOrganizer"] or event.raw["isCancelled"]:
            raise Invalid("This is not an open invitation: it is this mailbox's own event, or is cancelled.")
        if event.raw["responseStatus"]["response"] == _RESPONSES[arguments.response][1]:
            raise Invalid("The invitation has been answered in that way already.")
        if arguments.comment and not arguments.send_response:
            raise Invalid("comment: nobody would get it, since send_response is false.")
        told = (event.organizer,) if arguments.send_response else ()
        return EventPlan(
            summary=f"Answer an invitation from {event.organizer}: {arguments.response}",
            **facts(use, told),
            envelope=frozenset(told),
            persistent=arguments.response == "decline" and event.organizer not in use.context.requester.keys,
            event_id=event.id,
            quotes=event.label,
            event=event.described(use.tenant.zone(use.context.mailbox)),
            comment=_comment(use, arguments),
        )

    async def run(self, use: Use, arguments: RespondArguments, plan: EventPlan) -> Result:
        box, (action, status) = self.box(use), _RESPONSES[arguments.response]
        url = url_of(getattr(box.user.events.by_event_id(plan.event_id), action))
        body = {"sendResponse": arguments.send_response, "comment": plan.comment or None}
        sought = {"event_id": plan.event_id, "status": status}
        await self.posts.once(use, lambda: box.session.request("POST", url, body), sought)
        return Result({"status": status})

    async def recover(self, use: Use) -> Result | None:
        box = self.box(use)

        async def look(post: Post) -> Result | None:
            event = box.user.events.by_event_id(post.sought["event_id"])
            left = await box.find(url_of(event, select="responseStatus"))
            status = left["responseStatus"]["response"] if left else "declined"
            return Result({"status": status}) if status == post.sought["status"] else None

        return await self.posts.observe(use, look)


def _comment(use: Use, arguments: CancelArguments) -> str:
    return html.render(arguments.comment, known_links(use)).html
