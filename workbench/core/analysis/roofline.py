"""Kernels placed under their device's ceilings."""

import math
import numbers
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from ..errors import LaunchError
from ..kernels.launch import Runnable
from ..units import format_seconds, plural
from . import counting, simulator
from .bench import bench, numbered
from .peaks import Peaks, peaks
from .rates import format_rate, format_share

Given = float | Sequence[float | None] | None
Origin = Literal["counted", "sampled", "given"]

# Ceilings and times are each measured to a few percent, so only beyond this is a kernel above its roof.
ABOVE = 1.1
NEAR = 0.7
# A kernel shorter than this many launches of an empty one is mostly launch.
SHORT = 3


@dataclass(frozen=True)
class Point:
    """One launch. `seconds` is measured. Of the `flops`, `flops64` are in double precision.

    `bytes` are those that the kernel asks of global memory, of which caches may serve many. Each origin
    is "counted" in every work-group, "sampled" in some and scaled up, or "given".
    """

    name: str
    peaks: Peaks
    seconds: float
    flops: float
    flops64: float
    bytes: float
    flops_from: Origin
    bytes_from: Origin
    notes: tuple[str, ...] = ()

    @property
    def intensity(self) -> float:
        """Operations for each byte."""
        return self.flops / self.bytes if self.bytes else math.inf if self.flops else 0.0

    @property
    def rate(self) -> float:
        """Operations a second."""
        return self.flops / self.seconds

    @property
    def bandwidth(self) -> float:
        return self.bytes / self.seconds

    @property
    def memory_share(self) -> float:
        return self.bandwidth / self.peaks.bandwidth

    @property
    def compute_share(self) -> float:
        """Of the rate that the device reaches with this mix of precisions."""
        doubles = self.flops64 / (self.peaks.flops64 or self.peaks.flops)
        return ((self.flops - self.flops64) / self.peaks.flops + doubles) / self.seconds

    @property
    def bound(self) -> Literal["memory", "compute"]:
        """Which roof is over it."""
        return "compute" if self.compute_share > self.memory_share else "memory"

    @property
    def fraction(self) -> float:
        """How near to that roof it is."""
        return max(self.memory_share, self.compute_share)

    @property
    def headline(self) -> str:
        return f"{format_share(self.fraction)} of the {self.bound} roof"

    @property
    def summary(self) -> str:
        name, is_memory = self.name, self.bound == "memory"
        if not self.flops and not self.bytes:
            return (
                f"{name} does no floating-point operation and touches no global memory, so no roof applies."
            )
        if self.fraction > ABOVE:
            if is_memory:
                return (
                    f"{name} asks for {format_rate(self.bandwidth, 'B')}, {self.fraction:.1f} times what memory "
                    "delivers, so caches or registers serve much of it."
                )
            return f"{name} is above the compute roof: its compiler removed some of these operations."
        if self.fraction >= NEAR:
            gain = "moving fewer bytes" if is_memory else "doing fewer operations"
            return f"{name} is {self.bound}-bound and near its roof, so only {gain} makes it much faster."
        if self.seconds < SHORT * self.peaks.round_trip:
            return f"{name} lasts only {format_seconds(self.seconds)}, too short to reach a roof. Give it more data."
        causes = (
            "scattered accesses, too few work-items, barriers or integer work"
            if is_memory
            else "operations that wait for each other, costly functions, divergence or low occupancy"
        )
        return f"{name} is well under the {self.bound} roof. Usual causes are {causes}."

    def __repr__(self) -> str:
        return f"<Point {self.name}: {self.intensity:.3g} FLOP/B, {format_rate(self.rate, 'FLOP')}, {self.headline}>"


@dataclass(frozen=True)
class Roofline:
    points: tuple[Point, ...]

    @property
    def peaks(self) -> tuple[Peaks, ...]:
        """Those of each device."""
        return tuple({point.peaks.device.id: point.peaks for point in self.points}.values())

    def __repr__(self) -> str:
        return f"<Roofline: {'; '.join(f'{point.name} at {point.headline}' for point in self.points)}>"


def _each(given: Given, name: str, count: int) -> list[float | None]:
    values = list(given) if isinstance(given, list | tuple) else [given] * count
    if len(values) != count or not all(
        value is None or (isinstance(value, numbers.Real) and 0 <= float(value) < math.inf)
        for value in values
    ):
        raise LaunchError(
            f"{name} must be a number, 0 or more, or a list of {count}, one for each launch, but is {given!r:.60}."
        )
    return [None if value is None else float(value) for value in values]  # type: ignore[arg-type]


def _count(launch: Runnable, timeout: float | None) -> tuple[counting.Work, Origin, list[str]]:
    try:
        work = counting.count(launch, timeout)
    except simulator.Unsupported as error:
        raise LaunchError(
            f"{error}\nSo give both its flops and its bytes, as in wb.roofline(launch, flops=2 * n, bytes=12 * n)."
        ) from None
    if work.counted >= work.groups:
        return work, "counted", []
    note = f"counts are scaled up from {work.counted:,} of {plural(work.groups, 'work-group')}."
    return work, "sampled", [note]


def _point(
    launch: Runnable, name: str, roofs: Peaks, given: tuple[float | None, ...], timeout: float | None
) -> Point:
    flops32, flops64, size = given
    seconds = bench(launch, timeout=timeout).median
    if not seconds:
        raise LaunchError(
            f"The range or the arrays of {launch.name} are empty, so it has no place on a roofline."
        )
    flops_from: Origin = "given"
    bytes_from: Origin = "given"
    notes: list[str] = []
    if size is None or flops32 is flops64 is None:
        work, origin, notes = _count(launch, timeout)
        if flops32 is flops64 is None:
            flops32, flops64, flops_from = work.flops32, work.flops64, origin
        if size is None:
            size, bytes_from = work.bytes, origin
            if work.some_bytes_uncounted:
                notes.append(
                    "images and copies of varying length are not in the bytes. Pass bytes= for them."
                )
    doubles = flops64 or 0.0
    return Point(
        name, roofs, seconds, (flops32 or 0.0) + doubles, doubles, size, flops_from, bytes_from, (*notes,)
    )


def roofline(
    *launches: Runnable,
    flops: Given = None,
    flops64: Given = None,
    bytes: Given = None,
    timeout: float | None = None,
) -> Roofline:
    """Time launches or sequences, and place them under the measured ceilings of their devices.

    An OpenCL kernel's operations and bytes are counted unless given: `flops` in single precision,
    `flops64` in double, and `bytes`, each as one number for all launches or a list with one for each.
    """
    if not launches or not all(isinstance(launch, Runnable) for launch in launches):
        got = ", ".join(type(launch).__name__ for launch in launches) or "nothing"
        raise LaunchError(f"A roofline takes launches, as from kernel.bind(...), but got {got}.")
    named = {"flops": flops, "flops64": flops64, "bytes": bytes}
    given = zip(*(_each(value, name, len(launches)) for name, value in named.items()), strict=True)
    several = len({launch.queue.device.id for launch in launches}) > 1
    names = numbered([launch.name + f" on {launch.queue.device.id}" * several for launch in launches])
    queues = {launch.queue.device: launch.queue for launch in launches}
    measured = {device: peaks(queue) for device, queue in queues.items()}
    roofs = [measured[launch.queue.device] for launch in launches]
    return Roofline(tuple(_point(*each, timeout) for each in zip(launches, names, roofs, given, strict=True)))
