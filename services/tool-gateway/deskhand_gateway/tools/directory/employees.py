"""Finding a recipient must not narrow a run, and must not hand the directory to a stranger."""

import asyncio
import re
from typing import Annotated, Self

from pydantic import BeforeValidator, Field, model_validator

from deskhand.flow.audience import Address, admits, fold
from deskhand.flow.labels import Label
from deskhand.graph.transport import literal, url_of
from deskhand_gateway.people.approvers import managers_of
from deskhand_gateway.tools.directory import stand_ins
from deskhand_gateway.tools.directory.matching import matches, words
from deskhand_gateway.tools.graph_items import first
from deskhand_gateway.tools.lineage import Lineage
from deskhand_gateway.tools.tool import Arguments, Json, Plan, Reader, Result, Use

_CARD = {"name": "displayName", "email": "mail", "job_title": "jobTitle", "department": "department"}
_DETAILS = _CARD | {"office": "officeLocation", "phones": "businessPhones", "mobile": "mobilePhone"}
_FIELDS = ",".join(("id", "givenName", "surname", "userType", "accountEnabled", *_DETAILS.values()))
_MOST_RECIPIENTS = 5
_FREE_SEARCHES = 5
_MOST_LOOKED_AT = 2000
_HIDDEN = (
    "An address at directory.invalid stands for an employee whom this sender may not be told about. "
    "Use it as a recipient or an attendee. Ask with details: true to see who it is."
)
Person = Annotated[
    Address | None, BeforeValidator(lambda it: it.strip() or None if isinstance(it, str) else it)
]


class EmployeeArguments(Arguments):
    name: str = Field("", max_length=100)
    email: Person = None
    department: str = Field("", max_length=100, description="Its name, or how that starts.")
    job_title: str = Field("", max_length=100, description="Words from it.")
    manager_of: Person = Field(None, description="Finds this employee's manager.")
    reports_to: Person = Field(None, description="Finds this employee's direct reports.")
    details: bool = Field(
        False,
        description="Up to 50 people, with phones, office and manager. "
        "After this, writing to an outsider needs a person's approval.",
    )

    @model_validator(mode="after")
    def _something_is_asked(self) -> Self:
        if not (self.email or self.manager_of or self.reports_to or any(map(words, self.texts))):
            raise ValueError("give a name, an email, a department, a job_title, manager_of or reports_to")
        return self

    @property
    def texts(self) -> tuple[str, str, str]:
        return self.name, self.department, self.job_title


class SearchEmployees(Reader[EmployeeArguments]):
    name = "employees.search"
    description = "Find up to five employees to write to or invite. All the given conditions must hold."
    arguments = EmployeeArguments
    application = "directory"
    graph_roles = ("User.Read.All", "GroupMember.Read.All")

    async def run(self, use: Use, arguments: EmployeeArguments, plan: Plan) -> Result:
        source = stand_ins.directory_source(use.tenant)
        # With no outside text in the run, whom it looks for is a colleague's choice.
        openly = arguments.details or (use.may_read(source) and not use.context.label.outside)
        found = [it for it in await self._candidates(use, arguments) if _fits(it, arguments, openly)]
        found.sort(key=lambda it: words(it["displayName"]))
        listed = found[: 50 if arguments.details else _MOST_RECIPIENTS]
        value: Json = {"more": len(found) > len(listed)}
        if arguments.details:
            value["employees"] = await asyncio.gather(*(self._in_detail(use, it) for it in listed))
            return Result(value, Label.of(source))
        shown = [it for it in listed if openly or await self._is_published(use, it)]
        if hidden := [fold(it["mail"]) for it in listed if it not in shown]:
            value["note"] = _HIDDEN
        issued = await stand_ins.issue(self.runtime.database, use.tenant, hidden)
        value["employees"] = [_view(it, _CARD) for it in shown] + [{"email": it} for it in issued]
        return Result(value, Label.of(source) if not openly and await self._guesses(use) else Label())

    async def _guesses(self, use: Use) -> bool:
        """Each search tells whether anyone fits. Enough of them would add up to a list of names."""
        thread = (await Lineage.of(self.runtime, use)).thread + " shadow" * (use.context.mode == "shadow")
        return (
            await stand_ins.count_guess(self.runtime.database, use.tenant, thread, use.call_id)
            > _FREE_SEARCHES
        )

    async def _candidates(self, use: Use, arguments: EmployeeArguments) -> list[Json]:
        """Graph narrows them down by what it can filter on, and `_fits` does the rest."""
        users, session = self.runtime.graph.users, self.runtime.graph.session(use.tenant, "directory")
        lists = []
        if arguments.reports_to:
            boss = await self.runtime.directory.lookup(use.tenant, arguments.reports_to)
            reports = users.by_user_id(boss.id or "nobody").direct_reports
            lists.append(
                await session.collect(url_of(reports, select=_FIELDS)) if boss.kind == "member" else []
            )
        named = [[arguments.email]] if arguments.email else []
        if arguments.manager_of:
            named.append(await managers_of(self.runtime, use.tenant, [arguments.manager_of]))
        for addresses in named:
            entries = [await self.runtime.directory.lookup(use.tenant, it) for it in addresses]
            urls = [url_of(users.by_user_id(it.id), select=_FIELDS) for it in entries if it.kind == "member"]
            lists.append([await session.get(url) for url in urls])
        if not lists:
            url = url_of(users, filter=_filter(arguments), select=_FIELDS, top=999)
            return (await first(session, url, _MOST_LOOKED_AT))[0]
        return [it for it in lists[0] if all(it["id"] in [one["id"] for one in other] for other in lists)]

    async def _is_published(self, use: Use, user: Json) -> bool:
        published = frozenset(use.tenant.config.directory.published)
        return bool(published) and admits(
            published, (await self.runtime.directory.lookup(use.tenant, fold(user["mail"]))).keys
        )

    async def _in_detail(self, use: Use, user: Json) -> Json:
        managers = await managers_of(self.runtime, use.tenant, [fold(user["mail"])])
        return _view(user, _DETAILS) | ({"manager": managers[0]} if managers else {})


def _filter(arguments: EmployeeArguments) -> str:
    if typed := re.findall(r"\w[\w'-]*", arguments.name)[:3]:
        fields = ("displayName", "givenName", "surname", "mail")
        return " or ".join(f"startswith({field},{literal(word)})" for word in typed for field in fields)
    if department := arguments.department.strip():
        return f"startswith(department,{literal(department)})"
    return "accountEnabled eq true"  # Graph cannot look for a word inside a title.


def _fits(user: Json, arguments: EmployeeArguments, openly: bool) -> bool:
    """Parts of words would let a steered model spell a name out, letter by letter."""
    if not (user.get("mail") and user.get("accountEnabled") and user.get("userType") != "Guest"):
        return False
    names = (user["displayName"], user["givenName"], user["surname"], user["mail"].partition("@")[0])
    held = (names, (user["department"],), (user["jobTitle"],))
    return all(
        matches(asked, *texts, whole_words=not openly)
        for asked, texts in zip(arguments.texts, held, strict=True)
    )


def _view(user: Json, fields: dict[str, str]) -> Json:
    return {name: user[field] for name, field in fields.items() if user.get(field)}
