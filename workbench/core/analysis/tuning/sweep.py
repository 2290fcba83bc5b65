"""Timing every point of a space."""

from collections.abc import Iterable, Mapping
from typing import Any

from ..bench import PRECISION, bench
from .candidate import Candidate
from .lanes import Lane
from .progress import Watcher
from .results import Sweep
from .screening import DEFAULT_TIMEOUT
from .session import File, MakeLaunch, Session, check_seconds
from .space import Space
from .trial import Outcome, thinned

# Enough for the precision on a quiet machine, and quick enough for a hundred points on a busy one.
BUDGET = 0.2


def sweep(
    make_launch: MakeLaunch,
    space: Mapping[str, Iterable[Any]],
    *,
    precision: float = PRECISION,
    budget: float = BUDGET,
    cold: bool = False,
    timeout: float | None = None,
    file: File = None,
    progress: Watcher | bool = True,
) -> Sweep:
    """Time `make_launch(**point)` for every point of `space`, which maps names to lists of values.

    `make_launch` returns a launch or a sequence, or None to skip the point. Each is timed as by `bench`,
    with its `precision`, `budget` and `cold`, and its outputs are not checked. A point that fails, or runs
    past `timeout` seconds, is recorded with its reason. `file` keeps the results for the next call.
    """
    check_seconds("timeout", timeout)
    check_seconds("budget", budget or None)
    limit = DEFAULT_TIMEOUT + budget if timeout is None else timeout
    points = Space(space)
    positions = points.positions("Use fewer values, or wb.tune with a budget.")

    def measure(lane: Lane, candidate: Candidate) -> Outcome:
        launch = lane.residents.place(candidate.launch, host_arrays=False).launch
        timing = bench(launch, precision=precision, budget=budget, cold=cold, timeout=limit)
        samples = timing.samples
        return Outcome("ok", timing.median, thinned(samples), len(samples), timing.interval, timing.transfers)

    session = Session(make_launch, points, lambda device: [device], file, ("sweep", cold, limit), progress)
    with session.running():
        with session.until_interrupted():
            for batch in session.batches(positions, usable=lambda stored: True):
                session.scheduler.run(batch, measure, session.record)
        if session.leader is None:
            raise session.nothing_worked()
        # A sweep has no winner to end its progress on.
        session.leader = None
    trials = tuple(session.trials[position] for position in sorted(session.trials))
    return Sweep(session.name, points, trials, session.skipped, session.elapsed, session.stage != "done")
