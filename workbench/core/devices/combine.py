"""Two topologies at once: their union, and whether one covers the other."""

import bisect
import reprlib
from collections import Counter
from dataclasses import replace

from ..errors import DeviceError
from .model import KINDS, Device, Platform, Topology


def _require_topology(value: object) -> None:
    if not isinstance(value, Topology):
        raise DeviceError(
            f"{reprlib.repr(value)} is not a Topology.\nRead JSON with Topology.from_json first."
        )


def _address(device: Device) -> tuple[object, ...]:
    return device.host, device.driver, device.platform, device.index, device.parts, device.name


def merge(first: Topology, second: Topology) -> Topology:
    _require_topology(second)
    # Without a host, as in HiCR's format, nothing says that two like devices are one.
    present = {_address(device) for device in first.devices if device.host}
    taken = {device.id for device in first.devices}
    reserved = {device.id for device in second.devices}
    copies: Counter[str] = Counter()

    def renamed(device: Device) -> Device:
        new = device.id
        if new in taken:
            new = stem = f"{device.id}@{device.host}" if device.host else device.id
            while new in taken or new in reserved:
                copies[stem] += 1
                new = f"{stem}#{copies[stem] + 1}"
        taken.add(new)
        return replace(device, id=new)

    platforms: list[Platform] = list(first.platforms)
    for platform in second.platforms:
        devices = tuple(renamed(device) for device in platform.devices if _address(device) not in present)
        if devices or (not platform.devices and platform not in first.platforms):
            platforms.append(replace(platform, devices=devices))
    return Topology(tuple(platforms), tuple(dict.fromkeys(first.problems + second.problems)))


def _sizes(topology: Topology, kind: str) -> list[tuple[int, int]]:
    return sorted((d.compute_units, d.memory()) for d in topology.devices if d.kind == kind)


def satisfies(offer: Topology, request: Topology) -> bool:
    _require_topology(request)
    # Requests go from the most compute units down, so a device with enough for one has enough for
    # all later ones. Of those devices, the one with the least memory that will do is never missed.
    for kind in KINDS:
        offered = _sizes(offer, kind)
        memories: list[int] = []
        for units, memory in reversed(_sizes(request, kind)):
            while offered and offered[-1][0] >= units:
                bisect.insort(memories, offered.pop()[1])
            position = bisect.bisect_left(memories, memory)
            if position == len(memories):
                return False
            del memories[position]
    return True
