"""Shares from measured rates, chunks for work that is handed out, and whether splitting pays at all."""

import collections
import itertools
import math
import statistics
import threading
from collections.abc import Sequence

# How far one run moves a device's cost. Less than all the way, or uneven work would make shares swing.
RESPONSE = 0.6
# A build or a first touch of memory can slow one run, so the least of this many counts.
REMEMBERED = 3
# A device that is left out is tried again after this many runs, or more if the try is dear.
RETRY_RUNS = 16
RETRY_BUDGET = 0.02
CLEAR_GAIN = 1.1
# Times of devices alone are out of date after this many split runs.
FORGET_RUNS = 256
# A split run cannot tell apart devices whose times alone are this close, so each gets a try.
VAGUE_SECONDS = 5e-3
# A try is two runs, the first of which may be cold. Launches shorter than that vary more, and cost little.
TRY_RUNS, SHORT_TRY_RUNS = 2, 15


class Pace:
    """One device's time for a share of the range: `fixed + share * cost`, transfers included.

    `cost` is for the part of the range where it works. `typical_cost` is from chunks of all parts.
    """

    def __init__(self) -> None:
        self.cost = self.typical_cost = 0.0
        self._fixed: collections.deque[float] = collections.deque(maxlen=REMEMBERED)

    @property
    def fixed(self) -> float:
        # A first request also maps memory, and PoCL compiles in it.
        return min(self._fixed) if len(self._fixed) > 1 else 0.0

    def observe(self, share: float, variable: float, fixed: float, *, dealt: bool = False) -> None:
        cost = max(variable, 1e-9) / share
        # The first run's small chunks cannot fill a GPU, so the second replaces what it measured.
        self.cost = cost if len(self._fixed) < 2 else self.cost ** (1 - RESPONSE) * cost**RESPONSE
        self.typical_cost = cost if dealt or not self.typical_cost else self.typical_cost
        self._fixed.append(fixed)


def time_alone(pace: Pace, worked: Sequence[tuple[Pace, float]]) -> float:
    """The time that one device would take for what each of several did in its own time."""
    return sum(seconds * pace.typical_cost / other.typical_cost for other, seconds in worked)


def balanced(paces: Sequence[Pace]) -> list[float]:
    """Shares with which all end together. One whose fixed time alone is too long gets none."""
    active = sorted((pace for pace in paces if pace.cost), key=lambda pace: pace.fixed)
    if not active:
        return [1 / len(paces)] * len(paces)
    while True:
        end = (1 + sum(pace.fixed / pace.cost for pace in active)) / sum(1 / pace.cost for pace in active)
        if len(active) == 1 or end > active[-1].fixed:
            return [(end - pace.fixed) / pace.cost if pace in active else 0.0 for pace in paces]
        active.pop()


def whole_steps(shares: Sequence[float], steps: int) -> list[range]:
    """Consecutive parts of `steps` in about these proportions."""
    total = sum(shares)
    ends = [0, *(round(reached / total * steps) for reached in itertools.accumulate(shares))]
    return list(itertools.starmap(range, itertools.pairwise(ends)))


class Dealer:
    """Hands out chunks that shrink towards the end, each in proportion to its device's rate so far."""

    # The most that a first chunk has: its device may turn out a thousand times slower than the others.
    FIRST = 1 / 128
    GROWTH = 4
    # Of a device's fair share of the whole range, and of what is left.
    MOST_OF_ALL, MOST_OF_REST = 1 / 8, 1 / 3
    # A chunk takes at least this long, so that asking for it costs little.
    LEAST_SECONDS = 1e-3

    def __init__(self, steps: int, waves: Sequence[float]) -> None:
        """`waves` has, for each device, the steps that give each compute unit one work-group."""
        self._steps, self._next, self._lock = steps, 0, threading.Lock()
        self._done, self._seconds = [0] * len(waves), [0.0] * len(waves)
        self.first = [self._take(min(wave, steps * self.FIRST)) for wave in waves]

    def _take(self, count: float) -> range:
        part = range(self._next, min(self._next + max(round(count), 1), self._steps))
        self._next = part.stop
        return part

    def after(self, device: int, part: range, seconds: float) -> range:
        """The next chunk for a device that took so long over `part`. It is empty at the end."""
        with self._lock:
            self._done[device] += len(part)
            self._seconds[device] += max(seconds, 1e-9)
            rates = [
                done / time if done else 0.0 for done, time in zip(self._done, self._seconds, strict=True)
            ]
            most = min(self._steps * self.MOST_OF_ALL, (self._steps - self._next) * self.MOST_OF_REST)
            fair = max(most * rates[device] / sum(rates), min(rates[device] * self.LEAST_SECONDS, 2 * most))
            return self._take(min(fair, len(part) * self.GROWTH))

    def close(self) -> None:
        with self._lock:
            self._next = self._steps


class Choice:
    """Between splitting and one device alone, by their wall times. `alone` is that device's index, or None."""

    def __init__(self) -> None:
        self._split: collections.deque[float] = collections.deque(maxlen=REMEMBERED)
        # Each device's time alone at its latest try, and the runs of the try in progress.
        self._measured: dict[int, float] = {}
        self._walls: list[float] = []
        self._untried: list[int] = []
        self._streak = 0
        self.alone: int | None = None

    def after_split(self, wall: float, predicted: Sequence[float], attainable: float = math.inf) -> None:
        """As far as this run tells, `predicted` is each device's time alone, and `attainable` a balanced split's."""
        self._split.append(wall)
        self._streak += 1
        if self._streak % FORGET_RUNS == 0:
            self._measured.clear()
        expected = [self._measured.get(n, guess) for n, guess in enumerate(predicted)]
        # Shares take a few runs to settle, which a clear gain is worth waiting for.
        promising = self._streak <= REMEMBERED and attainable * CLEAR_GAIN < min(expected)
        if min(expected) < min(self._split) and not promising:
            self.alone, self._streak = expected.index(min(expected)), 0
            rivals = (n for n, guess in enumerate(predicted) if guess < min(predicted) + VAGUE_SECONDS)
            short = min(expected) < VAGUE_SECONDS
            self._untried = [n for n in rivals if n != self.alone and (short or n not in self._measured)]

    def after_alone(self, wall: float) -> None:
        walls = self._walls
        walls.append(wall)
        if len(walls) < (SHORT_TRY_RUNS if wall < VAGUE_SECONDS else TRY_RUNS):
            return
        assert self.alone is not None
        self._measured[self.alone], self._walls = statistics.median_low(walls), []
        self._streak += len(walls)
        if self._untried:
            self.alone = self._untried.pop()
            return
        self.alone = min(self._measured, key=self._measured.__getitem__)
        alone, split = self._measured[self.alone], min(self._split)
        # Trying again also means another try for each rival.
        price = (
            split - alone + SHORT_TRY_RUNS * (max(self._measured.values()) - alone) * (alone < VAGUE_SECONDS)
        )
        if alone > split or (self._streak >= RETRY_RUNS and self._streak * alone * RETRY_BUDGET > price):
            self.alone, self._streak = None, 0
            self._split.clear()
