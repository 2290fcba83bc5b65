"""Finding the fastest point whose outputs are right."""

import math
import operator
from collections.abc import Iterable, Mapping
from typing import Any

from ...devices.model import Device
from ...errors import ArgumentError, DeviceError
from ...kernels.launch import Runnable
from ...runtime import queues
from ..verify import Expect, check_request
from .candidate import Candidate, model
from .judge import Judge
from .lanes import apart, twins
from .local_sizes import local_size_space
from .progress import Watcher
from .results import Tuning
from .screening import Screen
from .search import Search, run_reference
from .session import File, MakeLaunch, Session, check_seconds
from .space import Space


def _chosen(targets: Iterable[queues.Target]) -> list[Device]:
    listed = targets if isinstance(targets, Iterable) and not isinstance(targets, str) else [targets]
    devices = [queues.resolve(target).device for target in listed]
    if len(set(map(model, devices))) != 1:
        raise DeviceError(
            f"devices= takes identical devices, whose times can be compared, but got "
            f"{', '.join(device.id for device in devices) or 'none'}.\n"
            "To choose among different devices, make the device a parameter of the space."
        )
    return apart(devices)


def tune(
    make_launch: MakeLaunch | Runnable,
    space: Mapping[str, Iterable[Any]] | None = None,
    *,
    expect: Expect | Runnable | None = None,
    rtol: float | None = None,
    atol: float | None = None,
    max_points: int | None = None,
    max_seconds: float | None = None,
    timeout: float | None = None,
    devices: Iterable[queues.Target] | None = None,
    prune: bool = True,
    seed: int = 0,
    file: File = None,
    progress: Watcher | bool = True,
) -> Tuning:
    """Find the fastest right point of `space`, which maps names to lists of values.

    `make_launch(**point)` returns a launch or a sequence, or None to skip the point. A launch alone, with
    no space, has its local size tuned, and is its own reference. `expect`, `rtol` and `atol` are as for
    `verify`; `expect` may also be a launch known to be right. Without it, all points must agree.

    With `max_points` or `max_seconds`, an optimiser chooses the points. `timeout` limits each run.
    The points are spread over `devices`, or else over all that are identical to the launch's. Without
    `prune`, slow points run in full too. `file` keeps the results for the next call.
    """
    check_seconds("timeout", timeout)
    check_seconds("max_seconds", max_seconds)
    if max_points is not None and not (hasattr(max_points, "__index__") and operator.index(max_points) > 0):
        raise ArgumentError(f"max_points must be a whole number, 1 or more, but is {max_points!r:.60}.")
    checked_by = "each other" if expect is None else "the reference"
    bound = None
    if space is None:
        if not isinstance(make_launch, Runnable):
            raise ArgumentError(
                f"Without a space, tune takes a launch, as from kernel.bind(...), but got {make_launch!r:.60}."
            )
        if expect is None:
            expect, checked_by = make_launch, "the launch as bound"
        make_launch, space, bound = local_size_space(make_launch)
    reference, expect = (expect, None) if isinstance(expect, Runnable) else (None, expect)
    check_request(bool if expect is None else expect, rtol, atol)
    points = Space(space)
    most_points, most_seconds = max_points or math.inf, max_seconds or math.inf
    listed = most_points >= points.size and max_seconds is None
    start = bound if max_points is None and max_seconds is None else None
    advice = "Pass max_points= or max_seconds= to search it."
    positions = points.positions(advice) if listed and start is None else None

    chosen = None if devices is None else _chosen(devices)
    judge = Judge(expect, rtol, atol)
    context = ("tune", checked_by == "each other", timeout, chosen and model(chosen[0]))
    session = Session(make_launch, points, lambda device: chosen or twins(device), file, context, progress)  # type: ignore[arg-type]

    def describe(candidate: Candidate) -> str:
        return points.describe(candidate.position) if candidate.position else "the reference launch"

    screen = Screen(judge, describe, timeout, prune)
    with session.running():
        if reference is not None:
            run_reference(session, screen, reference)
        search, launch = Search(session, screen, seed), None
        with session.until_interrupted():
            if start is not None:
                search.try_in_turn(start)
            elif positions is None:
                search.try_some(most_points, most_seconds)
            else:
                search.try_all(positions)
            launch = search.decide(most_seconds)
        if session.stage == "interrupted":
            launch = search.settle()
        if launch is None:
            raise session.nothing_worked()
        finalists = tuple(session.trials[position] for position in search.ranking)
        session.leader = finalists[0]
    if chosen and model(launch.queue.device) != model(chosen[0]):
        launch = launch.replace(device=chosen[0])
    trials = tuple(session.trials[position] for position in sorted(session.trials))
    interrupted = session.stage != "done"
    return Tuning(
        session.name,
        points,
        trials,
        session.skipped,
        session.elapsed,
        interrupted,
        launch,
        finalists,
        checked_by,
    )
