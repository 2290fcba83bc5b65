"""A range of work-groups placed on a device's compute units, and the local size that places best."""

import functools
import math
from typing import NamedTuple

from ...kernels.geometry import local_sizes
from ...runtime.messages import Range
from .unit import Limiter, Unit, Usage, ceil_div, round_up

# Among sizes that do equally well, the nearest to this is chosen: it suits most kernels on most devices.
USUAL_ITEMS = 256
# Scores this close count as equal.
TIE = 0.02


class Setting(NamedTuple):
    """All that a placement depends on but the local size. With no global size, the launch is endless.

    A work-group has at most `most_items`, `most_each` by dimension, and `most_local_memory` bytes.
    `fastest` is the index of the dimension whose neighbours share a SIMD vector.
    """

    unit: Unit
    usage: Usage
    global_size: Range | None
    most_items: int
    most_each: Range
    most_local_memory: int
    fastest: int = 0


class Placement(NamedTuple):
    """See `Occupancy` for the meanings. `busy` is the share of compute units that have work."""

    fraction: float
    theoretical: float
    groups_per_unit: int
    limiter: Limiter
    limits: dict[Limiter, int]
    groups: int | None
    waves: float | None
    tail: float
    busy: float
    lanes: float
    score: float


def place(setting: Setting, local_size: Range) -> Placement:
    unit, usage, items = setting.unit, setting.usage, math.prod(local_size)
    limits = unit.limits(items, usage)
    if items > setting.most_items:
        limits["work-items"] = 0
    if usage.local_memory > setting.most_local_memory:
        limits["local memory"] = 0
    limiter = min(limits, key=limits.__getitem__)
    resident = limits[limiter]
    row = items if unit.slots else local_size[setting.fastest]
    lanes = row / round_up(row, unit.width)
    groups = None if setting.global_size is None else ceil_div(math.prod(setting.global_size), items)
    if not resident:
        return Placement(0.0, 0.0, 0, limiter, limits, groups, None, 0.0, 0.0, lanes, 0.0)
    waves = None if groups is None else groups / (resident * unit.count)
    tail = 1 - waves / math.ceil(waves) if waves else 0.0
    first_wave = 1.0 if waves is None else min(waves, 1.0)
    if unit.slots:
        theoretical = resident * ceil_div(items, unit.width) / unit.slots
        busy = min(first_wave * resident, 1.0)
        fraction = theoretical * first_wave
        # Lanes count twice, or a small launch would be best spread out as single work-items.
        score = fraction * lanes**2 * busy
    else:
        theoretical, busy = lanes, (1 - tail) * (groups != 0)
        score = fraction = busy * lanes
        limiter = "none" if fraction > 1 - TIE else "SIMD lanes" if lanes <= busy else "last wave"
    if first_wave < 1 and (unit.slots or busy < lanes):
        limiter = "launch size"
    return Placement(
        fraction, theoretical, resident, limiter, limits, groups, waves, tail, busy, lanes, score
    )


def ladder(setting: Setting) -> list[int]:
    """Round numbers of work-items, up to the most allowed."""
    unit, most = setting.unit, setting.most_items
    return (
        [*range(unit.width, most + 1, unit.width)]
        if unit.slots
        else [1 << n for n in range(most.bit_length())]
    )


def allowed(setting: Setting) -> list[Range]:
    """The local sizes that divide the range."""
    if setting.global_size is None or 0 in setting.global_size:
        dimensions = len(setting.global_size or (1,))
        return [((items, 1, 1)[:dimensions])[:: -1 if setting.fastest else 1] for items in ladder(setting)]
    return local_sizes(setting.global_size, setting.most_items, setting.most_each)


def nvidia_choice(setting: Setting, most: int) -> Range:
    """What NVIDIA's driver is seen to choose: the longest row of at most `most` that divides the range.

    If that is less than a warp, it takes the longest that fits at all.
    """
    length, *others = setting.global_size or (1,)
    rows = [n for n in range(1, setting.most_items + 1) if length % n == 0]
    row = max(n for n in rows if n <= most)
    if row < setting.unit.width:
        row = max((n for n in rows if place(setting, (n,)).groups_per_unit), default=row)
    return (row, *[1] * len(others))


# Edits of a cell mostly ask the same question, and a range of three dimensions has thousands of sizes.
@functools.lru_cache(maxsize=64)
def best_size(setting: Setting) -> Range:
    width = setting.unit.width

    def oddness(size: Range) -> tuple[float, ...]:
        # Many kernels need a power of two. Rows that fill a vector read memory in order,
        # and squarer groups share more of it.
        items = math.prod(size)
        return (
            abs(math.log2(items / USUAL_ITEMS)) + (items.bit_count() > 1),
            size[setting.fastest] % width > 0,
            max(size),
        )

    scores = {}
    for size in sorted(allowed(setting), key=oddness):
        scores[size] = place(setting, size).score
        if scores[size] >= 1 - TIE:
            return size
    enough = max(scores.values()) * (1 - TIE)
    return next(size for size, score in scores.items() if score >= enough)
