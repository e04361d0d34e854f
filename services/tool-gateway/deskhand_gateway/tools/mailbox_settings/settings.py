"""Automatic replies and working hours."""

from datetime import UTC, datetime, time
from typing import Annotated, Literal, Self, TypeVar

from pydantic import Field, StringConstraints, model_validator

from deskhand.catalog.config.fields import Effect, Many
from deskhand.catalog.config.schedules import TimeZone
from deskhand.errors import Invalid
from deskhand.flow.audience import ORGANIZATION, PUBLIC, domain_of
from deskhand.graph.transport import url_of
from deskhand.mail.markup import to_markdown
from deskhand_gateway.tools.addressed import known_links
from deskhand_gateway.tools.fields import Moment, any_case
from deskhand_gateway.tools.filing.change import Change
from deskhand_gateway.tools.filing.moments import WHEN, for_graph, in_utc
from deskhand_gateway.tools.mail_reading.opened import CAUTION, Opened, open_mailbox
from deskhand_gateway.tools.mailbox import html
from deskhand_gateway.tools.tool import Arguments, Json, Place, Plan, Reader, Result, Use

# No origin vouches for this recipient, and no allowlist has it.
_STRANGERS = "anyone outside the organization"
_REPLIES = "automatic replies"
_AUDIENCES = {"none": "none", "contacts": "contactsOnly", "all": "all"}
Message = Annotated[str, StringConstraints(strip_whitespace=True, max_length=10_000)]
Weekday = Annotated[
    Literal["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"], any_case
]


class RepliesArguments(Arguments):
    enabled: bool
    internal_message: Message = Field("", description="For colleagues, in markdown or HTML.")
    external_message: Message = Field("", description="For outsiders. Without it they get no reply.")
    external_audience: Literal["contacts", "all"] = "all"
    start: Moment | None = Field(None, description=f"By default now. {WHEN}")
    end: Moment | None = Field(None, description="By default they last until switched off.")

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if self.enabled and not self.internal_message:
            raise ValueError("internal_message is needed to switch them on")
        if self.enabled and self.start and not self.end:
            raise ValueError("start needs an end")
        return self


class HoursArguments(Arguments):
    days: Many[Weekday] | None = Field(None, min_length=1)
    start_time: time | None = Field(None, description="Such as 09:00.")
    end_time: time | None = None
    time_zone: TimeZone | None = Field(None, description="Such as Europe/Berlin.")

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if not any(value is not None for _, value in self):
            raise ValueError("say what to change")
        if any(it and it.tzinfo for it in (self.start_time, self.end_time)):
            raise ValueError("give times without an offset, and a time_zone")
        if self.start_time and self.end_time and self.start_time >= self.end_time:
            raise ValueError("start_time must be before end_time")
        return self


class SettingsPlan(Plan):
    changes: Json


class GetSettings(Reader[Arguments]):
    name = "mailbox_settings.get:me"
    description = "Read this mailbox's automatic replies, working hours, time zone and language." + CAUTION
    arguments = Arguments
    application = "mailbox_settings"
    graph_roles = ("MailboxSettings.Read",)

    async def run(self, use: Use, arguments: Arguments, plan: Plan) -> Result:
        opened = open_mailbox(self, use)
        settings = await opened.box.session.get(url_of(opened.box.user.mailbox_settings))
        hours = settings.get("workingHours")
        value = {
            "automatic_replies": (replies := _show_replies(settings["automaticRepliesSetting"])),
            "working_hours": hours
            and {
                "days": hours["daysOfWeek"],
                "start_time": hours["startTime"][:5],
                "end_time": hours["endTime"][:5],
                "time_zone": hours["timeZone"]["name"],
            },
            "time_zone": settings.get("timeZone"),
            "language": (settings.get("language") or {}).get("locale"),
            "purpose": settings.get("userPurpose"),
        }
        has_text = replies["internal_message"] or replies["external_message"]
        return Result(value, await opened.label_names([_REPLIES] if has_text else []))


def _show_replies(setting: Json) -> Json:
    shown = {
        "enabled": setting["status"] != "disabled",
        "internal_message": to_markdown(setting["internalReplyMessage"]).strip(),
        "external_message": to_markdown(setting["externalReplyMessage"]).strip(),
        "external_audience": {it: name for name, it in _AUDIENCES.items()}[setting["externalAudience"]],
    }
    for name in ("Start", "End") if setting["status"] == "scheduled" else ():
        moment = setting[f"scheduled{name}DateTime"]
        shown[name.lower()] = f"{moment['dateTime'][:19]} {moment['timeZone']}"
    return shown


