"""What a person is shown. One card is behind the mail, the Teams message and the page."""

from collections.abc import Iterator
from datetime import UTC, datetime

import orjson

from deskhand.mail.markup import to_markdown
from deskhand.mail.message import shorten
from deskhand.v1.people_pb2 import Fact, HumanRequest, Passage
from deskhand_gateway.people.matter import Matter
from deskhand_gateway.tools.tool import Json, Plan

_LONGEST_ORIGINAL = 3000
_MAIL_FACTS = ("send_as", "to", "cc", "bcc", "subject", "importance", "attachments")
# Shown in their own way, or only the policy's business.
_NO_FACTS = {*Plan.model_fields, "body", "body_html", "url", "method"}
_AFTER_DOUBT = (
    "Check whether it happened, in Sent Items or in the other system, and then release it. "
    "Deskhand does not repeat it, and holds further mail on its thread until then."
)


def card_of(matter: Matter) -> HumanRequest:
    request, context = matter.request, matter.context
    card = HumanRequest(
        id=request.subject,
        kind=request.kind,
        state=request.state,
        agent=request.agent,
        urgency=matter.urgency,
        title=" ".join(_title(matter).split())[:150],
        reasons=list(_reasons(matter)),
        asked=request.asked,
        requester=context.requester.address if context else "",
        plan_hash=matter.case.record.plan_hash if matter.case else "",
    )
    if not (matter.case and matter.case.call.request.caller):
        card.run_id = matter.case.call.run_id if matter.case else request.subject
    card.created_at.FromDatetime(request.created_at)
    if expires_at := matter.expires_at:
        card.expires_at.FromDatetime(expires_at)
    card.facts.extend(Fact(name=name, value=text) for name, it in _facts(matter) if (text := _text(it)))
    card.passages.extend(_passages(matter))
    return card


def moment(when: datetime) -> str:
    return f"{when.astimezone(UTC):%a %d %b %Y, %H:%M} UTC"


def _title(matter: Matter) -> str:
    plan, case = matter.plan, matter.case
    if not case:
        return f"A run of {matter.request.agent} failed"
    tool = case.found.name if case.found else "a call"
    what = tool if "url" in plan else plan.get("summary", tool)
    if matter.request.kind == "question":
        return f"Question: {plan['subject'] or plan['message'][:80]}"
    heading = {"form": "Details needed", "doubt": "Outcome unknown"}.get(
        matter.request.kind, "Approval needed"
    )
    return f"{heading}: {what}"


def _reasons(matter: Matter) -> Iterator[str]:
    if not (case := matter.case):
        yield matter.run_note or "No reason was recorded."
        yield "Whoever wrote may have had no answer."
    elif matter.request.kind == "doubt":
        yield (case.call.outcome.error if case.call.outcome else "").partition(" Do not repeat it")[0]
        yield _AFTER_DOUBT
    elif matter.request.kind != "question":
        findings = case.record.approval.holds if case.record.approval else case.record.findings
        yield from (finding.reason for finding in findings if finding.verdict == "hold")


def _facts(matter: Matter) -> Iterator[tuple[str, object]]:
    request, plan, context = matter.request, matter.plan, matter.context
    if request.kind == "question":
        yield "Kind", plan["request_type"].replace("_", " ").removesuffix("other")
    elif _is_mail(plan):
        yield from ((_label(field), plan.get(field)) for field in _MAIL_FACTS)
        yield "Includes", [source["name"] for source in plan.get("carries", ())]
    elif matter.case:
        yield "To", plan.get("recipients")
        place = plan.get("place", {}).get("name")
        yield "Goes to", f"{plan.get('method', '')} {plan['url']}".strip() if "url" in plan else place
        # What the tool has worked out beyond its arguments.
        given = list(matter.case.call.arguments.values())
        for field, value in plan.items():
            if value and field not in _NO_FACTS and value not in given and not field.endswith("_id"):
                yield _label(field), value
    if context:
        requester = context.requester
        yield "On behalf of", f"{requester.address or 'nobody named'} ({requester.trust})"
        if request.kind == "approval":
            yield "Has read", [source.name for source in context.label.sources] or "only public data"
    yield "Agent", request.agent + (matter.mailbox and f", on {matter.mailbox}")
    if matter.urgency != "normal":
        yield "Urgency", matter.urgency
    if expires_at := matter.expires_at:
        yield "Expires", moment(expires_at)


def _passages(matter: Matter) -> Iterator[Passage]:
    plan, case = matter.plan, matter.case
    if matter.request.kind == "question":
        yield Passage(heading="The question", text=plan["message"])
    elif case and not _is_mail(plan):
        values = case.call.arguments | case.record.filled | (case.record.inputs or {})
        # Indented, so that a value's second line cannot pass for another value.
        lines = ("\n\u2003".join(f"{name}: {_text(it)}".splitlines()) for name, it in values.items())
        yield Passage(heading="The values", text="\n".join(lines) or "None")
    if html := plan.get("body_html"):
        yield Passage(heading="The message", text=to_markdown(html), html=html)
    if case and case.record.failure and matter.request.kind == "approval":
        yield Passage(heading="The last error", text=case.record.failure)
    if mail := matter.mail:
        text = f"From: {mail.sender}\nSubject: {mail.subject}\n\n{shorten(mail.text, _LONGEST_ORIGINAL)}"
        yield Passage(heading="The mail that started this", text=text)


def _is_mail(plan: Json) -> bool:
    return "to" in plan and "body_html" in plan


def _label(field: str) -> str:
    return field.replace("_", " ").capitalize()


def _text(value: object) -> str:
    if isinstance(value, list) and all(isinstance(it, str) for it in value):
        return ", ".join(value)
    return "" if value is None else value if isinstance(value, str) else orjson.dumps(value).decode()
