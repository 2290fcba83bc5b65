"""Timing a launch until its median can be trusted."""

import collections
import itertools
import math
import numbers
import statistics
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from time import perf_counter

from ..devices.model import Device
from ..errors import LaunchError
from ..kernels import job
from ..kernels.launch import Launch, Runnable
from ..kernels.operands import HostOperand
from ..runtime import copying
from ..runtime.shared import segment_of
from ..units import format_range, format_seconds, plural
from .medians import FEWEST_FOR_INTERVAL, Estimate, estimate
from .sampling import Plan, Samples, Stop, sample

PRECISION, BUDGET = 0.02, 1.0
# Queuing a launch and waking up after it takes no driver longer than this.
LAUNCH_SECONDS = 300e-6
# Device events and the wall clock may differ by this share before it is reported.
CLOCK_TOLERANCE = 0.2


@dataclass(frozen=True)
class Part:
    """One launch of a sequence. Its times are totals over the `launches` that one run makes of it."""

    name: str
    launches: int
    estimate: Estimate

    @property
    def median(self) -> float:
        return self.estimate.median


@dataclass(frozen=True)
class Timing:
    """All times are measured: `samples` and `first` by the device's events, the rest by the host's clock.

    `wall_samples` are the same runs as `samples`, from queuing to the end of the wait. `build` is the
    program's, whenever that took place. `staging` and `transfers` are what one run would spend on its
    arrays. `cpu_use` is the cores that a CPU's worker kept busy during the samples, and `wall` the time
    that `bench` took. `variant` has the sizes and macros, and `label` names it in a comparison. A SYCL host
    function has no events, so `by_events` is false and its samples are by the host's clock too.
    """

    name: str
    device: Device
    samples: tuple[float, ...]
    wall_samples: tuple[float, ...] = ()
    stopped: Stop = "precision"
    precision: float = PRECISION
    budget: float = BUDGET
    cold: bool = False
    launches: int = 1
    parts: tuple[Part, ...] = ()
    build: float = 0.0
    first: float = 0.0
    first_wall: float = 0.0
    staging: float = 0.0
    transfers: float = 0.0
    cpu_use: float | None = None
    wall: float = 0.0
    variant: tuple[str, ...] = ()
    label: str = ""
    by_events: bool = True

    @cached_property
    def estimate(self) -> Estimate:
        return estimate(self.samples)

    @property
    def median(self) -> float:
        return self.estimate.median

    @property
    def interval(self) -> tuple[float, float]:
        """The median's 95% confidence interval. For fewer than six samples it is only their range."""
        return self.estimate.low, self.estimate.high

    @property
    def wall_median(self) -> float:
        return statistics.median(self.wall_samples or self.samples)

    def slowest_parts(self, count: int) -> list[Part]:
        """At most `count` of the parts, in the order in which they run."""
        kept = sorted(range(len(self.parts)), key=lambda index: -self.parts[index].median)[:count]
        return [self.parts[index] for index in sorted(kept)]

    @property
    def phases(self) -> dict[str, float]:
        """Where the wall time goes: the first two once, the others in every run."""
        return {
            "build": self.build,
            "first launch": self.first_wall,
            "staging": self.staging,
            "transfers": self.transfers,
            "launch overhead": max(self.wall_median - self.median, 0.0),
            "kernel": self.median,
        }

    @property
    def clock_warning(self) -> str | None:
        """Says so if the device's events disagree with the host's clock."""
        if not self.wall_samples:
            return None
        gaps = sorted(wall - event for wall, event in zip(self.wall_samples, self.samples, strict=True))
        tolerance = CLOCK_TOLERANCE * self.median
        if statistics.median(gaps) < -tolerance / 4:
            meaning = "A run cannot outlast the wait for it, so the driver's clock is wrong"
        # A busy host lengthens some waits, but not the shortest; a first launch may include compiling.
        elif len(gaps) > 1 and gaps[0] > tolerance + LAUNCH_SECONDS * self.launches:
            meaning = "The events leave out part of the work, or the device is shared with another program"
        else:
            return None
        return (
            f"The device's events say {format_seconds(self.median)}, but the host's clock says "
            f"{format_seconds(self.wall_median)}. {meaning}."
        )

    @property
    def summary(self) -> str:
        """Why sampling stopped, and what that means for the figure."""
        count, error = len(self.samples), self.estimate.error
        runs, aim = plural(count, "run"), f"±{self.precision * 100:g}%"
        if self.stopped == "nothing to run":
            return "The range or the arrays are empty, so nothing ran."
        if self.stopped == "precision":
            return f"The median of {runs} is known to within {aim}, with 95% confidence."
        limit = (
            f"The time budget of {format_seconds(self.budget)}" if self.stopped == "budget" else "Sampling"
        )
        if count < FEWEST_FOR_INTERVAL:
            return f"{limit} ended after {runs}, too few for an interval. Pass a larger budget= for more."
        short = f", short of the {aim} aimed at" if 0 < self.precision < error else ""
        return f"{limit} ended after {runs} with the median known to ±{error:.1%}{short}."

    def __repr__(self) -> str:
        runs = plural(len(self.samples), "cold run" if self.cold else "run")
        doubt = ", but the host's clock disagrees" if self.clock_warning else ""
        return f"<Timing {self.name}: {self.estimate} on {self.device.name}, {runs}{doubt}>"


