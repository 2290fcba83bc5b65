"""Measured occupancy: when, and where, each work-group ran."""

import dataclasses
import os
import platform
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ..devices.model import Device
from ..errors import BuildError, DeviceError, LaunchError
from ..kernels import job
from ..kernels.launch import Launch, Sequence
from ..runtime.lending import borrowed
from ..runtime.messages import BuildRequest, Range
from ..units import format_seconds, plural
from .instrument import instrumented
from .occupancy import modelled
from .residency.vendors import compute_capability

if TYPE_CHECKING:
    from ..runtime.loaded import Loaded

Times = NDArray[np.float64]

_CPU_PLATFORMS = ("Intel(R) OpenCL", "Portable Computing Language")
# NVIDIA hands registers out in eights, so up to the next eight cost no occupancy.
_REGISTER_STEP = 8
# Past this overhead the trace is of a noticeably different kernel.
HEAVY_OVERHEAD = 0.25
# Smaller losses of occupancy are not worth a sentence.
NOTABLE_LOSS = 0.1
# A device replaces a work-group in about a microsecond, which cannot explain gaps between ones this long.
LONG_GROUP_SECONDS = 5e-6


def _running(starts: Times, ends: Times) -> tuple[Times, NDArray[np.int64]]:
    times = np.concatenate([ends, starts])
    # At one tick of the clock, ends come before starts.
    order = np.argsort(times, kind="stable")
    return times[order], np.cumsum(np.where(order < len(ends), -1, 1))


@dataclass(frozen=True, eq=False)
class Trace:
    """`starts` and `ends` are seconds from the first start, by linear work-group id.

    `units` has each one's compute unit, or is None where the device does not tell. `seconds` is the traced
    kernel's time and `plain_seconds` the kernel's own. `groups_per_unit` and `theoretical` are modelled, and
    all else is measured: on another machine if it is `recorded`.
    """

    name: str
    device: Device
    global_size: Range
    local_size: Range
    starts: Times
    ends: Times
    units: NDArray[np.int64] | None
    seconds: float
    plain_seconds: float
    groups_per_unit: int
    theoretical: float
    recorded: bool = False

    @property
    def overhead(self) -> float:
        """The share by which tracing lengthened the kernel."""
        return self.seconds / self.plain_seconds - 1

    @property
    def span(self) -> float:
        """From the first work-group's start to the last one's end."""
        return float(self.ends.max()) or self.seconds

    @cached_property
    def resident(self) -> tuple[Times, NDArray[np.int64]]:
        """The moments at which the number of resident work-groups changes, and that number after each."""
        times, counts = _running(self.starts, self.ends)
        last = np.append(times[1:] != times[:-1], True)
        return times[last], counts[last]

    @cached_property
    def peak_per_unit(self) -> int | None:
        """The most work-groups that were resident on one compute unit at once."""
        if self.units is None:
            return None
        shift = 2 * self.span * self.units
        return max(int(_running(self.starts + shift, self.ends + shift)[1].max()), 1)

    @property
    def peak(self) -> int:
        """The most work-groups that were resident on the device at once."""
        return max(int(self.resident[1].max()), 1)

    @property
    def share_of_one(self) -> float:
        """The occupancy of the device that one resident work-group makes."""
        return self.theoretical / (self.groups_per_unit * self.device.compute_units)

    @property
    def achieved(self) -> float:
        """Occupancy averaged over `span` and the whole device. On a CPU, the share of cores in use."""
        return float((self.ends - self.starts).sum()) / self.span * self.share_of_one

    @property
    def tail(self) -> float:
        """The share of the device's room and time that stood idle after the last work-group had started."""
        last = float(self.starts.max())
        used = float(np.maximum(self.ends - last, 0).sum()) * self.share_of_one / self.theoretical
        return max(self.span - last - used, 0.0) / self.span

    @property
    def summary(self) -> str:
        groups, room = len(self.starts), self.groups_per_unit * self.device.compute_units
        lasting = float(np.median(self.ends - self.starts))
        loss = 1 - self.achieved / self.theoretical
        if groups < room:
            text = f"The launch has {plural(groups, 'work-group')}, too few for the {room:,} that the device holds."
        elif self.units is None and self.peak < room:
            text = (
                f"At most {self.peak} of the {room} cores ran a work-group at once: the kernel ended before the "
                "others woke, or they were busy with other programs."
            )
        elif loss < NOTABLE_LOSS:
            text = "The device was nearly as full as it can be for this kernel."
        elif self.tail > loss / 2:
            text = (
                f"{self.tail:.0%} of the device's time was lost at the end, waiting for the last work-groups. "
                "More and shorter work-groups would shrink that."
            )
        elif self.units is None and lasting > LONG_GROUP_SECONDS:
            text = (
                "Cores went without a work-group while some were still waiting: the runtime deals them out in "
                "batches, and other programs may have had the cores."
            )
        elif lasting > LONG_GROUP_SECONDS:
            text = (
                "Many work-groups waited for their first instruction while older ones kept the compute units busy, "
                "so more occupancy would not help."
            )
        else:
            text = (
                f"{loss - self.tail:.0%} of the device's time went by between work-groups, which typically last "
                f"{format_seconds(lasting)}. More work in each would shrink that."
            )
        if (self.peak_per_unit or 0) > self.groups_per_unit:
            text += " A warp that ends early frees its room, so at times more work-groups were resident than fit whole."
        if abs(self.overhead) > HEAVY_OVERHEAD:
            text += (
                f" Tracing changed the kernel's time by {self.overhead:+.0%}, so take the figures as rough."
            )
        return text

    def to_json(self) -> str:
        """JSON text for `from_json`, with times to the nanosecond."""
        from . import trace_file

        return trace_file.write(self)

    @staticmethod
    def from_json(text: str | bytes | os.PathLike[str]) -> "Trace":
        """Read what `to_json` wrote, from its text or from a `Path`. The result is marked as recorded."""
        from . import trace_file

        return trace_file.read(text)

    @staticmethod
    def sample() -> "Trace":
        """A tiled 768 × 768 matrix product, recorded on an NVIDIA H100, to study without a GPU."""
        return Trace.from_json(Path(__file__).with_name("samples") / "h100_trace.json")

    def __repr__(self) -> str:
        return (
            f"<Trace {self.name}: {plural(len(self.starts), 'work-group')}, {self.achieved:.0%} achieved of "
            f"{self.theoretical:.0%} on {self.device.name} ({'recorded' if self.recorded else 'measured'})>"
        )


