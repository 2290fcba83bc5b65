"""Knowing outputs again without fetching them: most right points leave the very same bits."""

import functools
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from ...kernels.job import Job
from ...kernels.kernel import Kernel
from ...kernels.operands import DeviceOperand
from ...kernels.program import Program
from ...runtime.device_array import DeviceArray
from ...runtime.queues import Queue
from .candidate import SPARE_BYTES
from .in_worker import differ_in_place
from .residents import Placed, Resident, staged

T = TypeVar("T")

# Outputs below this size are fetched and judged sooner than a kernel is built to compare them.
LEAST_BYTES = 64 << 10
# Distinct results that are kept, of those larger than `SPARE_BYTES` and of smaller ones.
FEWEST_KEPT, MOST_KEPT = 2, 4
_GROUP, _WORD = 256, 8


@functools.cache
def _differs_kernel() -> Kernel:
    return Kernel(Program(Path(__file__).with_name("differs.cl")), "differs")


def _differ(a: DeviceArray, b: DeviceArray, queue: Queue) -> bool:
    if queue.worker.in_place:
        with queue.worker.lock:
            return bool(
                a.allocation.process.request(
                    "apply", differ_in_place, a.allocation.id, b.allocation.id, a.nbytes
                )
            )
    group = min(_GROUP, *queue.device.properties.numbers("CL_DEVICE_MAX_WORK_ITEM_SIZES")[:1])
    launch = _differs_kernel().bind(
        *(DeviceArray(array.allocation, (a.nbytes,), np.dtype("u1")) for array in (a, b)),
        a.nbytes,
        np.zeros(1, "u4"),
        global_size=(a.nbytes // _WORD // group + 1) * group,
        local_size=group,
        device=queue,
    )
    with staged(launch) as job:
        job.execute()
        return bool(job.outputs()["flag"][0])


@dataclass(frozen=True, eq=False)
class _Known:
    subject: object
    copies: list[DeviceArray]
    verdict: Any


class Recall:
    """The latest distinct outputs on one worker, each with what was decided about it."""

    def __init__(self, queue: Queue) -> None:
        self._queue = queue
        self._known: list[_Known] = []
        self._about: tuple[Resident, ...] = ()

    def verdict(self, job: Job, placed: Placed, question: Hashable, decide: Callable[[], T]) -> T:
        """What `decide` said of the same outputs from the same starting contents, else what it says now."""
        arrays = [resident.working for resident in placed.written]
        size = sum(array.nbytes for array in arrays)
        if size < LEAST_BYTES or not all(isinstance(o, DeviceOperand) for o in job.operands if o.writable):
            return decide()
        if placed.written != self._about:
            self._known, self._about, earlier = [], placed.written, self._about
            # Points that each bring arrays of their own have nothing to gain.
            if earlier:
                return decide()
        homes = [(name, operand.home) for name, operand in job.written().items() if operand.home is not None]
        subject = question, [(name, home.allocation, home.shape, home.dtype) for name, home in homes]
        for known in reversed(self._known):
            pairs = zip(arrays, known.copies, strict=True)
            if known.subject == subject and not any(_differ(a, b, self._queue) for a, b in pairs):
                self._known.remove(known)
                self._known.append(known)
                return known.verdict  # type: ignore[no-any-return]
        if len(self._known) < (MOST_KEPT if size <= SPARE_BYTES else FEWEST_KEPT):
            copies = [array.copy() for array in arrays]
        else:
            copies = self._known.pop(0).copies
            for copy, array in zip(copies, arrays, strict=True):
                copy.set(array)
        verdict = decide()
        self._known.append(_Known(subject, copies, verdict))
        return verdict
