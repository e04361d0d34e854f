"""How often each caller may ask. One process counts alone, so a check costs no query."""

import math
import time
from collections.abc import Callable, Hashable

from deskhand.errors import Throttled

_BURST_SECONDS = 10
_FEW_CALLERS = 1024


class Rate:
    """A leaky bucket for each caller, kept as the moment at which it will be empty."""

    def __init__(self, per_second: float, what: str, clock: Callable[[], float] = time.monotonic) -> None:
        self._interval = 1 / per_second
        self._slack = max(0, _BURST_SECONDS - self._interval)
        self._refusal = f"Too many {what}: the limit is {per_second:g} a second."
        self._clock = clock
        self._empty_at: dict[Hashable, float] = {}
        self._tidy_at = _FEW_CALLERS

    def count(self, caller: Hashable) -> None:
        """A refused request is not counted, so a caller that keeps asking is served at the rate."""
        now = self._clock()
        empty_at = max(self._empty_at.get(caller, now), now)
        if (wait := empty_at - now - self._slack) > 0:
            raise Throttled(f"{self._refusal} Nothing was done. Try again in {math.ceil(wait)} s.", wait)
        self._empty_at[caller] = empty_at + self._interval
        if len(self._empty_at) > self._tidy_at:
            self._empty_at = {key: at for key, at in self._empty_at.items() if at > now}
            self._tidy_at = max(_FEW_CALLERS, 2 * len(self._empty_at))