def _record(loaded: "Loaded", request: BuildRequest, name: str) -> Any:
    from ..runtime.opencl import tracing

    return tracing.record(loaded, request, name)


def _require_traceable(launch: Launch) -> None:
    if not isinstance(launch, Launch):
        hint = " Pass one of its .launches." * isinstance(launch, Sequence)
        raise LaunchError(
            f"A trace is of one launch, as from kernel.bind(...), but got {launch!r:.80}.{hint}"
        )
    instead = "wb.occupancy(launch) gives the modelled occupancy."
    if launch.kernel.program.lang != "opencl":
        raise LaunchError(
            f"{launch.name} is a SYCL kernel, and only OpenCL C kernels can be traced.\n{instead}"
        )
    device = launch.queue.device
    has_counter = (
        device.kind == "cpu" and device.platform in _CPU_PLATFORMS and platform.machine() == "x86_64"
    )
    if not has_counter and not compute_capability(device):
        raise DeviceError(
            f"A kernel on {device.name} ({device.id}) has no clock that a trace can read. Tracing works on "
            f"NVIDIA GPUs, and on x86-64 CPUs under Intel's runtime or PoCL.\n{instead}"
        )


def trace(launch: Launch, *, timeout: float | None = None) -> Trace:
    """Run an instrumented copy of the kernel, on copies of its arrays, and record each work-group."""
    _require_traceable(launch)
    device, request = launch.queue.device, launch.kernel.program.request
    is_gpu, options = device.kind == "gpu", request.options
    if is_gpu and (registers := modelled(launch).registers) and "maxrregcount" not in options:
        options += f" -cl-nv-maxrregcount={min(-(-registers // _REGISTER_STEP) * _REGISTER_STEP, 255)}"
    request = dataclasses.replace(request, source=instrumented(request.source, launch.name), options=options)
    with borrowed(device) as queue, job.on_copies(launch.replace(device=queue)) as staged:
        if not staged.steps:
            raise LaunchError(
                f"The range or the arrays of {launch.name} are empty, so there is nothing to trace."
            )
        try:
            records, tick, local_size, seconds, plain = staged.call(
                _record, request, launch.name, timeout=timeout
            )
        except BuildError as error:
            raise LaunchError(
                f"{launch.name} cannot be traced, because it does not build with two more parameters, as when "
                f"another kernel calls it: {error.diagnostics[0].message}."
            ) from None
    if not records[:, :2].all():
        raise LaunchError(
            f"Some work-groups of {launch.name} did not record their end. wb.check(launch) looks for the usual "
            "cause, a barrier that only some work-items reach."
        )
    records[:, 0] = ~records[:, 0]
    starts, ends = (records[:, :2] - records[:, 0].min()).astype(np.int64).T * tick
    model = modelled(launch.replace(local_size=local_size)) if is_gpu else None
    return Trace(
        launch.name,
        device,
        launch.global_size,
        local_size,
        starts,
        np.maximum(starts, ends),
        records[:, 2].astype(np.int64) if is_gpu else None,
        seconds,
        plain,
        model.groups_per_unit if model else 1,
        model.theoretical if model else 1.0,
    )
