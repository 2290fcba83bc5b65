"""From what drivers report to platforms and devices."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from .model import Device, MemorySpace, Platform, Properties

_SIZED_SPACES = {
    "global": "CL_DEVICE_GLOBAL_MEM_SIZE",
    "constant": "CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE",
    "local": "CL_DEVICE_LOCAL_MEM_SIZE",
    "cache": "CL_DEVICE_GLOBAL_MEM_CACHE_SIZE",
    "allocation": "CL_DEVICE_MAX_MEM_ALLOC_SIZE",
}
_SVM_SPACES = {
    "svm-coarse": "CL_DEVICE_SVM_COARSE_GRAIN_BUFFER",
    "svm-fine": "CL_DEVICE_SVM_FINE_GRAIN_BUFFER",
    "svm-system": "CL_DEVICE_SVM_FINE_GRAIN_SYSTEM",
}
_USM_SPACES = {
    "usm-host": "CL_DEVICE_HOST_MEM_CAPABILITIES_INTEL",
    "usm-device": "CL_DEVICE_DEVICE_MEM_CAPABILITIES_INTEL",
    "usm-shared": "CL_DEVICE_SINGLE_DEVICE_SHARED_MEM_CAPABILITIES_INTEL",
    "usm-system": "CL_DEVICE_SHARED_SYSTEM_MEM_CAPABILITIES_INTEL",
}
_SHORT_NAMES = {"Portable Computing Language": "pocl"}


def short_name(platform: str) -> str:
    """`intel`, `nvidia`, `pocl`: the first part of a device's id."""
    word = re.search(r"[a-z][a-z0-9]*", platform.lower())
    return _SHORT_NAMES.get(platform) or (word[0] if word else "opencl")


def _kind(properties: Properties) -> str:
    flags = properties.words("CL_DEVICE_TYPE")
    kinds = [kind for kind in ("cpu", "gpu", "accelerator") if f"CL_DEVICE_TYPE_{kind.upper()}" in flags]
    # Oclgrind claims every type at once, and is none of them.
    return kinds[0] if 1 <= len(kinds) <= 2 else "custom"


def _memory_spaces(properties: Properties) -> Iterator[MemorySpace]:
    for kind, name in _SIZED_SPACES.items():
        if size := properties.number(name):
            yield MemorySpace(kind, size)
    # SVM and USM are ways to allocate global memory.
    svm = properties.words("CL_DEVICE_SVM_CAPABILITIES")
    kinds = [kind for kind, flag in _SVM_SPACES.items() if flag in svm]
    kinds += [kind for kind, name in _USM_SPACES.items() if properties.words(name)]
    yield from (MemorySpace(kind, properties.number("CL_DEVICE_GLOBAL_MEM_SIZE")) for kind in kinds)


def _hardware(kind: str, properties: Properties) -> str:
    if kind == "cpu":
        return "cpu"
    # Only the PCI address is the same under every driver. MIG instances share one, and differ in UUID.
    address = properties.text("CL_DEVICE_PCI_BUS_INFO_KHR") or properties.text("CL_DEVICE_TOPOLOGY_AMD")
    uuid = properties.text("CL_DEVICE_UUID_KHR")
    if address and " MIG " not in properties.text("CL_DEVICE_NAME"):
        return address.removeprefix("PCI-E, ")
    return uuid if uuid.strip("0-") else ""


class Describer:
    """Makes the platforms of one host, numbering the devices of each kind and driver family as they come."""

    def __init__(self, host: str) -> None:
        self._host = host
        self._numbers: Counter[str] = Counter()

    def platform(self, driver: str, properties: Properties, devices: Sequence[Properties]) -> Platform:
        name = properties.text("CL_PLATFORM_NAME")
        described = (self._device(driver, name, index, device) for index, device in enumerate(devices))
        return Platform(name, tuple(described), properties)

    def _device(self, driver: str, platform: str, index: int, properties: Properties) -> Device:
        kind = _kind(properties)
        simulator = platform == "Oclgrind"
        stem = f"{short_name(platform)}/{'sim' if simulator else kind}"
        number = self._numbers[stem]
        self._numbers[stem] += 1
        return Device(
            id=f"{stem}{number}",
            name=properties.text("CL_DEVICE_NAME"),
            platform=platform,
            kind=kind,
            vendor=properties.text("CL_DEVICE_VENDOR"),
            apis=("opencl", "sycl") if "SYCL_BACKEND" in properties else ("opencl",),
            compute_units=properties.number("CL_DEVICE_MAX_COMPUTE_UNITS"),
            memory_spaces=tuple(_memory_spaces(properties)),
            simulator=simulator,
            hardware=_hardware(kind, properties),
            host=self._host,
            driver=driver,
            index=index,
            properties=properties,
        )
