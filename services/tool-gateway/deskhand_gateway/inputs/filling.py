"""Fills in the inputs that configuration sets, and works out what the requester must be asked."""

import re
from collections.abc import Sequence
from typing import Any

from deskhand.calls import Question
from deskhand.catalog.config.inputs import Input
from deskhand.errors import Invalid
from deskhand.expressions import as_markdown, links_written, texts_in
from deskhand.flow.audience import addresses_in
from deskhand.flow.labels import Label
from deskhand.flow.links import links_in
from deskhand_gateway.calls.call import Record, now
from deskhand_gateway.inputs import asking
from deskhand_gateway.inputs.answers import Json, Wanted, answers_in, wording
from deskhand_gateway.inputs.state import Filling
from deskhand_gateway.inputs.variables import newest_mail, variables_of
from deskhand_gateway.policy.case import Case, Objections, deny, hold
from deskhand_gateway.tools.addressed import known_links
from deskhand_gateway.tools.cards.card import Card
from deskhand_gateway.tools.cards.show import ANSWERS, ShowCard

_EARLIER = "SELECT record FROM gateway.calls WHERE id = $1"


async def fill_in(case: Case, rules: dict[str, Input]) -> Objections:
    hidden = _hidden_among(case, rules)
    if taken := sorted(name for key, name in hidden.items() if case.written.pop(key) is not None):
        return deny(f"{taken[0]}: the configuration fills it in, so leave it out.")
    filling = (case.record.filling or Filling(at=now())).but(question=None)
    variables, label = await variables_of(
        case, {it for rule in rules.values() for it in rule.paths}, filling.at
    )
    values = _computed(case, rules, variables)
    case.written |= values
    label &= Label.of(links=links_written([rule.value for rule in rules.values()], variables["vars"]))
    card = _card(case, label)
    wanted = card.wanted({}) if card else _wanted(case, rules)
    if wanted and case.call.request.follows and not case.record.filling:
        filling = await _heard_by_mail(case, filling, wanted, variables["today"])
    if card:
        wanted = card.wanted(filling.answers)
    # An approver's edit comes before the requester's answer.
    answers = {name: it for name, it in filling.answers.items() if name not in case.record.edits}
    got, faults = _read(wanted, ({} if card else case.written) | answers, variables["today"])
    if card:
        case.written[ANSWERS] = got
    else:
        case.written = {name: it for name, it in case.written.items() if name not in faults} | got
        faults |= _refused_by_tool(case, list(got))
        values |= {name: it for name, it in got.items() if name in answers}
    label &= _label_of(case, answers)
    case.use.context = case.use.context.having_read(label)
    filling = filling.but(values=values, label=label)
    case.record = case.record.quoting(label).but(filling=filling)
    return await _ask(case, filling, wanted, faults, card) if faults else ()


def _hidden_among(case: Case, rules: dict[str, Input]) -> dict[str, str]:
    """By the name as written. A schema may let any name through, and a server may read userId as user_id."""
    hidden = {name for name, rule in rules.items() if rule.is_hidden}
    alike, declared = {_bare(name): name for name in hidden}, case.tool.parameters.get("properties", {})
    meant = {key: key if key in declared else alike.get(_bare(key), key) for key in case.written}
    return {key: name for key, name in meant.items() if name in hidden}


def _bare(name: str) -> str:
    return re.sub(r"[\W_]", "", name).casefold()


def _computed(case: Case, rules: dict[str, Input], variables: Json) -> Json:
    values = {}
    for name, rule in rules.items():
        try:
            if rule.formula:
                values[name] = case.tool.filled(name, "{{ it }}", {"it": rule.formula.evaluate(variables)})
            elif rule.is_computed:
                values[name] = case.tool.filled(name, rule.value, variables)
        except Invalid as error:
            if not rule.ask:
                sources = sorted({it[1] for it in rule.paths if it[0] == "outputs" and it[1:]})
                advice = "".join(f" Call {it} first." for it in sources if it not in variables["outputs"])
                raise Invalid(f"{name}: {error}{advice}") from None
    return values


def _card(case: Case, label: Label) -> Card | None:
    """One whose buttons a run is to wait for."""
    if not isinstance(case.tool, ShowCard):
        return None
    if case.written.pop(ANSWERS, None):
        raise Invalid(f"{ANSWERS}: only the requester gives them.")
    card = Card(case.written.get("card"), known_links(case.use) | label.links)
    return card if card.buttons and not case.use.direct else None


