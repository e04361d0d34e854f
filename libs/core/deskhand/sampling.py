"""The default sampler. Recording a run nearly doubles its cost, so a flood is not traced in full."""

import time
from typing import Any

from opentelemetry.sdk.trace.sampling import Decision, Sampler, SamplingResult

_A_SECOND, _AT_ONCE = 10, 500


class Budget(Sampler):
    """Keeps every trace, until this process begins more of them than it can afford."""

    def __init__(self) -> None:
        self._left, self._counted_at = float(_AT_ONCE), time.monotonic()

    def should_sample(self, *_: Any, **span: Any) -> SamplingResult:
        now = time.monotonic()
        self._left = min(_AT_ONCE, self._left + (now - self._counted_at) * _A_SECOND)
        self._counted_at = now
        if self._left < 1:
            return SamplingResult(Decision.DROP)
        self._left -= 1
        return SamplingResult(Decision.RECORD_AND_SAMPLE, span.get("attributes"))

    def get_description(self) -> str:
        return f"Budget{{{_A_SECOND} a second}}"
