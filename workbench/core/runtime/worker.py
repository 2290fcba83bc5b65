"""A device's worker: whichever process serves it now, the lock on it and its staging pool."""

import contextlib
import os
import threading
import time
import weakref
from collections.abc import Callable, Mapping

from ..devices.model import Device
from ..errors import WorkerLost
from . import segments
from .activity import Activity
from .host import memory_limit
from .process import LocalProcess, Process, Stopped

# How often idle workers are told to free what the user's process has let go.
TIDY_SECONDS = 1.0
# An idle worker that holds no device array ends after this long, and the next launch waits about half
# a second for another. That is much sooner where memory is too tight for several notebooks' workers.
RETIRE_SECONDS, RETIRE_SECONDS_WHEN_TIGHT, TIGHT_MEMORY = 1800.0, 60.0, 4 << 30
# Built programs that a worker keeps. Older ones are built again when next used.
MOST_PROGRAMS = 64

Start = Callable[[Device, bool, Mapping[str, str]], Process]
# How to start a process for each device of a cluster, by the device's id.
remote_starts: dict[str, Start] = {}

_workers: "weakref.WeakSet[Worker]" = weakref.WeakSet()
_registry_lock = threading.Lock()
_tidier: threading.Thread | None = None


def remote_start(device: Device) -> Start | None:
    """None unless the device, or the one that it is a part of, belongs to a cluster."""
    return remote_starts.get(device.whole_id)


class Worker:
    """Hold `lock` while using `process()` or `pool`.

    `in_place` says whether kernels work on shared memory itself, as on a CPU, or on device copies.
    `variables` are added to the environment of its processes. `start` makes them; `remote` says that they
    are on another host, and see a copy of each segment in place of the segment itself.
    """

    def __init__(
        self,
        device: Device,
        in_place: bool | None = None,
        variables: Mapping[str, str] | None = None,
        start: Start | None = None,
    ) -> None:
        global _tidier
        self.device = device
        self.variables = variables or {}
        self.remote = remote_start(device) is not None
        self.start: Start = start or remote_start(device) or LocalProcess
        self.in_place = (device.kind == "cpu" or device.simulator) if in_place is None else in_place
        self.most_programs = MOST_PROGRAMS
        self.retire_seconds = RETIRE_SECONDS if memory_limit() > TIGHT_MEMORY else RETIRE_SECONDS_WHEN_TIGHT
        self._reset()
        with _registry_lock:
            _workers.add(self)
            if _tidier is None:
                _tidier = threading.Thread(target=_tidy_forever, name="workbench-tidy", daemon=True)
                _tidier.start()

    def _reset(self) -> None:
        self.lock = threading.RLock()
        self.pool = segments.Pool()
        self.activity = Activity()
        self._process: Process | None = None
        self._last_used = 0.0

    @property
    def pid(self) -> int | None:
        process = self._process
        return process.pid if process and process.death is None else None

    @property
    def device_array_bytes(self) -> int:
        process = self._process
        return sum(process.device_arrays.copy().values()) if process and process.death is None else 0

    def process(self) -> Process:
        """A live process, started if need be."""
        process, self._last_used = self._process, time.monotonic()
        if process is None or not process.alive():
            self.activity.restarts += process is not None
            # An old process's staging may hold damaged guards.
            self.pool.trim(0)
            process = self._process = self.start(self.device, self.in_place, self.variables)
        return process

    def warm(self) -> None:
        """Have a process starting, without waiting for it or for a launch in progress."""
        if self.lock.acquire(blocking=False):
            try:
                self.process()
            finally:
                self.lock.release()

    def stop(self, reason: str = "its worker was stopped") -> None:
        """End the process, also from another thread in mid-launch. The next use starts another."""
        if (process := self._process) is not None:
            process.stop(reason)

    def close(self) -> None:
        """End the process and free the staging memory."""
        self.stop()
        with self.lock:
            self.pool.trim(0)
            self._process = None

    def drop_device_arrays(self) -> None:
        """Free them all, though something may still refer to them."""
        if (process := self._process) is not None:
            process.unwanted += process.device_arrays.copy()
            process.device_arrays.clear()

    def hand_over(self, taker: "Worker") -> bool:
        """Move a live process that holds no device array, if neither worker is busy and the taker has none."""
        with contextlib.ExitStack() as held:
            for worker in (self, taker):
                if not worker.lock.acquire(blocking=False):
                    return False
                held.callback(worker.lock.release)
            process = self._process
            if process is None or process.death or process.device_arrays or taker.pid is not None:
                return False
            self._process, taker._process = None, process
            return True

    def _tidy(self) -> None:
        if not self.lock.acquire(blocking=False):
            self._last_used = time.monotonic()
            return
        try:
            self.pool.trim(segments.IDLE_SECONDS)
            if (process := self._process) is None:
                return
            if (
                isinstance(process, LocalProcess)
                and not process.device_arrays
                and time.monotonic() - self._last_used > self.retire_seconds
            ):
                self.close()
            elif process.unwanted:
                # The next launch reports and replaces a process that has died.
                with contextlib.suppress(Stopped, WorkerLost):
                    process.request("echo", None)
        finally:
            self.lock.release()


def _tidy_all() -> None:
    with _registry_lock:
        workers = list(_workers)
    for worker in workers:
        worker._tidy()


def _tidy_forever() -> None:
    while True:
        time.sleep(TIDY_SECONDS)
        _tidy_all()


def _start_afresh() -> None:
    """A forked child gets workers of its own, and leaves its parent's alone."""
    global _registry_lock, _tidier
    _registry_lock, _tidier = threading.Lock(), None
    for worker in _workers:
        if worker._process is not None:
            worker._process.death = "it belongs to the process that this one was forked from"
        worker._reset()


os.register_at_fork(after_in_child=_start_afresh)
