"""The timing loop, which runs inside the worker."""

import contextlib
import os
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from time import perf_counter
from typing import TYPE_CHECKING, Literal

from .medians import estimate

if TYPE_CHECKING:
    from ..runtime.loaded import Loaded

Stop = Literal["precision", "budget", "count", "nothing to run"]

# Runs this soon after the first are left out, while clocks rise and threads wake.
WARM_UP_SECONDS = 0.005
# A tight interval from fewer samples, or from a shorter time, is too often luck.
FEWEST_SAMPLES, SHORTEST_SECONDS = 10, 0.04
# More would only make the result heavy.
MOST_SAMPLES = 20_000
# The interval is worked out again each time the samples have grown by this factor.
CHECK_GROWTH = 1.15


@dataclass(frozen=True)
class Plan:
    """`parts` gives, for each step, the part that its time counts towards."""

    repeat: int
    parts: tuple[int, ...]
    precision: float
    budget: float
    cold: bool = False
    timeout: float | None = None


@dataclass
class Samples:
    """`device`, `wall`, `cores` kept busy and each of `parts` have one entry for each run that counts."""

    parts: list[list[float]]
    device: list[float] = field(default_factory=list)
    wall: list[float] = field(default_factory=list)
    cores: list[float] = field(default_factory=list)
    first: float = 0.0
    first_wall: float = 0.0
    transfers: float = 0.0
    stopped: Stop = "budget"

    def add(self, plan: Plan, steps: list[float], wall: float, cores: float) -> None:
        for part in self.parts:
            part.append(0.0)
        for index, seconds in zip(plan.parts, steps, strict=True):
            self.parts[index][-1] += seconds
        self.device.append(sum(steps))
        self.wall.append(wall)
        self.cores.append(cores)


def _cpu_clock() -> Callable[[], float]:
    """The CPU time of all the process's threads.

    `time.process_time` learns of other running threads only at the scheduler's tick, which is longer than
    most kernels. Reading a thread's own clock brings it up to date.
    """
    # Linux's id for a thread's CPU clock, as `pthread_getcpuclockid` makes it.
    clocks = [~int(thread) << 3 | 6 for thread in os.listdir("/proc/self/task")]

    def read() -> float:
        for clock in clocks:
            with contextlib.suppress(OSError):  # The thread has ended.
                time.clock_gettime(clock)
        return time.process_time()

    return read


def sample(loaded: "Loaded", plan: Plan) -> Samples:
    """Run the steps again and again, each time from the same array contents."""
    from ..runtime.opencl.flush import cache_flusher

    entered = perf_counter()
    found = Samples([[] for _ in range(max(plan.parts) + 1)])
    if loaded.moves_arrays:
        found.transfers = loaded.timed(loaded.upload) + loaded.timed(loaded.download)
    flush = cache_flusher(loaded.context) if plan.cold else None
    loaded.snapshot()
    cpu_clock = _cpu_clock() if loaded.context.device.kind == "cpu" else float

    def run() -> tuple[list[float], float, float]:
        if flush is not None:
            flush()
        loaded.finish()
        cpu, start = cpu_clock(), perf_counter()
        steps = loaded.execute(plan.repeat)
        wall = perf_counter() - start
        return steps, wall, (cpu_clock() - cpu) / (perf_counter() - start)

    last = run()
    found.first, found.first_wall = sum(last[0]), last[1]
    began = now = perf_counter()
    # A driver may compile at the first launch, so only its device time counts against the budget.
    deadline = began + plan.budget - found.first
    if plan.timeout is not None:
        # Half, since a run that is slower than the one before must not cost the worker its life.
        deadline = min(deadline, entered + plan.timeout / 2)
    turn, check_at = found.first, FEWEST_SAMPLES
    while now + turn < deadline:
        loaded.restore()
        last = run()
        turn, now = perf_counter() - now, perf_counter()
        if now - began < WARM_UP_SECONDS:
            continue
        found.add(plan, *last)
        if (count := len(found.device)) >= MOST_SAMPLES:
            found.stopped = "count"
            break
        if count >= check_at and now - began >= SHORTEST_SECONDS:
            if plan.precision and estimate(found.device).error <= plan.precision:
                found.stopped = "precision"
                break
            check_at = int(count * CHECK_GROWTH) + 1
    if not found.device:
        found.add(plan, *last)
    return found
