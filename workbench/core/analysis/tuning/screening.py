"""A point's first look: run it once or a few times from reset outputs, and check what it wrote."""

import math
import statistics
from collections.abc import Callable

from ...errors import KernelFault, Mismatch
from ...kernels.launch import Runnable
from . import pruning, runs
from .candidate import Candidate
from .in_worker import Plan
from .judge import Judge
from .lanes import Lane
from .leftovers import Leftovers, first_contents
from .residents import Placed, staged
from .trial import Outcome

# The limit on one run. Once a point is known to be right, it falls towards a multiple of the best time,
# but leaves room for a driver that compiles at the first launch.
DEFAULT_TIMEOUT, LEAST_TIMEOUT, TIMEOUT_FACTOR = 10.0, 3.0, 100
# A point within this factor of the best may yet win.
CLOSE = 1.5
# Quick points get several runs, which cost less than the messages around them.
QUICK_SECONDS, QUICK_RUNS = 0.0004, 5
# Time for more runs of a point that may win, but was held up by another program.
PATIENCE = 0.25
# Trying a part of each range first pays once points take this long on average.
MEAN_TO_PRUNE = pruning.WORTH_SECONDS / 2


class Screen:
    """`best` is the least time of a right point so far. `describe` names a candidate in messages."""

    def __init__(
        self, judge: Judge, describe: Callable[[Candidate], str], timeout: float | None, prune: bool
    ) -> None:
        self.judge, self._describe, self._timeout = judge, describe, timeout
        self.prune = prune
        self.best = math.inf
        self._leftovers = Leftovers(judge)
        self._points, self._total = 0, 0.0

    def timeout(self, launch: Runnable) -> float:
        if self._timeout is not None:
            return self._timeout
        # A SYCL kernel's first launch may need another build, of several seconds.
        if any(part.kernel.program.lang == "sycl" for part in launch.launches):
            return DEFAULT_TIMEOUT
        return min(DEFAULT_TIMEOUT, max(LEAST_TIMEOUT, TIMEOUT_FACTOR * self.best))

    def __call__(self, lane: Lane, candidate: Candidate) -> Outcome:
        placed = lane.residents.place(candidate.launch)
        try:
            # Without a reference, every point has to run in full, to show that it agrees.
            prunes = self.prune and self.judge.trusted and self._total > self._points * MEAN_TO_PRUNE
            if prunes and (dropped := pruning.try_to_drop(placed, self.best, self.timeout(placed.launch))):
                self._count(dropped.estimate or 0.0)
                return dropped
            samples = self._run_and_check(lane, placed, self._describe(candidate))
        except (KernelFault, Mismatch):
            if lane.alive:
                lane.residents.refresh()
            raise
        self.best = min(self.best, *samples)
        self._count(min(samples))
        return Outcome("ok", statistics.median(samples), tuple(samples), len(samples))

    def _count(self, seconds: float) -> None:
        self._points, self._total = self._points + 1, self._total + seconds

    def _run_and_check(self, lane: Lane, placed: Placed, who: str) -> list[float]:
        judge, timeout = self.judge, self.timeout(placed.launch)
        plan = Plan(QUICK_SECONDS, QUICK_RUNS, below=CLOSE * self.best, patience=min(PATIENCE, timeout / 4))
        placed.reset()
        with staged(placed.launch) as job:
            samples = runs.run(job, placed, plan, timeout)

            def examine() -> tuple[str, tuple[str, ...], bool]:
                outputs = job.outputs()
                problem, stale = judge.examine(who, job.name, first_contents(job, placed), outputs)
                return problem, stale, bool(stale) and len(stale) == len(judge.checked(job.name, outputs))

            problem, stale, all_stale = lane.recall.verdict(job, placed, None, examine)
        if problem:
            raise judge.reject(who, problem)
        # A scrambled input may send a kernel into a long loop, which tells as much as its end would.
        limit = min(timeout, LEAST_TIMEOUT / 3 + 10 * max(samples))
        self._leftovers.check(who, lane, placed, stale, all_stale, limit)
        return samples
