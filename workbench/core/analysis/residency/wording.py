"""An occupancy in words."""

import math
from typing import TYPE_CHECKING

from ...units import format_bytes, format_range, plural
from .placement import place
from .unit import ceil_div

if TYPE_CHECKING:
    from ..occupancy import Occupancy

# A shorter idle tail is not worth a word.
NOTABLE_TAIL = 0.1
# On a CPU, starting a work-group can take as long as running this many light work-items.
SMALL_CPU_GROUP = 128
# Measured use below this share of the modelled is remarked on.
IDLE_CORES = 0.7


def percent(share: float) -> str:
    """Only none is 0%."""
    if 0 < share < 0.01:
        return f"{share:.1%}" if share >= 0.001 else "under 0.1%"
    return f"{share:.0%}"


def is_upper_bound(found: "Occupancy") -> bool:
    return found.size_from == "driver" or bool(found.unit.slots and found.registers is None)


def figure(found: "Occupancy") -> str:
    """`at most 75%`"""
    return "at most " * is_upper_bound(found) + percent(found.fraction)


def headline(found: "Occupancy") -> str:
    """`50%, limited by registers`"""
    return figure(found) + (
        "" if found.fraction == 1 or found.limiter == "none" else f", limited by {found.limiter}"
    )


def filled(found: "Occupancy") -> str:
    """What is in use, in a phrase."""
    unit = found.unit
    if unit.slots:
        threads = found.groups_per_unit * ceil_div(math.prod(found.local_size), unit.width)
        groups = plural(found.groups_per_unit, "work-group")
        return f"room for {groups} on each {unit.noun}, {threads} of its {unit.slots} {unit.thread}s"
    lanes = f", {found.lanes * unit.width:.3g} of {unit.width} SIMD lanes filled" * (unit.width > 1)
    return f"{round(found.busy * unit.count, 1):g} of {plural(unit.count, unit.noun)} busy{lanes}"


def last_wave(found: "Occupancy") -> str | None:
    if not found.waves:
        return None
    groups = plural(found.placement.groups or 0, "work-group")
    waves = f"{found.waves:,.0f}" if found.waves >= 100 else f"{found.waves:.3g}"
    idle = (
        f"the last leaves {percent(found.tail)} of the launch's slots idle" if found.tail else "no idle tail"
    )
    return f"{groups} in {waves} wave{'s' * (waves != '1')}; {idle}"


def _cannot_launch(found: "Occupancy") -> str:
    setting, items = found.setting, math.prod(found.local_size)
    if found.limiter == "registers":
        return f"{items} work-items with {found.registers} registers each do not fit on one {found.unit.noun}"
    if found.limiter == "local memory":
        return f"a work-group may have {format_bytes(setting.most_local_memory)} of local memory at most"
    return f"a work-group may have {setting.most_items} work-items at most"


def meaning(found: "Occupancy") -> str:
    unit, count, groups = found.unit, found.groups_per_unit, found.placement.groups
    fit = f"only {plural(count, 'work-group')} on each {unit.noun}"
    if not count:
        return f"It cannot launch: {_cannot_launch(found)}."
    match found.limiter:
        case "launch size":
            return (
                f"The launch is too small: it has {plural(groups or 0, 'work-group')}, and the device has room "
                f"for {count * unit.count:,}."
            )
        case "registers":
            return f"At {found.registers} registers for each work-item, there is room for {fit}."
        case "local memory":
            return f"At {format_bytes(found.local_memory)} of local memory each, there is room for {fit}."
        case "group count":
            return (
                f"The work-groups are too small: each {unit.noun} holds {count} at most, whatever their size."
            )
        case "SIMD lanes":
            row = plural(found.local_size[found.setting.fastest], "work-item")
            return f"Rows of {row} leave SIMD vectors of {unit.width} partly empty."
        case "last wave":
            return f"{groups:,} work-groups do not share out evenly over {plural(unit.count, unit.noun)}."
        case "none":
            return "Every compute unit has work" + (", and SIMD vectors are full." if unit.width > 1 else ".")
    if found.fraction < 1:
        return f"There is room for {fit}: the {unit.thread} slots left over are too few for another."
    return f"Every {unit.thread} slot is filled."


def _next_step(found: "Occupancy") -> str | None:
    """The most of the limiting resource at which another work-group would fit."""
    usage, unit = found.setting.usage, found.unit
    if found.limiter == "registers" and usage.registers:
        steps = range(
            (usage.registers - 1) // unit.register_step * unit.register_step, 0, -unit.register_step
        )
        trials = ((f"{n} registers", usage._replace(registers=n)) for n in steps)
    elif found.limiter == "local memory":
        steps = range((min(usage.local_memory - 1, found.setting.most_local_memory)) // 256 * 256, 0, -256)
        trials = ((f"{n:,} bytes", usage._replace(local_memory=n)) for n in steps)
    else:
        return None
    for words, trial in trials:
        then = place(found.setting._replace(usage=trial), found.local_size)
        if then.fraction > found.fraction:
            return f"{words} or fewer would give {percent(then.fraction)}."
    return None


def suggestion(found: "Occupancy") -> str | None:
    size = found.suggested
    if size == found.local_size:
        return None
    then, unit = found.at(size), found.unit
    gains = [f"give {percent(then.fraction)}"] if then.fraction > found.fraction else []
    if unit.slots and then.lanes > found.lanes:
        gains.append(f"fill {percent(then.lanes)} of the lanes")
    if unit.slots and then.busy > found.busy > 0:
        gains.append(f"use {round(then.busy * unit.count)} {unit.noun}s")
    caveat = ", if its local memory stays the same" * bool(found.local_memory)
    return f"Local size {format_range(size)} would {' and '.join(gains)}{caveat}."


def advice(found: "Occupancy") -> str:
    unit, notes = found.unit, []
    if not unit.slots and found.limiter == "none" and math.prod(found.local_size) < SMALL_CPU_GROUP:
        notes.append("Each work-group also takes time to start, so larger ones may still be faster.")
    if found.cpu_use is not None and found.cpu_use < IDLE_CORES * found.busy * unit.count:
        notes.append(
            f"The worker used only {found.cpu_use:.1f} cores: other programs hold them, or the "
            "kernel is too short to wake them all."
        )
    if unit.slots and found.groups_per_unit and found.lanes < 1:
        notes.append(
            f"The local size is no multiple of {unit.width}, so {percent(1 - found.lanes)} of the lanes are empty."
        )
    if unit.slots and found.tail >= NOTABLE_TAIL and found.limiter != "launch size":
        notes.append(
            f"The last wave is part empty, which leaves {percent(found.tail)} of the launch's slots idle."
        )
    return " ".join(filter(None, (*notes, _next_step(found), suggestion(found))))


def assumptions(found: "Occupancy") -> tuple[str, ...]:
    which = "The best one" if found.size_from == "driver" else "Its usual choice"
    untold = "The driver chooses the local size and does not tell which."
    notes = {
        f"{untold} {which}, {format_range(found.local_size)}, is assumed.": found.size_is_assumed,
        "Registers are unknown, and are assumed not to limit it.": found.unit.slots and not found.registers,
    }
    return (*(note for note, applies in notes.items() if applies), *found.unit.notes)
