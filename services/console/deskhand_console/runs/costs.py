"""What tokens cost, at the prices that the operator has set."""

from deskhand.settings import Settings


def cost_of(settings: Settings, input_tokens: int, output_tokens: int) -> float | None:
    """None unless both prices are set."""
    if settings.input_price is None or settings.output_price is None:
        return None
    return (input_tokens * settings.input_price + output_tokens * settings.output_price) / 1e6
