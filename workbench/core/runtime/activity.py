"""What each device is doing, for live views and profiles."""

from collections.abc import Callable
from dataclasses import dataclass

from ..devices.model import Device


@dataclass(slots=True)
class Activity:
    """One worker's counters. They are plain values that any thread may read at any time."""

    launches: int = 0
    busy_seconds: float = 0.0
    restarts: int = 0
    running: str | None = None
    running_since: float = 0.0  # on the clock of `time.perf_counter`


@dataclass(frozen=True)
class Transfer:
    """A `DeviceArray` operation: "set", "get", "fill" or "copy". `started` is by `time.perf_counter`."""

    operation: str
    device: Device
    size: int
    started: float
    wall: float


@dataclass(slots=True)
class Backlog:
    """While launches are submitted, `settle(subject, writes)` waits for those that a launch or array depends on."""

    settle: Callable[[object, bool], None] | None = None


backlog = Backlog()

# Each is called with every finished `Run` and `Transfer`, on the thread that asked for it.
observers: list[Callable[[object], None]] = []