def _wanted(case: Case, rules: dict[str, Input]) -> list[Wanted]:
    schemas = case.tool.parameters.get("properties", {})
    return [Wanted.for_parameter(name, it.ask, schemas.get(name, {})) for name, it in rules.items() if it.ask]


async def _heard_by_mail(case: Case, filling: Filling, wanted: Sequence[Wanted], today: str) -> Filling:
    """The call that it follows asked by mail, and mail has joined the run since."""
    record = await case.runtime.database.pool.fetchval(_EARLIER, case.call.request.follows)
    earlier = Record.model_validate(record or {}).filling
    if not (earlier and (question := earlier.question)):
        return filling
    mail, requester = await newest_mail(case), case.use.context.requester
    theirs = mail and mail.sender == requester.address == question.asked and not case.use.context.hops
    if not (mail and theirs and mail.received_at >= earlier.at.replace(microsecond=0)):
        raise Invalid(
            "The newest mail is not the requester's answer, so nothing was done. Read it, and decide."
        )
    asked = [it for it in wanted if it.name in question.form["properties"]]
    return earlier.having_heard(answers_in(mail.text, asked, today)).but(at=filling.at)


def _read(wanted: Sequence[Wanted], given: Json, today: str) -> tuple[Json, dict[str, str]]:
    """The values that fit, and the fault of each other one: empty if it is only missing."""
    got: Json = {}
    faults: dict[str, str] = {}
    for it in wanted:
        if given.get(it.name) in (None, "", []):
            faults |= {it.name: ""} if it.required else {}
            continue
        try:
            got[it.name] = it.read(given[it.name], today)
        except Invalid as error:
            faults[it.name] = str(error)
    return got, faults


def _refused_by_tool(case: Case, names: Sequence[str]) -> dict[str, str]:
    try:
        case.tool.parse(case.written, {})
    except Invalid as error:
        named = set(re.findall(r"(?:^|; )([^.:; ]+)[.:]", str(error)))
        return {name: "that value is not possible" for name in names if name in named}
    return {}


def _label_of(case: Case, answers: Json) -> Label:
    """Answers are the requester's own words, as their mail or their request is."""
    if not answers:
        return Label()
    context, text = case.use.context, "\n".join(texts_in(answers))
    if context.requester.trust.inside and not case.use.direct:
        case.use.context = context.model_copy(update={"vouched": context.vouched | addresses_in(text)})
    return Label.of(outside=not context.requester.trust.inside, links=links_in(text))


async def _ask(
    case: Case, filling: Filling, wanted: Sequence[Wanted], faults: dict[str, str], card: Card | None
) -> Objections:
    asked = [it for it in wanted if card or it.name in faults]
    summary = "; ".join(f"{name}: {fault or 'it is missing'}" for name, fault in faults.items())
    if faults.keys() & case.record.edits.keys():
        return deny(f"{summary}.")
    if filling.tries > min(it.ask.retries for it in wanted if it.name in faults):
        return deny(f"The requester has answered {filling.tries} times, and still {summary}. This is final.")
    if not (channel := await asking.channel_of(case)):
        return deny(f"{summary}. Nobody can be asked here.")
    lines = wording(asked, {name: it for name, it in faults.items() if name in filling.answers})
    form: dict[str, Any] = {
        "type": "object",
        "properties": {it.name: it.schema for it in asked},
        "required": [it.name for it in asked if it.required],
    }
    lead = "Please answer:" if card else "To go on, I need:"
    advice = "Reply with a line for each, as Name: value." if len(asked) > 1 else "Reply with just that."
    by_mail = channel == "mail"
    items = "\n".join(f"- {as_markdown(line)}" for line in lines)
    question = Question(
        text="\n".join([*([card.text, ""] if card else []), lead, *(f"- {line}" for line in lines)]),
        form=form,
        card=card.document if card else None,
        asked=case.use.context.requester.address,
        body="\n\n".join([*([card.body] if card else []), lead, items, advice]) if by_mail else "",
    )
    hints = frozenset() if card else links_written([it.ask.hint for it in asked], {})
    filling = filling.but(question=question, label=filling.label & Label.of(links=hints))
    case.record, case.needs_input = case.record.but(filling=filling), True
    return hold("It waits for the requester's answer.")
