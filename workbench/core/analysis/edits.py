"""The times of a cell's earlier edits, and how the latest compares."""

import collections
import numbers
from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from ..kernels.launch import Launch
from ..kernels.run import Run
from ..units import format_seconds
from .medians import FEWEST_FOR_INTERVAL

if TYPE_CHECKING:
    from .bench import Timing

MOST_CELLS, MOST_EDITS = 256, 8
# A kernel's first run meets cold caches and sleeping threads, and can take several times as long as its next.
CLEAR_RATIO = 3.0
# Those costs can be as large as this, whatever the kernel.
CLEAR_SECONDS = 1e-3
# Timings that got this many times more cores than each other may differ for that reason alone.
OTHER_CORES = 1.3


@dataclass(frozen=True)
class Edit:
    """`code` tells edits apart, and `problem` their arguments. `seconds` is the latest single run.

    That run is `fresh` if it was the first on such arrays, and so may have paid for mapping their memory.
    """

    number: int
    code: Hashable
    problem: Hashable
    seconds: float
    fresh: bool
    timing: "Timing | None"


_cells: collections.OrderedDict[Hashable, list[Edit]] = collections.OrderedDict()


def _problem(launch: Launch) -> Hashable:
    """The arrays' shapes and the scalars' values. It keeps no array alive."""
    values = launch.arguments.values()
    shapes = {shape for value in values if (shape := getattr(value, "shape", ()))}
    return frozenset(shapes | {repr(v) for v in values if isinstance(v, numbers.Number)})


def record(cell: Hashable, launch: Launch, run: Run, timing: "Timing | None") -> list[Edit]:
    """Note a run, and return the cell's edits on that device, this one last. A rerun is no new edit."""
    key = (cell, launch.name, run.device.id)
    edits = _cells[key] = _cells.pop(key, [])
    if len(_cells) > MOST_CELLS:
        _cells.popitem(last=False)
    code, problem = (launch.kernel.program.key, launch.global_size, launch.local_size), _problem(launch)
    number = edits[-1].number + 1 if edits else 1
    fresh = not edits or edits[-1].problem != problem
    if edits and (edits[-1].code, edits[-1].problem) == (code, problem):
        same = edits.pop()
        number, timing = same.number, timing or same.timing
    edits.append(
        Edit(number, code, problem, run.seconds, fresh, timing and replace(timing, label=f"edit {number}"))
    )
    del edits[:-MOST_EDITS]
    return edits[:]


def _ratio(before: float, now: float) -> str:
    ratio = max(before, now) / min(before, now)
    return f"{ratio:.{2 if ratio < 2 else 1}f}× {'faster' if now < before else 'slower'}"


def comparison(edits: list[Edit]) -> str | None:
    """How the last edit compares with the one before, and what that rests on."""
    if len(edits) < 2 or not (edits[-1].seconds and edits[-2].seconds):
        return None
    before, now = edits[-2:]
    other = "; the arguments differ too" * (before.problem != now.problem)
    if (
        before.timing
        and now.timing
        and min(len(e.samples) for e in (before.timing, now.timing)) >= FEWEST_FOR_INTERVAL
    ):
        cores = before.timing.cpu_use, now.timing.cpu_use
        if cores[0] and cores[1] and max(cores[0] / cores[1], cores[1] / cores[0]) > OTHER_CORES:
            other += f"; on {cores[0]:.1f} and {cores[1]:.1f} cores, which a busy machine can also cause"
        old, new = before.timing.estimate, now.timing.estimate
        verdict = _ratio(old.median, new.median) if new.differs_from(old) else "no clear change"
        return f"{verdict} (was {format_seconds(old.median)}; medians of {old.count:,} and {new.count:,} runs{other})"
    fast, slow = sorted((before, now), key=lambda edit: edit.seconds)
    was = format_seconds(before.seconds)
    if not slow.fresh and slow.seconds > max(CLEAR_RATIO * fast.seconds, fast.seconds + CLEAR_SECONDS):
        return f"about {_ratio(before.seconds, now.seconds)} (was {was}; one run each{other})"
    if before.timing and len(before.timing.samples) > 1:
        was = f"{format_seconds(before.timing.median)}, a median"
    hint = "" if now.timing else "; --plot compares medians"
    return f"was {was} (single runs vary too much to tell{other}{hint})"
