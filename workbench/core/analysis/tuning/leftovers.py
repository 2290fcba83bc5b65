"""Finding what a point leaves unwritten in an output that already held the right answer.

That is the usual state of a notebook's arrays once a kernel has run on them. The point runs again with
the output scrambled, as `verify` does.
"""

import weakref

import numpy as np

from ...errors import KernelFault, Mismatch
from ...kernels.job import Job
from ...runtime.device_array import DeviceArray, to_device
from ..compare import all_close
from ..unwritten import left_alone, not_fresh, scrambled_like
from .judge import Judge, Outputs
from .lanes import Lane
from .residents import Placed, Resident, staged, viewed_as
from .scheduler import Again


def first_contents(job: Job, placed: Placed) -> Outputs:
    """What a job's outputs held before it ran."""
    found = {}
    for name, operand in job.written().items():
        if operand.home is not None and (resident := placed.resident_of(operand)):
            found[name] = resident.contents(operand.home)
        else:
            found[name] = operand.array  # type: ignore[union-attr]
    return found


class Leftovers:
    """An output that a kernel turns out to read is an input from then on, and is not scrambled again."""

    def __init__(self, judge: Judge) -> None:
        self._judge = judge
        self._inputs: set[str] = set()
        self._scrambled: weakref.WeakKeyDictionary[Resident, DeviceArray] = weakref.WeakKeyDictionary()

    def check(
        self, who: str, lane: Lane, placed: Placed, stale: tuple[str, ...], all_stale: bool, timeout: float
    ) -> None:
        """Raise unless the point writes the `stale` outputs as far as it should."""
        counts = {}
        for name in stale:
            if name not in self._inputs:
                found = self._unwritten(lane, placed, name, timeout)
                if found is None:
                    self._inputs.add(name)
                else:
                    counts[name] = found
        kernel = placed.launch.name
        for name, (count, total) in counts.items():
            if not self._judge.may_leave(name, count):
                if not count:
                    raise self._judge.reject(
                        who, f"{kernel} writes all of {name}, but the other point leaves elements unwritten."
                    )
                raise self._judge.reject(
                    who,
                    f"{kernel} leaves {count:,} of the {total:,} elements of {name} unwritten, where it only "
                    f"still holds the right values from before. If they are meant to stay, mask them in "
                    f"expect=, or clear the rest of {name} first.",
                )
        if all_stale and len(counts) == len(stale) > 0 and all(a == b for a, b in counts.values()):
            raise Mismatch(f"{kernel} writes nothing to {', '.join(stale)}.")

    def _unwritten(self, lane: Lane, placed: Placed, name: str, timeout: float) -> tuple[int, int] | None:
        """How many elements the point leaves alone, and of how many; None if it reads the array."""
        with staged(placed.launch) as job:
            operand = job.written()[name]
        home, resident = operand.home, placed.resident_of(operand)
        if home is None or resident is None:
            return None
        if resident not in self._scrambled:
            self._scrambled[resident] = to_device(
                scrambled_like(np.empty(home.shape, home.dtype)), lane.queue
            )
        scrambled = viewed_as(self._scrambled[resident], home)
        placed.reset()
        home.set(scrambled)
        with staged(placed.launch) as job:
            try:
                job.execute(timeout)
            except KernelFault:
                self._inputs.add(name)
                raise Again from None
            return lane.recall.verdict(
                job, placed, name, lambda: self._count(job.outputs(), placed, name, scrambled, timeout)
            )

    def _count(
        self, result: Outputs, placed: Placed, name: str, scrambled: DeviceArray, timeout: float
    ) -> tuple[int, int] | None:
        placed.reset()
        with staged(placed.launch) as job:
            job.execute(timeout)
            after = job.outputs()
        checked = self._judge.checked(placed.launch.name, after)
        tolerances = self._judge.rtol, self._judge.atol
        untouched = left_alone(scrambled.get(), result[name], after[name], *tolerances)
        if untouched is None or not all(
            all_close(result[o], after[o], *tolerances) for o in after if o != name
        ):
            return None
        mask = checked[name]
        wanted = np.ones(untouched.shape, bool) if mask is None else mask
        untouched &= wanted
        total = np.count_nonzero(wanted)
        if np.count_nonzero(untouched) < total:
            untouched &= not_fresh(after[name])
            spoiled = {**after, name: np.where(untouched, result[name], after[name])}
            if untouched.any() and self._judge.overlooks(placed.launch.name, spoiled):
                return 0, int(total)
        return int(np.count_nonzero(untouched)), int(total)
