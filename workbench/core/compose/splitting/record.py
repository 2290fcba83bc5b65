"""The result of running a split launch."""

from dataclasses import dataclass
from typing import NamedTuple

from ...devices.model import Device
from ...kernels.run import Run
from ...units import format_seconds


class Piece(NamedTuple):
    """One request to the device of index `member`: `share` of the range, or none for a last transfer.

    `start` counts from the start of the run, and `seconds` is the kernel's time within `wall`.
    """

    member: int
    share: float
    start: float
    wall: float
    seconds: float


@dataclass(frozen=True, init=False, repr=False)
class SplitRun(Run):
    """`shares` go with `devices`. `device` is the one that did most, and `seconds` the longest kernel time."""

    devices: tuple[Device, ...] = ()
    shares: tuple[float, ...] = ()
    requests: tuple[Piece, ...] | None = None

    @property
    def pieces(self) -> tuple[Piece, ...]:
        """What each device did when. If one ran the plain launch alone, that is the only piece."""
        if self.requests is not None:
            return self.requests
        lead = self.build + self.staging
        return (Piece(self.shares.index(1), 1.0, lead, self.wall - lead - self.write_back, self.seconds),)

    def __repr__(self) -> str:
        return f"<Run {self.name}: {format_seconds(self.wall)} in all, {summary(self.devices, self.shares)}>"


def summary(devices: tuple[Device, ...], shares: tuple[float, ...]) -> str:
    return ", ".join(f"{share:.0%} on {device.id}" for device, share in zip(devices, shares, strict=True))
