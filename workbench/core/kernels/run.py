"""The result of running a launch."""

from dataclasses import dataclass

from ..devices.model import Device
from ..units import format_seconds


@dataclass(frozen=True, init=False)
class Run:
    """All times are measured. `seconds` is by the device's own events, the others by the host's clock.

    `changed` names the arrays whose values changed. Shared and device arrays are used without a copy
    to compare with, so those that the kernel could write are in `maybe_changed`. `parts` has each
    launch's kernel name and its device time over `repeat` passes. `queue` is the queue's name, and
    `started` is by `time.perf_counter`.
    """

    name: str
    device: Device
    seconds: float
    output: str = ""
    wall: float = 0.0
    started: float = 0.0
    build: float = 0.0
    staging: float = 0.0
    transfers: float = 0.0
    write_back: float = 0.0
    changed: tuple[str, ...] = ()
    maybe_changed: tuple[str, ...] = ()
    parts: tuple[tuple[str, float], ...] = ()
    repeat: int = 1
    queue: str = "default"

    def __init__(self, **fields: object) -> None:
        # The generated initializer of a frozen class would be a tenth of a small launch.
        object.__setattr__(self, "__dict__", fields)

    @property
    def phases(self) -> dict[str, float]:
        """Where the wall time went. "overhead" is what the other phases leave over."""
        known = {
            "build": self.build,
            "staging": self.staging,
            "transfers": self.transfers,
            "kernel": self.seconds,
            "write-back": self.write_back,
        }
        return known | {"overhead": max(self.wall - sum(known.values()), 0.0)}

    def of_part(self, index: int) -> "Run":
        """One launch of a batch: its own device time, and all else the batch's."""
        name, seconds = part = self.parts[index]
        return Run(**vars(self) | {"name": name, "seconds": seconds, "parts": (part,)})

    def __repr__(self) -> str:
        times = f"{format_seconds(self.seconds)} on {self.device.name}, {format_seconds(self.wall)} in all"
        return f"<Run {self.name}: {times}>"
