"""Occupancy as each of a kernel's needs varies with the others held."""

import math
from typing import NamedTuple

from ...runtime.messages import Range
from .placement import Setting, ladder, place

LOCAL_MEMORY_STEP = 512


class Knob(NamedTuple):
    """`name` is the argument of `occupancy` that it stands for. `fractions` go with `values`."""

    name: str
    value: int
    values: list[int]
    fractions: list[float]


def knobs(setting: Setting, local_size: Range) -> list[Knob]:
    """The local size, in work-items, and on a GPU the registers and local memory."""
    unit, usage, items = setting.unit, setting.usage, math.prod(local_size)
    sizes = sorted({*ladder(setting), items})
    found = [Knob("local_size", items, sizes, [place(setting, (size,)).fraction for size in sizes])]
    if not unit.slots:
        return found
    # Intel's come only as whole register files.
    step = unit.register_step if unit.register_step > unit.width else 1
    ranges = {
        "registers": range(step, unit.most_registers + 1, step),
        "local_memory": range(0, setting.most_local_memory + 1, LOCAL_MEMORY_STEP),
    }
    for name, usual in ranges.items():
        value = getattr(usage, name) or usual.start
        values = sorted({*usual, value})
        trials = (setting._replace(usage=usage._replace(**{name: each})) for each in values)
        found.append(Knob(name, value, values, [place(trial, (items,)).fraction for trial in trials]))
    return found
