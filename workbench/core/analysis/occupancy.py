"""How full a launch keeps a device's compute units, by a model of them."""

import math
import operator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, SupportsIndex

from ..devices.model import Device
from ..errors import DeviceError, LaunchError
from ..kernels import geometry
from ..kernels.geometry import Sizes
from ..kernels.launch import Launch, Sequence
from ..runtime import discovery, queues
from ..runtime.messages import Range
from ..units import format_range
from .residency import wording
from .residency.placement import Placement, Setting, allowed, best_size, ladder, nvidia_choice, place
from .residency.unit import Limiter, Unit, Usage
from .residency.usage import usage_of
from .residency.vendors import compute_capability, unit_of

# Another local size is suggested only if it would keep this many times more work-items busy.
LEAST_GAIN = 1.05
# A CPU's use is measured over this long, or over one run if that is longer.
MEASURING_SECONDS = 0.05

SizeFrom = Literal["launch", "kernel", "best", "driver", "driver's habit"]


@dataclass(frozen=True)
class Occupancy:
    """Every figure is modelled but `cpu_use`, the cores that a CPU's worker was measured to keep busy.

    `size_from` says who chose `local_size`. Where that is left to the driver, the best one is assumed,
    unless the driver's habit is known.
    """

    name: str
    device: Device
    setting: Setting
    local_size: Range
    size_from: SizeFrom = "launch"
    cpu_use: float | None = None

    @cached_property
    def placement(self) -> Placement:
        return place(self.setting, self.local_size)

    @property
    def unit(self) -> Unit:
        return self.setting.unit

    @property
    def size_is_assumed(self) -> bool:
        return self.size_from.startswith("driver")

    @property
    def registers(self) -> int | None:
        """For each work-item; None if unknown."""
        return self.setting.usage.registers

    @property
    def local_memory(self) -> int:
        """Bytes for each work-group."""
        return self.setting.usage.local_memory

    @property
    def fraction(self) -> float:
        """On a GPU, the share of warp slots that the launch fills. On a CPU, `busy` times `lanes`."""
        return self.placement.fraction

    @property
    def theoretical(self) -> float:
        """What `fraction` would be with work-groups to spare."""
        return self.placement.theoretical

    @property
    def groups_per_unit(self) -> int:
        """The work-groups that fit on a compute unit at once, whether or not the launch has so many."""
        return self.placement.groups_per_unit

    @property
    def limiter(self) -> Limiter:
        return self.placement.limiter

    @property
    def limits(self) -> dict[Limiter, int]:
        """The work-groups that each resource has room for. One that is unused or unknown is left out."""
        return dict(self.placement.limits)

    @property
    def waves(self) -> float | None:
        """How many times over the work-groups fill the device."""
        return self.placement.waves

    @property
    def tail(self) -> float:
        """The share of the launch's slots and time left idle by its last wave, if groups take equally long."""
        return self.placement.tail

    @property
    def busy(self) -> float:
        """The share of compute units that have work."""
        return self.placement.busy

    @property
    def lanes(self) -> float:
        """The share of a warp's or SIMD vector's lanes that hold a work-item."""
        return self.placement.lanes

    @property
    def suggested(self) -> Range:
        """The best local size that divides the range: this one, unless another is clearly better."""
        if self.size_from not in ("launch", "driver's habit") or self.placement.score * LEAST_GAIN > 1:
            return self.local_size
        best = best_size(self.setting)
        return (
            best if place(self.setting, best).score > self.placement.score * LEAST_GAIN else self.local_size
        )

    @cached_property
    def dividing(self) -> dict[int, float]:
        """The part of `curve` for local sizes that divide the range. Of several shapes, the best counts."""
        found: dict[int, float] = {}
        for size in allowed(self.setting):
            found[math.prod(size)] = max(found.get(math.prod(size), 0), place(self.setting, size).fraction)
        return dict(sorted(found.items()))

    @cached_property
    def curve(self) -> dict[int, float]:
        """`fraction` by work-items in a work-group, with registers and local memory as they are."""
        round_sizes = ladder(self.setting) if self.unit.slots else []
        found = {items: place(self.setting, (items,)).fraction for items in round_sizes} | self.dividing
        return dict(sorted(({math.prod(self.local_size): self.fraction} | found).items()))

    def at(self, local_size: Sizes) -> "Occupancy":
        """The same kernel with another local size."""
        size = _sizes(local_size, "local_size", 1)
        return replace(self, local_size=size, size_from="launch", cpu_use=None)

    @property
    def summary(self) -> str:
        """What it means, and what would raise it."""
        return " ".join(filter(None, (wording.meaning(self), wording.advice(self))))

    @property
    def assumptions(self) -> tuple[str, ...]:
        """What the driver does not tell, and what stands in for it."""
        return wording.assumptions(self)

    def __repr__(self) -> str:
        return (
            f"<Occupancy {self.name}: {wording.headline(self)} on {self.device.name} "
            f"(modelled, local {format_range(self.local_size)})>"
        )