M = TypeVar("M", bound=Arguments)


class _SettingsChange(Change[M, SettingsPlan]):
    application = "mailbox_settings"
    graph_roles = ("MailboxSettings.ReadWrite",)
    effect = Effect.PERSISTENT

    def open(self, use: Use) -> Opened:
        (opened := open_mailbox(self, use)).require_reader("change its settings")
        return opened

    async def run(self, use: Use, arguments: M, plan: SettingsPlan) -> Result:
        box = self.open(use).box
        await box.session.request("PATCH", url_of(box.user.mailbox_settings), plan.changes)
        return Result({"status": "set"})


class SetAutomaticReplies(_SettingsChange[RepliesArguments]):
    name = "mailbox_settings.set_automatic_replies:me"
    markup = ("internal_message", "external_message")
    description = "Switch out-of-office replies on or off. A message for outsiders needs a person's approval."
    arguments = RepliesArguments

    async def plan(self, use: Use, arguments: RepliesArguments) -> SettingsPlan:
        opened, external = self.open(use), bool(arguments.external_message)
        if not arguments.enabled:
            off = {"automaticRepliesSetting": {"status": "disabled"}}
            return SettingsPlan(summary="Switch automatic replies off", changes=off)
        domain, known = domain_of(opened.box.address), known_links(use)
        setting = {
            **_schedule(opened, arguments),
            "internalReplyMessage": html.render(arguments.internal_message, known).html,
            "externalReplyMessage": html.render(arguments.external_message, known).html,
            "externalAudience": _AUDIENCES[arguments.external_audience if external else "none"],
        }
        colleagues = f"*@{domain}"
        return SettingsPlan(
            summary=f"Answer {'everyone' if external else 'colleagues'} automatically",
            recipients=(colleagues, _STRANGERS) if external else (colleagues,),
            # Each is on the envelope of the mail that is answered.
            envelope=frozenset({colleagues}),
            place=Place(
                name=f"the {_REPLIES} of {opened.box.address}",
                readers=frozenset({PUBLIC}) if external else opened.whole.readers | {ORGANIZATION},
            ),
            changes={"automaticRepliesSetting": setting},
        )

    async def run(self, use: Use, arguments: RepliesArguments, plan: SettingsPlan) -> Result:
        if arguments.enabled:
            await self.open(use).note_names(_REPLIES)
        # Now is not in the plan, where it would void an approval by moving on.
        setting = plan.changes["automaticRepliesSetting"]
        start = (
            {"scheduledStartDateTime": for_graph(datetime.now(UTC))}
            if setting["status"] == "scheduled"
            else {}
        )
        changes = {"automaticRepliesSetting": start | setting}
        return await super().run(use, arguments, plan.model_copy(update={"changes": changes}))


def _schedule(opened: Opened, arguments: RepliesArguments) -> Json:
    if not arguments.end:
        return {"status": "alwaysEnabled"}
    start, end = arguments.start and in_utc(opened, arguments.start), in_utc(opened, arguments.end)
    if end <= datetime.now(UTC) or (start and end <= start):
        raise Invalid("end must be in the future, and after start.")
    given = {"scheduledStartDateTime": start, "scheduledEndDateTime": end}
    return {"status": "scheduled"} | {name: for_graph(it) for name, it in given.items() if it}


class SetWorkingHours(_SettingsChange[HoursArguments]):
    name = "mailbox_settings.set_working_hours:me"
    description = "Change the working hours that others see when they schedule. What you leave out stays."
    arguments = HoursArguments

    async def plan(self, use: Use, arguments: HoursArguments) -> SettingsPlan:
        self.open(use)
        hours = {
            "daysOfWeek": arguments.days and list(dict.fromkeys(arguments.days)),
            "startTime": arguments.start_time and f"{arguments.start_time:%H:%M:%S}",
            "endTime": arguments.end_time and f"{arguments.end_time:%H:%M:%S}",
            "timeZone": arguments.time_zone and {"name": arguments.time_zone},
        }
        changes = {"workingHours": {name: value for name, value in hours.items() if value}}
        return SettingsPlan(summary="Change the working hours", changes=changes)
