"""Which cores a CPU device's worker runs on."""

import os

from ..devices.model import Device
from .mapping import libc

# Moving a thread costs tens of microseconds, which a launch this brief and this small cannot win back.
BRIEF_SECONDS = 100e-6
FEW_WORK_ITEMS = 1 << 15


def keep_to_its_cores(device: Device) -> None:
    """Intel's driver and PoCL would let a CPU's sub-device spread over the cores of its siblings."""
    if device.kind == "cpu" and device.parts:
        part, allowed = device.parts[0], sorted(os.sched_getaffinity(0))
        first = sum(part.counts[: part.index])
        units = range(first, first + part.counts[part.index])
        os.sched_setaffinity(0, {allowed[unit % len(allowed)] for unit in units})


class SpareCore:
    """Intel's CPU runtime pins a thread to every core but one, and runs work-groups on the caller too.

    Linux often wakes the caller on one of those cores and leaves it there, which on two cores doubles a
    kernel's time. It is moved but not pinned, so that builds and other notebooks can still spread out.
    """

    def __init__(self, device: Device) -> None:
        self.applies = device.kind == "cpu" and "Intel" in device.platform and device.compute_units > 1
        self.last_seconds = 1.0
        self._allowed = os.sched_getaffinity(0)
        self._spare = self._allowed

    def move_there(self, work_items: int) -> None:
        if self.last_seconds < BRIEF_SECONDS and work_items < FEW_WORK_ITEMS:
            return
        # The runtime starts its threads when it first has work for them.
        if len(self._spare) > 1:
            self._spare = self._allowed.difference(*filter(lambda cores: len(cores) == 1, _affinities()))
        if self._spare and libc.sched_getcpu() not in self._spare:
            os.sched_setaffinity(0, self._spare)
            os.sched_setaffinity(0, self._allowed)


def _affinities() -> list[set[int]]:
    try:
        return [os.sched_getaffinity(int(thread)) for thread in os.listdir("/proc/self/task")]
    except ProcessLookupError:
        return []