def _sizes(sizes: Sizes, name: str, least: int) -> Range:
    found = geometry.as_range(sizes, name)
    if not 1 <= len(found) <= 3 or min(found) < least or math.prod(found) >= 2**63:
        raise LaunchError(f"{name} must be 1 to 3 sizes, from {least} to below 2**63, but is {sizes!r:.60}.")
    return found


def _count(value: SupportsIndex, name: str, least: int) -> int:
    if not hasattr(value, "__index__") or operator.index(value) < least:
        raise LaunchError(f"{name} must be a whole number, {least} or more, but is {value!r:.60}.")
    return operator.index(value)


def _setting(device: Device, usage: Usage, global_size: Range | None, lang: str = "opencl") -> Setting:
    unit = unit_of(device, usage)
    if unit.slots and (usage.registers or 0) > unit.most_registers:
        raise LaunchError(
            f"registers is {usage.registers}, but a work-item on {device.name} has at most {unit.most_registers}."
        )
    most = device.properties.number("CL_DEVICE_MAX_WORK_GROUP_SIZE") or unit.width
    dimensions = len(global_size or (1,))
    each = geometry.item_limits(device, lang, dimensions) or (most,) * dimensions
    return Setting(unit, usage, global_size, most, each, device.memory("local"), -(lang == "sycl"))


def modelled(launch: Launch, device: Device | None = None, **given: int) -> Occupancy:
    """`occupancy` without running anything, on a recorded `device` or with other fields of `Usage`."""
    if launch.kernel.program.form != "kernels":
        raise DeviceError(
            f"{launch.name} is a host function, which launches its own kernels, so its occupancy is unknown.\n"
            "Write the kernel as a function of a sycl::nd_item, or describe it: wb.occupancy(device, local_size=...)."
        )
    usage, signature = usage_of(launch), launch.signature
    if device is not None:
        usage = Usage(local_memory=usage.local_memory)
    setting = _setting(
        device or signature.device, usage._replace(**given), launch.global_size, signature.lang
    )
    size = signature.local_size(launch.global_size, launch.local_size, launch.global_offset)
    size_from: SizeFrom = "kernel" if signature.info.required_local_size else "launch" if size else "driver"
    if device is not None:
        return Occupancy(launch.name, device, setting, size or best_size(setting), size_from)
    # NVIDIA understates a kernel's own limit, and heeds it only in its own choice.
    if not compute_capability(signature.device):
        setting = setting._replace(most_items=min(setting.most_items, signature.info.max_local_size))
    elif size is None:
        size, size_from = nvidia_choice(setting, signature.info.max_local_size), "driver's habit"
    return Occupancy(launch.name, signature.device, setting, size or best_size(setting), size_from)


def occupancy(
    subject: Launch | Device,
    *,
    device: queues.Target | None = None,
    local_size: Sizes | None = None,
    global_size: Sizes | None = None,
    registers: int | None = None,
    local_memory: int | None = None,
    sub_group_size: int | None = None,
    timeout: float | None = None,
) -> Occupancy:
    """The occupancy of a launch, or of a kernel imagined on a device, which may be a loaded topology's.

    The other arguments ask what if: `registers` for each work-item, `local_memory` in bytes for each
    work-group, and `sub_group_size` for Intel GPUs and CPUs. With none of them, a launch on a CPU also runs
    briefly, on copies and within `timeout`, to measure its use of the cores.
    """
    asked = (
        ("registers", registers, 1),
        ("local_memory", local_memory, 0),
        ("sub_group_size", sub_group_size, 1),
    )
    given = {
        name.replace("sub_group_size", "width"): _count(value, name, least)
        for name, value, least in asked
        if value is not None
    }
    if isinstance(subject, Device):
        if device is not None:
            raise LaunchError("device= moves a launch, but the first argument is a device already. Pass one.")
        whole = None if global_size is None else _sizes(global_size, "global_size", 0)
        setting = _setting(subject, Usage(**given), whole)
        imagined = Occupancy("what if", subject, setting, best_size(setting), "best")
        return imagined if local_size is None else imagined.at(local_size)
    if not isinstance(subject, Launch):
        hint = " Pass one of its .launches." * isinstance(subject, Sequence)
        raise LaunchError(
            f"Occupancy is of one launch, as from kernel.bind(...), or of a Device, but got {subject!r:.80}.{hint}"
        )
    recorded = device if isinstance(device, Device) and not _is_here(device) else None
    changes = {"local_size": local_size, "global_size": global_size, "device": None if recorded else device}
    launch = subject.replace(**{name: value for name, value in changes.items() if value is not None})
    found = modelled(launch, recorded, **given)
    if (
        found.unit.slots
        or recorded
        or given
        or launch.local_size != subject.local_size
        or global_size is not None
    ):
        return found
    from .bench import bench

    return replace(
        found, cpu_use=bench(launch, precision=0, budget=MEASURING_SECONDS, timeout=timeout).cpu_use
    )


def _is_here(device: Device) -> bool:
    return any(
        (d.host, d.driver, d.index) == (device.host, device.driver, device.index)
        for d in discovery.topology().devices
    )
