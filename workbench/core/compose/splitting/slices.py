"""Finding the axis along which arrays are sliced, and testing that a part needs no more than its slices.

Which dimension of the range walks an array's first axis is the kernel's choice, and a square array does
not tell. A wrong guess, or a wrong `sliced=`, would give wrong results only on devices with their own memory.
"""

from collections.abc import Sequence

import numpy as np

from ...errors import ArgumentError
from ...kernels import job
from ...kernels.launch import Launch
from ...runtime import copying
from ...runtime.segments import Array
from .arrays import Arrays
from .cut import Cut
from .merging import raw


def _other_values(array: Array) -> Array:
    """Values that differ from each of the array's, and are harmless as indices."""
    return (array == 0).astype(array.dtype) if array.dtype.kind in "biufc" else np.zeros_like(array)


def _culprit(launch: Launch, arrays: Arrays, cut: Cut, timeout: float | None) -> str | None:
    """Run one step with the true arrays, then with others outside its slices. Says what gave it away."""
    part = range(cut.steps // 2, cut.steps // 2 + 1)
    size, offset = cut.ranges(part)
    true = [np.ascontiguousarray(a.values, a.values.dtype.newbyteorder("=")) for a in arrays.all]
    spans = {n: slice(*cut.span(true[n], part)) for n, array in enumerate(arrays.all) if array.sliced}

    def outcome(disguised: Sequence[int]) -> tuple[dict[int, Array], list[int]]:
        """What the step wrote, and the sliced arrays that it wrote outside its slice."""
        inputs = list(true)
        for n in disguised:
            inputs[n] = _other_values(true[n])
            raw(inputs[n])[spans[n]] = raw(true[n])[spans[n]]
        sizes = {"global_size": size, "global_offset": offset, "local_size": cut.local_size}
        with job.on_copies(launch.replace(**sizes, **arrays.arguments(inputs))) as trial:
            trial.execute(timeout)
            written = {
                n: raw(operand.values()) for n, operand in enumerate(trial.operands) if operand.writable
            }
        strays = [
            n
            for n in written.keys() & spans.keys()
            for rest in (slice(spans[n].start), slice(spans[n].stop, None))
            if copying.differs(written[n][rest], raw(inputs[n])[rest])
        ]
        return {n: values[spans.get(n, slice(None))] for n, values in written.items()}, strays

    expected, strays = outcome([])

    def differs(written: dict[int, Array]) -> bool:
        return any(copying.differs(written[n], expected[n]) for n in expected)

    if not strays:
        written, strays = outcome(list(spans))
        # A kernel that gives another result at every run shows nothing by doing so here.
        if not strays and differs(written) and not differs(outcome([])[0]):
            read = next((n for n in spans if differs(outcome([n])[0])), next(iter(spans)))
            return f"reads {arrays.all[read].name}"
    return f"writes {arrays.all[strays[0]].name}" if strays else None


def fitting_cut(launch: Launch, arrays: Arrays, cuts: Sequence[Cut], timeout: float | None) -> Cut:
    """The first of `cuts` under which a part keeps to its slices."""
    usable = [cut for cut in cuts if cut.steps > 1]
    if not usable or not any(array.sliced for array in arrays.all):
        return cuts[0]
    culprits = []
    for cut in usable:
        if (culprit := _culprit(launch, arrays, cut, timeout)) is None:
            return cut
        culprits.append(culprit)
    raise ArgumentError(
        f"{launch.name} {culprits[0]} outside the rows that go with its own part of the range, so that array "
        "cannot be sliced. No array was changed.\nLeave it out of sliced=, and each device gets all of it."
    )
