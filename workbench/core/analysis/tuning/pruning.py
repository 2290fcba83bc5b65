"""Dropping a slow point after a part of its range.

Nothing is extrapolated: a point is dropped only once some of its work-groups alone have taken well over
the best point's whole time.
"""

import functools
import math
import re

from ...kernels.launch import Launch
from ...units import format_seconds
from . import runs
from .in_worker import Plan
from .residents import Placed, staged
from .trial import Outcome

FIRST_SHARE = 1 / 16
# A part must take this many times the best. The second part is sized to take `AIM` times.
MARGIN, AIM = 1.5, 2.0
# A larger part saves too little over the whole.
LARGEST_SHARE = 0.5
# A point that is done sooner is run in full, which gives it a time and has it checked.
WORTH_SECONDS = 0.01
# Waking a driver's threads can take this long, and a stall this long: shorter parts prove nothing, or run twice.
LEAST_BAR, STALL_SECONDS = 0.002, 0.02

# With these, the work of a work-group may depend on how many others there are.
_SEES_THE_RANGE = re.compile(
    r"get_global_size|get_num_groups|get_(?:global|group|nd)_(?:linear_)?range|get_range|atom|volatile|asm|##"
)


@functools.lru_cache(maxsize=16)
def _independent(code: str) -> bool:
    return not _SEES_THE_RANGE.search(code)


def _divisible(launch: Launch) -> bool:
    request = launch.kernel.program.request
    return (
        not request.search_dirs
        and _independent(request.source.all_code())
        and not _SEES_THE_RANGE.search(repr(request.defines) + request.options)
    )


def _part(launch: Launch, share: float) -> tuple[Launch, float]:
    """About a `share` of the work-groups, as the first ones along the slowest dimension, and the exact share."""
    assert launch.local_size is not None
    sizes = list(launch.global_size)
    # A linear id does not depend on the slowest dimension's length, but does on the others'.
    axis = 0 if launch.kernel.program.lang == "sycl" else -1
    groups = sizes[axis] // launch.local_size[axis]
    kept = max(round(groups * share), 1)
    sizes[axis] = kept * launch.local_size[axis]
    return launch.replace(global_size=sizes), kept / groups


def try_to_drop(placed: Placed, best: float, timeout: float) -> Outcome | None:
    """The outcome of a point that cannot be the best; None if it has to run in full."""
    launch = placed.launch
    if not isinstance(launch, Launch) or launch.local_size is None or 0 in launch.global_size:
        return None
    if best == math.inf or not _divisible(launch):
        return None
    launch.signature.local_size(launch.global_size, launch.local_size, launch.global_offset)
    share, bar = FIRST_SHARE, max(MARGIN * best, LEAST_BAR)
    plan = Plan(STALL_SECONDS, 2, above=bar, below=bar, patience=timeout / 4)
    for _ in range(2):
        part, share = _part(launch, share)
        if share > LARGEST_SHARE:
            break
        placed.reset()
        with staged(part) as job:
            seconds = min(runs.run(job, placed, plan, timeout))
        whole = seconds / share
        if whole < WORTH_SECONDS:
            break
        if seconds > bar:
            reason = (
                f"{share:.0%} of its work-groups took {format_seconds(seconds)}, and all of the best "
                f"point's so far {format_seconds(best)}."
            )
            return Outcome("dropped", at_least=seconds, share=share, reason=reason)
        share = AIM / MARGIN * bar / whole
    return None
