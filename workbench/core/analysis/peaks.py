"""A device's measured ceilings, kept on disk for each device and driver."""

import contextlib
import dataclasses
import datetime
import hashlib
import json
import math
import os
import tempfile
from dataclasses import dataclass
from pathlib import Path
from time import perf_counter
from typing import TYPE_CHECKING

from ..devices.model import Device
from ..errors import DeviceError
from ..kernels.timeouts import check_timeout
from ..runtime import host, queues
from ..runtime.device_array import largest_array
from ..runtime.lending import borrowed
from ..runtime.process import Stopped
from ..units import format_bytes, format_seconds, plural
from .rates import format_rate

if TYPE_CHECKING:
    from ..runtime.engine import Engine

VERSION = 1
# The data is this many times the cache that the driver reports, and no less than these sizes, since
# NVIDIA reports 4 MB for an L2 of 50 MB.
CACHE_MULTIPLE = 8
LEAST_DATA = {"cpu": 256 << 20, "gpu": 2 << 30}
MOST_DATA = 2 << 30
# With less of the cores than this, a measurement counts as disturbed.
LEAST_CPU_SHARE = 0.8
# Such a one serves this process for this long, so that a busy machine is not measured at every call.
DISTURBED_SECONDS = 120.0
_GRAIN = 1 << 20
_OPTIONAL = ("flops64", "cores_used")


@dataclass(frozen=True)
class Peaks:
    """All measured, in bytes or operations a second and in seconds. A multiply-add is two operations.

    `update_bandwidth` counts a read and a write of each of `data` bytes. `latency` is from queuing a launch
    to its start, and `round_trip` until the worker sees its end. Measuring took `seconds`, at `date`.
    On a CPU, `cores_used` are those that the arithmetic kernels got.
    """

    device: Device
    read_bandwidth: float
    update_bandwidth: float
    flops: float
    flops64: float | None
    to_device: float
    from_device: float
    latency: float
    round_trip: float
    cores_used: float | None
    data: int
    seconds: float
    date: str

    @property
    def bandwidth(self) -> float:
        """The most that global memory was seen to deliver."""
        return max(self.read_bandwidth, self.update_bandwidth)

    @property
    def ridge(self) -> float:
        """The fp32 operations for each byte at which arithmetic takes over from memory as the limit."""
        return self.flops / self.bandwidth

    @property
    def headline(self) -> str:
        return f"{format_rate(self.bandwidth, 'B')}, {format_rate(self.flops, 'FLOP')} fp32"

    @property
    def warning(self) -> str | None:
        """Says so if other programs took a part of the CPU."""
        cores = min(self.device.compute_units, host.usable_cores())
        if self.cores_used is None or self.cores_used >= LEAST_CPU_SHARE * cores:
            return None
        return (
            f"The machine was busy: measuring got {self.cores_used:.1f} of {plural(cores, 'core')}, so these "
            "ceilings may be too low. They are not stored, and will be measured again."
        )

    @property
    def summary(self) -> str:
        meaning = (
            f"A kernel that does fewer than {self.ridge:.3g} fp32 operations for each byte that it moves is "
            "limited by memory, and one that does more by arithmetic."
        )
        return " ".join(filter(None, (meaning, self.warning)))

    @property
    def facts(self) -> dict[str, str]:
        """The figures as text."""
        return {
            "bandwidth": f"{format_rate(self.read_bandwidth, 'B')} reading, "
            f"{format_rate(self.update_bandwidth, 'B')} reading and writing, over {format_bytes(self.data)}",
            "fp32": format_rate(self.flops, "FLOP"),
            "fp64": format_rate(self.flops64, "FLOP") if self.flops64 else "not supported",
            "transfers": f"{format_rate(self.to_device, 'B')} to the device, "
            f"{format_rate(self.from_device, 'B')} from it",
            "launch latency": f"{format_seconds(self.latency)} to start, "
            f"{format_seconds(self.round_trip)} there and back",
            "measured": f"{self.date}, in {format_seconds(self.seconds)}",
        }

    def as_dict(self) -> dict[str, object]:
        """The fields as JSON can hold them, with the device's name and the format's version."""
        fields = {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}
        return {"version": VERSION, **fields, "device": self.device.name}

    def __str__(self) -> str:
        rows = (f"  {name:<15} {value}" for name, value in self.facts.items())
        return "\n".join([f"{self.device.name} ({self.device.id})", *rows, self.summary])

    def __repr__(self) -> str:
        return f"<Peaks of {self.device.name}: {self.headline} (measured)>"


_disturbed: dict[Device, tuple[float, Peaks]] = {}


def _file(device: Device) -> Path:
    identity = (
        (device.host, device.platform, device.name, device.index, device.compute_units, device.memory()),
        (device.properties.text("CL_DRIVER_VERSION"), host.usable_cores()),
    )
    return host.cache_folder("peaks") / f"{hashlib.sha256(repr(identity).encode()).hexdigest()[:24]}.json"


def _stored(device: Device) -> Peaks | None:
    try:
        figures = json.loads(_file(device).read_bytes())
        if (figures.pop("version"), figures.pop("device")) != (VERSION, device.name):
            return None
        numbers = [
            v for name, v in figures.items() if name != "date" and (v is not None or name not in _OPTIONAL)
        ]
        return Peaks(device, **figures) if all(0 < number < math.inf for number in numbers) else None
    except (OSError, ValueError, TypeError, KeyError, AttributeError):
        return None


def _store(found: Peaks) -> None:
    file = _file(found.device)
    # Without a writable cache, the figures are measured each time.
    with contextlib.suppress(OSError):
        file.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile("w", dir=file.parent, delete=False) as draft:
            json.dump(found.as_dict(), draft)
        os.replace(draft.name, file)


def _data_size(device: Device) -> int:
    wanted = max(CACHE_MULTIPLE * device.memory("cache"), LEAST_DATA.get(device.kind, LEAST_DATA["cpu"]))
    room = min(device.memory(), host.memory_limit()) if device.shares_host_memory else device.memory()
    return min(wanted, MOST_DATA, largest_array(device), room // 6) // _GRAIN * _GRAIN


def _measure(engine: "Engine", size: int) -> dict[str, float | None]:
    from ..runtime.opencl import ceilings

    return ceilings.measure(engine.context, size)


def peaks(
    device: queues.Target | None = None, *, refresh: bool = False, timeout: float | None = None
) -> Peaks:
    """A device's bandwidth, arithmetic rates, transfer rates and launch latency.

    They are measured once for each device and driver, and again with `refresh`.
    """
    check_timeout(timeout)
    found = queues.resolve(device).device
    if found.simulator:
        raise DeviceError(f"{found.name} is a simulator, whose speed means nothing.\nChoose a CPU or a GPU.")
    if not refresh and (stored := _stored(found)):
        return stored
    when, recent = _disturbed.get(found, (0.0, None))
    if not refresh and recent and perf_counter() - when < DISTURBED_SECONDS:
        return recent
    start, size = perf_counter(), _data_size(found)
    with borrowed(found) as target, target.worker.lock:
        try:
            figures = target.worker.process().request("apply", _measure, size, timeout=timeout)
        except Stopped as stopped:
            raise DeviceError(f"Measuring {found.name} failed: {stopped}.") from None
    date = f"{datetime.datetime.now():%Y-%m-%d %H:%M}"
    result = Peaks(found, **figures, data=size, seconds=perf_counter() - start, date=date)
    if result.warning is None:
        _store(result)
    else:
        _disturbed[found] = (perf_counter(), result)
    return result
