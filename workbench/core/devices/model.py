"""Platforms, devices and memory spaces."""

import itertools
import operator
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path

from ..errors import DeviceError
from ..units import format_bytes, plural

Value = str | int | bool | tuple[int, ...] | tuple[str, ...]
KINDS = ("gpu", "accelerator", "cpu", "custom")
VENDOR_IDS = {"nvidia": 0x10DE, "amd": 0x1002, "intel": 0x8086}


class Properties(Mapping[str, Value]):
    """What a driver reports, under the names that `clinfo --raw` prints. A bit field is a tuple of names."""

    def __init__(self, values: Mapping[str, Value] | None = None) -> None:
        self._values = {k: tuple(v) if isinstance(v, list) else v for k, v in (values or {}).items()}

    def __getitem__(self, name: str) -> Value:
        return self._values[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __hash__(self) -> int:
        return hash(frozenset(self._values.items()))

    def __repr__(self) -> str:
        return repr(self._values)

    def number(self, name: str, default: int = 0) -> int:
        """An integer property, or `default` where the driver does not report it."""
        value = self._values.get(name)
        return value if isinstance(value, int) else default

    def numbers(self, name: str) -> tuple[int, ...]:
        """A property that is a list of integers; empty where the driver does not report it."""
        value = self._values.get(name)
        return tuple(v for v in value if isinstance(v, int)) if isinstance(value, tuple) else ()

    def text(self, name: str) -> str:
        """A string property; empty where the driver does not report it."""
        value = self._values.get(name)
        return value.strip() if isinstance(value, str) else ""

    def words(self, name: str) -> tuple[str, ...]:
        """The flags of a bit field, or the words of a string such as the list of extensions."""
        value = self._values.get(name)
        return tuple(map(str, value)) if isinstance(value, tuple) else tuple(self.text(name).split())


@dataclass(frozen=True)
class MemorySpace:
    """`kind` is global, constant, local, cache, allocation (the largest one), or an `svm-` or `usm-` kind."""

    kind: str
    size: int

    def __repr__(self) -> str:
        return f"<MemorySpace {self.kind}, {format_bytes(self.size)}>"


@dataclass(frozen=True)
class Part:
    """One step from a device to a sub-device: entry `index` of its partition into `counts`."""

    counts: tuple[int, ...]
    index: int

    def __str__(self) -> str:
        """`1+3.0`, or `4x2.3` for the last of four parts of two compute units."""
        runs = ((count, len(list(run))) for count, run in itertools.groupby(self.counts))
        return "+".join(f"{n}x{count}" if n > 1 else str(count) for count, n in runs) + f".{self.index}"


@dataclass(frozen=True)
class Device:
    """One device under one driver.

    `platform` is the platform's name. `driver` (a library) and `index` (within the platform) say where
    a worker on `host` finds it, and `parts` leads from there to a sub-device. Devices of one host with
    equal `hardware` are one chip under several drivers.
    """

    id: str
    name: str
    platform: str
    kind: str
    vendor: str = ""
    apis: tuple[str, ...] = ("opencl",)
    compute_units: int = 1
    memory_spaces: tuple[MemorySpace, ...] = ()
    simulator: bool = False
    hardware: str = ""
    host: str = ""
    driver: str = ""
    index: int = 0
    parts: tuple[Part, ...] = ()
    properties: Properties = field(default_factory=Properties)

    def __hash__(self) -> int:
        return hash(self.id)

    def __repr__(self) -> str:
        return f"<Device {self.id}: {self.name}, {self.summary}>"

    @property
    def summary(self) -> str:
        """`132 compute units, 79.2 GiB`"""
        return f"{plural(self.compute_units, 'compute unit')}, {format_bytes(self.memory())}"

    def memory(self, kind: str = "global") -> int:
        """The size of the memory spaces of one kind; 0 if there is none."""
        return sum(space.size for space in self.memory_spaces if space.kind == kind)

    @property
    def vendor_id(self) -> int:
        return self.properties.number("CL_DEVICE_VENDOR_ID")

    @property
    def extensions(self) -> tuple[str, ...]:
        return self.properties.words("CL_DEVICE_EXTENSIONS")

    @property
    def fp64(self) -> bool:
        return not {"cl_khr_fp64", "cl_amd_fp64"}.isdisjoint(self.extensions)

    @property
    def fp16(self) -> bool:
        return "cl_khr_fp16" in self.extensions

    @property
    def shares_host_memory(self) -> bool:
        # The query is deprecated since OpenCL 2.0, and a driver may leave it out.
        return bool(self.properties.number("CL_DEVICE_HOST_UNIFIED_MEMORY", self.kind == "cpu"))

    @property
    def version(self) -> tuple[int, int]:
        """The OpenCL version, as in `(3, 0)`; `(0, 0)` if unknown."""
        match = re.match(r"OpenCL (\d{1,4})\.(\d{1,4})", self.properties.text("CL_DEVICE_VERSION"))
        return (int(match[1]), int(match[2])) if match else (0, 0)

    @property
    def whole_id(self) -> str:
        """The id of the device that this is a part of, or else its own."""
        return self.id.rsplit("/", len(self.parts))[0]

    @property
    def max_parts(self) -> int:
        """How many sub-devices `partition` can make; 0 if the driver cannot partition this device."""
        if "CL_DEVICE_PARTITION_BY_COUNTS" not in self.properties.words("CL_DEVICE_PARTITION_PROPERTIES"):
            return 0
        return self.properties.number("CL_DEVICE_PARTITION_MAX_SUB_DEVICES")

    def partition(self, counts: Iterable[int]) -> list["Device"]:
        """Sub-devices with these numbers of compute units. They work wherever a device does."""
        if not self.max_parts:
            raise DeviceError(
                f"{self.name} ({self.id}) cannot be partitioned: its driver does not offer that for this "
                "device.\nUse it whole, or partition a CPU device."
            )
        try:
            sizes = tuple(map(operator.index, counts))
        except TypeError:
            sizes = ()
        if not sizes or min(sizes) < 1:
            raise DeviceError(
                f"Cannot partition {self.id} into {counts!r}.\n"
                "Give the compute units of each sub-device as a list of positive integers, as in [1, 1]."
            )
        if sum(sizes) > self.compute_units or len(sizes) > self.max_parts:
            raise DeviceError(
                f"Cannot partition {self.id} into {list(sizes)}, {plural(sum(sizes), 'compute unit')} in all."
                f"\nAsk for at most {plural(self.compute_units, 'compute unit')}, in at most "
                f"{plural(self.max_parts, 'sub-device')}."
            )
        return [self._sub_device(Part(sizes, index)) for index in range(len(sizes))]

    def _sub_device(self, part: Part) -> "Device":
        units = part.counts[part.index]
        # Drivers differ on partitioning a sub-device again, and any such split can be made in one step.
        changed = {"CL_DEVICE_MAX_COMPUTE_UNITS": units, "CL_DEVICE_PARTITION_MAX_SUB_DEVICES": 0}
        return replace(
            self,
            id=f"{self.id}/{part}",
            name=f"{self.name} (part {part.index + 1} of {len(part.counts)})",
            compute_units=units,
            parts=(*self.parts, part),
            properties=Properties({**self.properties, **changed}),
        )


@dataclass(frozen=True)
class Platform:
    """One OpenCL implementation and its devices."""

    name: str
    devices: tuple[Device, ...] = ()
    properties: Properties = field(default_factory=Properties)

    @property
    def vendor(self) -> str:
        return self.properties.text("CL_PLATFORM_VENDOR")

    @property
    def version(self) -> str:
        return self.properties.text("CL_PLATFORM_VERSION")

    def __repr__(self) -> str:
        return f"<Platform {self.name}: {plural(len(self.devices), 'device')}>"


@dataclass(frozen=True)
class Problem:
    """A driver that could not be used: which, why, and what to do."""

    driver: str
    cause: str
    fix: str

    def __str__(self) -> str:
        return f"{self.driver}: {self.cause}\n{self.fix}"


@dataclass(frozen=True)
class Topology:
    """What a machine can compute on, and the drivers that failed to say."""

    platforms: tuple[Platform, ...] = ()
    problems: tuple[Problem, ...] = ()

    @property
    def devices(self) -> tuple[Device, ...]:
        return tuple(device for platform in self.platforms for device in platform.devices)

    def same_hardware(self) -> dict[str, tuple[str, ...]]:
        """For each device that is one chip under several drivers, the ids that it has under the others."""
        chips: dict[tuple[str, str], dict[str, str]] = {}
        for device in self.devices:
            if device.hardware:
                chips.setdefault((device.host, device.hardware), {}).setdefault(device.driver, device.id)
        return {
            own: tuple(other for other in chip.values() if other != own)
            for chip in chips.values()
            for own in chip.values()
            if len(chip) > 1
        }

    # The modules behind the methods below import this one, and are not needed to run a kernel.

    def to_json(self) -> str:
        """JSON text from which `from_json` makes an equal topology."""
        from . import storage

        return storage.write(self)

    def to_hicr(self) -> str:
        """JSON text in the format of HiCR, which keeps each device's kind, compute units and memory."""
        from . import hicr

        return hicr.write(self)

    @staticmethod
    def from_json(text: str | bytes | PathLike[str]) -> "Topology":
        """Read what `to_json`, `to_hicr` or HiCR wrote, from its text or from a `Path`."""
        from . import storage

        return storage.read(text)

    @staticmethod
    def sample() -> "Topology":
        """The recorded topology of a machine with an NVIDIA H100, to explore without a GPU."""
        return Topology.from_json(Path(__file__).with_name("samples") / "h100.json")

    def merge(self, other: "Topology") -> "Topology":
        """The devices of both. One that is in both is listed once; an id that is taken gets a suffix."""
        from . import combine

        return combine.merge(self, other)

    def satisfies(self, request: "Topology") -> bool:
        """Whether each device of `request` has its own match here: the same kind, and no smaller."""
        from . import combine

        return combine.satisfies(self, request)

    def __str__(self) -> str:
        from . import outline

        return outline.text(self)

    def __repr__(self) -> str:
        broken = f", {plural(len(self.problems), 'driver problem')}" if self.problems else ""
        counts = f"{plural(len(self.platforms), 'platform')}, {plural(len(self.devices), 'device')}"
        return f"<Topology: {counts}{broken}>"
