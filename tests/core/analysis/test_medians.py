import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from workbench.core.analysis.medians import Estimate, estimate


def coverage(draw, truth, trials=600):
    found = [estimate(draw()) for _ in range(trials)]
    return sum(each.low <= truth <= each.high for each in found) / trials


@pytest.mark.parametrize("count", [6, 10, 40, 400])
def test_the_interval_holds_the_median_of_skewed_times(count):
    rng = np.random.default_rng(1)
    assert coverage(lambda: rng.lognormal(0, 1, count), 1.0) >= 0.94


def test_the_interval_still_holds_when_times_come_in_spells():
    rng = np.random.default_rng(2)
    assert coverage(lambda: np.repeat(rng.lognormal(0, 0.3, 60), 10), 1.0) >= 0.94


def test_the_interval_is_no_wider_than_it_need_be():
    samples = np.random.default_rng(3).normal(1, 0.1, 2500)
    assert estimate(samples).error == pytest.approx(1.96 * 1.2533 * 0.1 / 50, rel=0.4)


def test_a_drift_is_not_mistaken_for_precision():
    drifting = np.linspace(1, 1.2, 500)
    assert (
        estimate(drifting).error
        > 0.05
        > 0.02
        > estimate(np.random.default_rng(4).permutation(drifting)).error
    )


def test_few_samples_claim_no_interval():
    found = estimate([0.3, 0.1, 0.2])
    assert (found, found.error, str(found)) == ((0.2, 0.1, 0.3, 3), math.inf, "200 ms")
    assert not found.differs_from(estimate([9.0] * 50))


def test_a_difference_needs_intervals_apart_and_some_size():
    base = Estimate(1.0, 0.99, 1.01, 100)
    assert base.differs_from(Estimate(1.2, 1.19, 1.21, 100))
    assert not base.differs_from(Estimate(1.2, 1.0, 1.4, 100))
    assert not base.differs_from(Estimate(1.03, 1.029, 1.031, 100))


@given(st.lists(st.floats(0, 1e3), min_size=1, max_size=200))
def test_the_median_lies_in_its_interval(samples):
    found = estimate(samples)
    assert min(samples) <= found.low <= found.median <= found.high <= max(samples)
    assert found.median == pytest.approx(np.median(samples))
