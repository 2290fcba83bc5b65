"""The topology format of HiCR's OpenCL back end."""

import json

from .fields import Field
from .model import Device, MemorySpace, Platform, Topology

_TYPES = {
    "cpu": "OpenCL Host",
    "gpu": "OpenCL GPU",
    "accelerator": "OpenCL Accelerator",
    "custom": "OpenCL Custom Hardware",
}
_KINDS = {name: kind for kind, name in _TYPES.items()}
_PLATFORM = "HiCR"


def _written(identifier: int, device: Device) -> dict[str, object]:
    name = _TYPES[device.kind]
    unit, ram = f"{name} Processing Unit", f"{name} RAM"
    sizes = [space.size for space in device.memory_spaces if space.kind == "global"]
    return {
        "Type": name,
        "Device Type": name,
        "Device Identifier": identifier,
        "Compute Resources": [{"Type": unit, "Compute Resource Type": unit}] * device.compute_units,
        "Memory Spaces": [
            {"Type": ram, "Memory Space Type": ram, "Size": size, "Usage": 0} for size in sizes
        ],
    }


def write(topology: Topology) -> str:
    devices = [_written(*numbered) for numbered in enumerate(topology.devices)]
    return json.dumps({"Devices": devices, "Metadata": None})


def _device(position: int, field: Field) -> Device:
    # The newer form leaves every "Type" empty.
    name = field["Device Type"].choice(_KINDS)
    kind = _KINDS[name]
    identifier = field["Device Identifier"].count()
    units = field["Compute Resources"].entries()
    for unit in units:
        unit["Compute Resource Type"].text()
    spaces = tuple(MemorySpace("global", space["Size"].count()) for space in field["Memory Spaces"].entries())
    # Ids go by position: identifiers repeat in a topology that was gathered from several platforms.
    return Device(
        id=f"hicr/{kind}{position}",
        name=f"{name} {identifier}",
        platform=_PLATFORM,
        kind=kind,
        compute_units=len(units),
        memory_spaces=spaces,
        index=identifier,
    )


def read(root: Field) -> Topology:
    devices = tuple(_device(*numbered) for numbered in enumerate(root["Devices"].entries()))
    return Topology((Platform(_PLATFORM, devices),) if devices else ())
