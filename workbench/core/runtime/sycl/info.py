"""What a SYCL build tells beyond an OpenCL one, and which devices can take it."""

from dataclasses import dataclass

from ...devices.model import Device
from ..messages import KernelInfo, Parameter

_UNSIGNED = {"uchar": "uint8_t", "ushort": "uint16_t", "uint": "uint32_t", "ulong": "uint64_t"}


def cpp_name(name: str) -> str:
    """One of OpenCL C's type names, as SYCL spells it."""
    return f"sycl::{name}" if name == "half" or name[-1:].isdigit() else _UNSIGNED.get(name, name)


@dataclass(frozen=True, repr=False)
class SyclParameter(Parameter):
    """A pointer whose `address_space` is "generic" takes local memory as well as an array."""

    written: str = ""

    def declared_as(self, type_name: str) -> str:
        if self.kind == "local" and type_name == self.type_name:
            return f"{self.written} {self.name}"
        return super().declared_as(type_name if type_name == self.type_name else cpp_name(type_name))


@dataclass(frozen=True)
class SyclInfo(KernelInfo):
    """`dimensions` is 0 for a single task and for a `host` function. `grouped` kernels see their work-group."""

    dimensions: int = 0
    grouped: bool = False
    host: bool = False


def runs_sycl(device: Device) -> bool:
    """SYCL also lists devices that cannot take its compiler's output."""
    return "sycl" in device.apis and "SPIR-V" in device.properties.text("CL_DEVICE_IL_VERSION")
