"""From a `Device` to the driver's own object. Only workers import this."""

import functools
from typing import Any

import pyopencl as cl

from ..devices.model import Device
from ..errors import DeviceError


@functools.cache
def _partition(parent: cl.Device, counts: tuple[int, ...]) -> list[cl.Device]:
    # Cached for good: a driver may not outlive the release of a sub-device that a context still uses.
    by = cl.device_partition_property
    request: list[Any] = [by.BY_COUNTS, *counts, by.BY_COUNTS_LIST_END]
    return list(parent.create_sub_devices(request))


def open_device(device: Device) -> cl.Device:
    """The pyopencl device, in a process that was started with `drivers.environment(device)`."""
    try:
        platform = next(p for p in cl.get_platforms() if p.name.strip() == device.platform)
        found = platform.get_devices()[device.index]
    except (cl.Error, StopIteration, IndexError) as error:
        raise DeviceError(
            f"{device.name} ({device.id}) is gone: {device.driver} no longer lists it.\n"
            "Run `workbench doctor`, or choose another device."
        ) from error
    # Intel's driver counts only the cores that a sub-device's worker is kept to.
    for part in device.parts if found.max_compute_units > device.compute_units else ():
        try:
            found = _partition(found, part.counts)[part.index]
        except cl.Error as error:
            raise DeviceError(
                f"{device.platform} refused the partition {list(part.counts)} for {device.id}: {error}.\n"
                "Try other counts, or use the whole device."
            ) from error
    return found
