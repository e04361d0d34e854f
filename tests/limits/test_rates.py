import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from deskhand.errors import Throttled
from deskhand.rates import Rate
from deskhand.settings import Settings


class Clock:
    now = 0.0

    def __call__(self):
        return self.now


@given(st.sampled_from([0.05, 0.5, 2, 8]), st.lists(st.sampled_from([0, 0, 0, 0.125, 1, 30]), max_size=200))
def test_it_keeps_to_the_rate_and_to_its_word(per_second, pauses):
    rate = Rate(per_second, "calls", clock := Clock())
    for served, pause in enumerate(pauses, 1):
        clock.now += pause
        try:
            rate.count("a")
        except Throttled as refusal:
            clock.now += refusal.retry_after
            rate.count("a")
        assert served <= max(1, 10 * per_second) + clock.now * per_second


def test_a_crowd_of_other_callers_neither_frees_one_nor_is_remembered():
    rate = Rate(0.1, "calls", clock := Clock())
    rate.count("a")
    for caller in range(5000):
        rate.count(caller)
    with pytest.raises(Throttled):
        rate.count("a")
    for caller in range(5000, 20_000):
        clock.now += 1
        rate.count(caller)
    assert len(rate._empty_at) <= 1024


@pytest.mark.parametrize("per_second", [Settings.model_fields["requests_per_second"].default, math.inf])
def test_the_default_lets_a_busy_service_through(per_second):
    rate = Rate(per_second, "calls", clock := Clock())
    for call in range(60 * 4000):
        clock.now = call / 4000
        rate.count("a")
    assert rate._empty_at["a"] < clock.now + 0.001
