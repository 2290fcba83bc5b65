"""Choosing among the fastest points: they take turns on one device, in a field that keeps shrinking."""

import math
import random
import time
from collections import Counter
from collections.abc import Callable

from ...devices.model import Device
from ...kernels.launch import Runnable
from ..medians import Estimate, estimate
from . import runs
from .candidate import Candidate
from .in_worker import Plan
from .lanes import Lane
from .residents import staged
from .scheduler import Report, Scheduler
from .trial import Outcome, thinned

MOST_FINALISTS = 16
# Turns are short, so that all meet the same slow and fast spells of the machine.
TURN_SECONDS, TURN_RUNS = 0.001, 10
# Points whose medians are known to be this close are as good as each other.
TIE = 0.01
# The winner has had this many turns, unless that would take more than `OVERRUN` times the budget.
FEWEST_TURNS, OVERRUN = 7, 2
# The runs of one turn say nothing of the next spell.
FEWEST_TO_LEAVE = 3
# Other programs only ever slow a run down. Runs this much slower than the lower quartile are left out.
HELD_UP = 1.25


def _undisturbed(samples: list[float]) -> tuple[float, ...]:
    limit = HELD_UP * sorted(samples)[len(samples) // 4]
    return tuple(sample for sample in samples if sample <= limit)


def _settled(leader: Estimate, other: Estimate) -> bool:
    """Whether more samples cannot show `other` to be faster by more than a tie."""
    return max(leader.error, other.error) < math.inf and leader.high <= other.low * (1 + TIE)


class Finals:
    """`report` hears each finalist's outcome at the end, and of those that fail on the way."""

    def __init__(self, scheduler: Scheduler, report: Report, timeout: Callable[[Runnable], float]) -> None:
        self._scheduler, self._report, self._timeout = scheduler, report, timeout
        self._samples: dict[Candidate, list[float]] = {}
        self._devices: dict[Candidate, Device] = {}
        self._random = random.Random(0)

    def _turn(self, lane: Lane, candidate: Candidate) -> Outcome:
        placed = lane.residents.place(candidate.launch)
        placed.reset()
        with staged(placed.launch) as job:
            samples = runs.run(job, placed, Plan(TURN_SECONDS, TURN_RUNS), self._timeout(placed.launch))
        # The first run of a turn meets the caches as another point left them.
        return Outcome("ok", samples=tuple(samples[1:] or samples))

    def _collect(self, candidate: Candidate, outcome: Outcome, device: Device) -> None:
        if outcome.status == "ok":
            self._samples[candidate] += outcome.samples
            self._devices[candidate] = device
        else:
            del self._samples[candidate]
            self._report(candidate, outcome, device)

    def rank(self, finalists: list[Candidate], budget: float) -> list[Candidate]:
        """Those that survive, best first, after about `budget` seconds."""
        self._samples = {candidate: [] for candidate in finalists}
        turns: Counter[Candidate] = Counter()
        field, rounds = finalists, max(math.log2(len(finalists)), 1)
        start = time.perf_counter()
        while True:
            self._scheduler.run(
                self._random.sample(field, len(field)), self._turn, self._collect, spread=False
            )
            turns.update(field)
            found = {candidate: estimate(_undisturbed(each)) for candidate, each in self._samples.items()}
            ranking = sorted(found, key=lambda candidate: found[candidate].median)
            spent = (time.perf_counter() - start) / budget
            if not ranking or spent >= OVERRUN:
                break
            leader = found[ranking[0]]
            rivals = [c for c in ranking[1:] if turns[c] < FEWEST_TO_LEAVE or not _settled(leader, found[c])]
            if turns[ranking[0]] >= FEWEST_TURNS and (not rivals or spent >= 1):
                break
            # A point that fell behind comes back if those ahead of it turn out slower.
            field = [ranking[0], *rivals][: max(len(finalists) >> int(rounds * spent), 2)]
        for candidate in ranking:
            samples, (median, low, high, _) = _undisturbed(self._samples[candidate]), found[candidate]
            outcome = Outcome("ok", median, thinned(samples), len(samples), (low, high))
            self._report(candidate, outcome, self._devices[candidate])
        return ranking
