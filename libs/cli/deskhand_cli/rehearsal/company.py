"""A scenario's organization in the sandbox."""

import re
from datetime import UTC, datetime, timedelta
from typing import Any
from zoneinfo import ZoneInfo

from deskhand.catalog.applications import APPLICATIONS
from deskhand.errors import Invalid
from deskhand.flow.audience import GROUP, addresses_in, domain_of
from deskhand.values import to_json
from deskhand_cli.rehearsal.canned import TOKEN
from deskhand_cli.rehearsal.cases import Case
from deskhand_cli.rehearsal.letters import own_domains, watched_folders
from deskhand_cli.rehearsal.world import Person
from deskhand_sandbox.microsoft.cloud import Microsoft365
from deskhand_sandbox.microsoft.directory import Organization

_GROUP = re.compile(rf'"{GROUP}([^"\s]+)"')


def found(m365: Microsoft365, case: Case) -> Organization:
    return m365.add_organization(domain_of(case.letters[0].mailbox))


def register(org: Organization, case: Case) -> dict[str, Any]:
    """Returns the `microsoft` section. It has only the applications that the user's has, each consented."""
    assert case.config.microsoft
    applications = {}
    for name in case.config.microsoft.applications:
        client_id = f"{name}-{org.id}"
        org.add_application(client_id, TOKEN, APPLICATIONS[name].roles)
        applications[name] = {"client_id": client_id, "client_secret": TOKEN}
    for client in filter(None, (case.config.people.sign_in, case.config.people.teams)):
        org.add_application(client.client_id, TOKEN, ())
    for address, mailbox in case.config.mailboxes.items():
        for other in mailbox.send_as:
            org.cloud.transport.allow_send_as(address, other)
    unpaced = {"sends_per_minute": 10**6, "recipients_per_day": 10**6}
    kept = {"open_labels": case.config.microsoft.open_labels}
    return {"tenant_id": org.id, "applications": applications, **unpaced, **kept}


def staff(org: Organization, case: Case) -> dict[str, str]:
    """Returns the audience entries that stand for groups named by id."""
    world, configured = case.world, to_json(case.config).decode().replace("\\n", " ")
    groups = dict.fromkeys(_GROUP.findall(configured), ()) | world.groups
    addresses = {name: name if "@" in name else f"group-{name}@{org.domain}" for name in groups}
    named = {
        *addresses_in(f"{configured} {to_json([world.groups, world.people, world.calendar]).decode()}"),
        *(it.mailbox for it in case.earlier),
        *(it.sender for it in (*case.earlier, *case.letters) if it.auth == "internal"),
    }
    taken = {*groups, *(alias for it in world.people.values() for alias in it.aliases)}
    implied = sorted(it for it in named - taken if domain_of(it) in own_domains(case.config))
    people = dict.fromkeys(implied, Person()) | world.people
    # Twice, so that a manager may come after their report.
    for with_managers in (False, True):
        for address, it in people.items():
            profile = {"jobTitle": it.job_title, "department": it.department}
            manager = it.manager if with_managers else None
            given: dict[str, Any] = {name: value for name, value in profile.items() if value}
            org.add_user(address, it.name, it.aliases, it.guest, manager, **given)
    for with_members in (False, True):
        for name, members in groups.items():
            org.add_group(addresses[name], members if with_members else ())
    return {GROUP + name: GROUP + address for name, address in addresses.items()}


def furnish(org: Organization, case: Case) -> None:
    """Calendars, folders and yesterday's mail."""
    zone = ZoneInfo(case.config.mailboxes[case.letters[0].mailbox].time_zone or "UTC")
    for address, events in case.world.calendar.items():
        for event in events:
            start, end = (it if it.tzinfo else it.replace(tzinfo=zone) for it in (event.start, event.end))
            if end <= start:
                raise Invalid(f"world.calendar.{address}: {event.title} must end after it starts.")
            org.cloud.calendars.add_event(
                org.mailbox(address), start, end, event.attendees, subject=event.title
            )
    folders = [(box, it) for box in case.config.mailboxes for it in watched_folders(case.config, box)]
    for address, folder in (*folders, *((it.mailbox, it.folder) for it in (*case.earlier, *case.letters))):
        if not org.mailbox(address).find_folder(folder):
            org.mailbox(address).add_folder(folder)
    yesterday = datetime.now(UTC) - timedelta(days=1)
    for number, it in enumerate(case.earlier):
        org.cloud.deliver(it.mime, it.mailbox, it.auth, it.folder, yesterday + timedelta(seconds=number))
