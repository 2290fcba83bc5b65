"""What a SYCL build tells beyond an OpenCL one, and which devices can take it."""

from dataclasses import dataclass

from ...devices.model import Device
from ..messages import KernelInfo, Parameter


@dataclass(frozen=True, repr=False)
class SyclParameter(Parameter):
    """A pointer whose `address_space` is "generic" takes local memory as well as an array."""

    written: str = ""

    def declared_as(self, type_name: str) -> str:
        if self.kind == "local" and type_name == self.type_name:
            return f"{self.written} {self.name}"
        return super().declared_as(type_name)


@dataclass(frozen=True)
class SyclInfo(KernelInfo):
    """`dimensions` is 0 for a single task and for a `host` function. `grouped` kernels see their work-group."""

    dimensions: int = 0
    grouped: bool = False
    host: bool = False


def runs_sycl(device: Device) -> bool:
    """SYCL also lists devices that cannot take its compiler's output."""
    return "sycl" in device.apis and "SPIR-V" in device.properties.text("CL_DEVICE_IL_VERSION")