def _variant(launch: Launch) -> tuple[str, ...]:
    program = launch.kernel.program
    return (
        f"global {format_range(launch.global_size)}",
        f"local {format_range(launch.local_size) if launch.local_size else 'by the driver'}",
        *(f"{name}={value}" for name, value in program.defines.items()),
        *filter(None, [program.options, program.lang]),
    )


def numbered(names: list[str]) -> list[str]:
    """The names, with repeated ones told apart: `step (1)`, `step (2)`."""
    counts, seen = (
        collections.Counter(names),
        collections.defaultdict[str, Iterator[int]](lambda: itertools.count(1)),
    )
    return [f"{name} ({next(seen[name])})" if counts[name] > 1 else name for name in names]


def _check(name: str, value: object, meaning: str, below: float) -> None:
    if not (isinstance(value, numbers.Real) and 0 <= float(value) < below):
        raise LaunchError(f"{name} must be {meaning}, but is {value!r:.60}.")


def _staging_seconds(staged: job.Job) -> float:
    """Copy again what every run must. The first time also paid for new memory, and for analysis's own copies."""
    hosts = [each for each in staged.operands if isinstance(each, HostOperand) and not segment_of(each.array)]
    start = perf_counter()
    for operand in hosts:
        if operand.staged is not None:
            copying.copy(operand.staged, operand.array)
    return perf_counter() - start if hosts else 0.0


def bench(
    launch: Runnable,
    *,
    precision: float = PRECISION,
    budget: float = BUDGET,
    cold: bool = False,
    label: str = "",
    timeout: float | None = None,
) -> Timing:
    """Time a launch or a sequence on copies of its arrays, every run starting from the same contents.

    It samples until the median is known to within the share `precision`, or for `budget` seconds; a
    kernel that takes over half the budget runs once. With `cold`, the caches are flushed before each
    run. `timeout` bounds all the runs together, and sampling ends early to fit.
    """
    _check("precision", precision, "a share below 1, such as 0.02 for ±2%", 1)
    _check("budget", budget, "a finite number of seconds, 0 or more", math.inf)
    started = perf_counter()
    with job.on_copies(launch) as staged:
        distinct = {each: index for index, each in enumerate(dict.fromkeys(staged.launches))}
        indices = tuple(distinct[each] for each in staged.launches)
        if indices and staged.repeat:
            plan = Plan(staged.repeat, indices, float(precision), float(budget), cold, timeout)
            found = staged.call(sample, plan, timeout=timeout)
        else:
            found = Samples([], [0.0], stopped="nothing to run")
        staging = _staging_seconds(staged)
        builds = {step[0]: staged.process.programs[step[0]].seconds for step in staged.steps}
        staged.worker.activity.launches += len(found.wall) * len(indices) * staged.repeat
    counts = collections.Counter(indices)
    names = numbered([each.name for each in distinct])
    parts = zip(distinct.values(), found.parts, strict=False)
    return Timing(
        name=launch.name,
        device=launch.queue.device,
        samples=tuple(found.device),
        wall_samples=tuple(found.wall),
        stopped=found.stopped,
        precision=precision,
        budget=budget if timeout is None else min(budget, timeout / 2),
        cold=cold,
        launches=len(indices) * launch.repeat,
        parts=tuple(
            Part(names[index], counts[index] * launch.repeat, estimate(times)) for index, times in parts
        ),
        build=sum(builds.values()),
        first=found.first,
        first_wall=found.first_wall,
        staging=staging,
        transfers=found.transfers,
        cpu_use=statistics.median(found.cores) if any(found.cores) else None,
        wall=perf_counter() - started,
        variant=_variant(launch) if isinstance(launch, Launch) else (f"repeat {launch.repeat:,}",),
        label=str(label),
        by_events=all(each.kernel.program.form == "kernels" for each in launch.launches),
    )
