"""The median of timing samples, and how far it can be trusted."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..units import format_seconds

# The normal quantile for 95% confidence.
_Z = 1.96
# The range of fewer samples holds the true median less than 95% of the time.
FEWEST_FOR_INTERVAL = 6
# Timings of one kernel made minutes apart differ by this much, however tight each one is.
LEAST_CHANGE = 0.05


class Estimate(NamedTuple):
    """A median of `count` samples, with its 95% interval; for too few samples, with their range."""

    median: float
    low: float
    high: float
    count: int  # type: ignore[assignment]

    @property
    def error(self) -> float:
        """The interval's longer side as a share of the median; infinite for too few samples."""
        if self.count < FEWEST_FOR_INTERVAL:
            return math.inf
        return max(self.high - self.median, self.median - self.low) / self.median if self.median else 0.0

    def __str__(self) -> str:
        """`41.2 µs ± 1.3%`, or the median alone where there are too few samples for an interval."""
        error = (
            f" ± {max(self.error, 0.001):.{1 if self.error < 0.1 else 0}%}"
            if math.isfinite(self.error)
            else ""
        )
        return format_seconds(self.median) + error

    def differs_from(self, other: "Estimate", least: float = LEAST_CHANGE) -> bool:
        """Whether the intervals are apart, and the medians by more than the share `least`."""
        fast, slow = sorted((self, other))
        enough = min(self.count, other.count) >= FEWEST_FOR_INTERVAL
        return enough and fast.high < slow.low and slow.median > fast.median * (1 + least)


def estimate(samples: Sequence[float]) -> Estimate:
    """`samples` are in the order taken, and there is at least one.

    The interval is a pair of order statistics, so it assumes no distribution. Timings come in slow and
    fast spells, which makes each tell less: the interval is widened by how often neighbours fall on the
    same side of the median.
    """
    values, count = np.asarray(samples, float), len(samples)
    ordered = np.sort(values)
    median = float(ordered[(count - 1) // 2] + ordered[count // 2]) / 2
    sides = np.sign(values - median)
    alike = max(float((sides[1:] * sides[:-1]).sum()) / max(int(np.count_nonzero(sides)), 1), 0.0)
    reach = _Z * math.sqrt(count * (1 + alike) / (1 - alike)) / 2
    rank = max(math.floor((count - 1) / 2 - reach), 0)
    return Estimate(median, float(ordered[rank]), float(ordered[-1 - rank]), count)
