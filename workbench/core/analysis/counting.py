"""The floating-point operations and global-memory bytes of a launch, counted in Oclgrind."""

import collections
import contextlib
import math
import random
from dataclasses import replace
from time import perf_counter
from typing import NamedTuple

from ..kernels.launch import Runnable
from ..units import format_seconds
from . import simulator, tally
from .chosen_groups import ChosenGroups
from .simulator import Simulation

# Work-groups are added to the sample for about this long. One alone may take up to the timeout.
AIM_SECONDS = 1.5
TIMEOUT_SECONDS = 60.0
GROWTH = 64
# One work-group says little of uneven work, so these many are worth going past the aim.
FEWEST = 4
_VARIABLES = {"OCLGRIND_INST_COUNTS": "1"}
# The counts share standard output with the kernel.
_NO_PRINTF = "#define printf(...) 0\n"


class Work(NamedTuple):
    """Totals for all `groups` work-groups, scaled up from those `counted`."""

    flops32: float
    flops64: float
    bytes: float
    counted: int
    groups: int
    some_bytes_uncounted: bool


def _sample(whole: ChosenGroups, count: int) -> ChosenGroups:
    """One from each of `count` stretches of the range, at random, so that no pattern in it is in step."""
    if count >= whole.total:
        return whole
    choose, total = random.Random(0).randrange, whole.total
    return replace(
        whole, chosen=tuple(choose(n * total // count, (n + 1) * total // count) for n in range(count))
    )


def _step(
    simulation: Simulation, index: int, aim: float, timeout: float
) -> tuple[collections.Counter[str], int]:
    whole, name = simulation.groups(index), simulation.job.steps[index][1]
    count, end = 1, perf_counter() + aim
    before: dict[str, float] | None = None
    while True:
        groups = _sample(whole, count)
        result = simulation.run(index, groups, _VARIABLES, timeout, _NO_PRINTF, tally.marked)
        if result.seconds is None:
            raise simulator.Unsupported(f"Simulating {name} takes over {format_seconds(timeout)}.")
        if "FATAL ERROR" in result.log or "Instructions executed" not in result.output:
            raise simulator.Unsupported(f"Oclgrind failed on {name}.")
        found = tally.totals(result.output, math.prod(whole.local_size))
        each = {name: amount / count for name, amount in found.items()}
        fits = int((end - perf_counter()) / result.seconds * count)
        if count == 1 and result.seconds < aim:
            fits = max(fits, FEWEST)
        # Once two samples agree exactly, the work-groups are alike, and a larger one would tell no more.
        most = 0 if each == before else min(fits, GROWTH * count, simulator.MOST_CHOSEN)
        more = whole.total if fits >= whole.total else most
        if count == whole.total or more < min(2 * count, whole.total):
            return found, count
        count, before = more, each


def count(runnable: Runnable, timeout: float | None = None) -> Work:
    """Of a repeated sequence, the first pass is counted. Raises `simulator.Unsupported`."""
    limit = timeout or TIMEOUT_SECONDS
    totals = collections.defaultdict[str, float](float)
    counted = groups = 0
    with simulator.simulation(runnable) as simulation, contextlib.ExitStack() as stack:
        device, steps = simulator.RealDevice(runnable, simulation, stack), len(simulation.job.steps)
        for index in range(steps):
            found, sampled = _step(simulation, index, min(AIM_SECONDS, limit / 2) / steps, limit)
            total = simulation.groups(index).total
            counted, groups = counted + sampled, groups + total * runnable.repeat
            for name, amount in found.items():
                totals[name] += amount * total * runnable.repeat / sampled
            if sampled < total and index < steps - 1:
                device.advance(index, limit)
    return Work(
        totals["flops32"], totals["flops64"], totals["bytes"], counted, groups, bool(totals["uncounted"])
    )
