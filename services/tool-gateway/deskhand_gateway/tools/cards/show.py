"""It sends nothing itself: a card reaches its requester as a response, or as the question of a call."""

from typing import Any

from pydantic import Field

from deskhand.calls import SHOW_CARD
from deskhand.catalog.tenant import Tenant
from deskhand.expressions import Variables
from deskhand_gateway.tools.addressed import known_links
from deskhand_gateway.tools.cards.card import ACTION, Card, filled_card
from deskhand_gateway.tools.tool import Arguments, Plan, Reader, Result, Use

ANSWERS = "answers"


class CardArguments(Arguments):
    card: dict[str, Any] = Field(
        description="An Adaptive Card: `body` of text, facts, layout and inputs, and `actions`. No images."
    )
    answers: dict[str, Any] = Field({}, description="Filled in from the requester's answer.")

    @classmethod
    def unshown(cls, tenant: Tenant) -> frozenset[str]:
        return frozenset({ANSWERS})


class ShowCard(Reader[CardArguments]):
    name = SHOW_CARD
    description = (
        "Show the requester a card. With Action.Submit buttons it waits, and tells you which was pressed. "
        "Without, it is your final response."
    )
    arguments = CardArguments
    asks = True

    def filled(self, name: str, shape: Any, variables: Variables) -> Any:
        return filled_card(shape, variables)

    async def run(self, use: Use, arguments: CardArguments, plan: Plan) -> Result:
        card, answers = Card(arguments.card, known_links(use)), dict(arguments.answers)
        if not (title := answers.pop(ACTION, None)):
            return Result({"status": "shown"}, response=card.response)
        return Result(
            {"status": "answered", ACTION: title, "data": card.buttons[title]["data"], "inputs": answers}
        )
