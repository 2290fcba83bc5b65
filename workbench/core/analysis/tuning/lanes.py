"""The disposable workers that points run in."""

import contextlib
import mmap
from collections.abc import Iterable

from ...devices.model import Device
from ...runtime import discovery, queues
from ...runtime.host import memory_limit, usable_cores
from ...runtime.lending import borrowed
from ...runtime.process import Process
from ...runtime.segments import IDLE_MEMORY_SHARE, Pool
from ...runtime.worker import remote_start
from .candidate import Candidate, model
from .recall import Recall
from .residents import Residents

# Builds that a worker keeps, so that the finalists' are usually still there.
MOST_PROGRAMS = 128
# OpenCL drivers do most of a build under one lock, so more builds at once take more workers. Each must
# have this many builds to pay for its start, and this much memory beside its copies of the arrays.
BUILDS_PER_LANE, BYTES_PER_LANE, COPIES, MOST_LANES = 12, 2 << 30, 6, 8
LARGE_ARRAY = 8 << 20


class Lane:
    """One worker, with the programs and arrays that it holds."""

    def __init__(self, queue: queues.Queue) -> None:
        self.queue, self.worker = queue, queue.worker
        self.worker.most_programs = MOST_PROGRAMS
        self.process: Process | None = None
        self._room = 0

    def prepare(self) -> None:
        """Wait for a live process. A new one starts with nothing."""
        with self.worker.lock:
            process = self.worker.process()
            if process is not self.process:
                self.process = process
                self.residents, self.recall = Residents(self.queue), Recall(self.queue)

    def make_room(self, size: int) -> None:
        """Touch new staging memory for a large array, which takes longer than copying it, while others build."""
        if max(self._room, LARGE_ARRAY) < size < memory_limit() * IDLE_MEMORY_SHARE:
            self._room, segment = size, Pool().take(size)
            segment.span[:: mmap.PAGESIZE] = 0
            with self.worker.lock:
                self.worker.pool.give([segment])

    @property
    def alive(self) -> bool:
        return self.process is not None and self.process.death is None

    def lacks(self, keys: Iterable[str]) -> list[str]:
        """Those of some programs that it has not built."""
        built = self.process.programs if self.process is not None and self.alive else ()
        return [key for key in keys if key not in built]


class Station:
    """One device. Its lanes build side by side, and only one of them runs a kernel at a time."""

    def __init__(self, device: Device, in_place: bool | None) -> None:
        self.device, self._in_place = device, in_place
        self.lanes: list[Lane] = []
        self.losses = 0
        self._stack = contextlib.ExitStack()

    def open(self, builds: int, array_bytes: int) -> None:
        """Have enough lanes for this many OpenCL builds."""
        device = self.device
        cores = device.compute_units if device.kind == "cpu" else MOST_LANES
        # Of another host, only the device is known.
        cores, memory = (
            (cores, device.memory())
            if remote_start(device)
            else (min(cores, usable_cores()), min(memory_limit(), device.memory()))
        )
        count = min(
            builds // BUILDS_PER_LANE, cores, memory // (BYTES_PER_LANE + COPIES * array_bytes), MOST_LANES
        )
        while len(self.lanes) < max(count, 1):
            self.lanes.append(Lane(self._stack.enter_context(borrowed(device, in_place=self._in_place))))

    def lane_for(self, candidate: Candidate) -> Lane | None:
        """The lane that can run it with no build."""
        return next((lane for lane in self.lanes if not lane.lacks(candidate.programs)), None)

    def close(self) -> None:
        self.lanes = []
        self._stack.close()


def overlap(a: Device, b: Device) -> bool:
    """Whether two devices have compute units in common."""
    if a.host != b.host or (a.hardware or a.index) != (b.hardware or b.index):
        return a.id == b.id
    return (
        not (a.parts and b.parts and a.driver == b.driver and a.parts[0].counts == b.parts[0].counts)
        or a.parts[0] == b.parts[0]
    )


def apart(devices: Iterable[Device]) -> list[Device]:
    """The devices, without those that overlap an earlier one."""
    found: list[Device] = []
    for device in devices:
        if not any(overlap(device, earlier) for earlier in found):
            found.append(device)
    return found


def twins(device: Device) -> list[Device]:
    """The device, and then those identical to it."""
    return apart(
        [device, *(other for other in discovery.topology().devices if model(other) == model(device))]
    )
