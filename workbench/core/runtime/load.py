"""How busy the hardware is, whoever keeps it so: CPUs by psutil, NVIDIA's GPUs by NVML.

NVML only reads counters: it makes no context and runs no kernel, so it may live in the user's process.
"""

import ctypes
import functools
import os
from collections.abc import Iterable
from dataclasses import dataclass

import psutil

from ..devices.model import VENDOR_IDS, Device

_NVML = "libnvidia-ml.so.1"


@dataclass(frozen=True)
class Load:
    """Shares from 0 to 1, and bytes. None, or no `cores`, where nothing tells."""

    busy: float | None = None
    cores: tuple[float, ...] = ()
    memory_used: int | None = None
    memory_total: int | None = None


@functools.cache
def _nvml(folder: str) -> ctypes.CDLL | None:
    beside = os.path.join(folder, _NVML)
    try:
        library = ctypes.CDLL(beside if folder and os.path.exists(beside) else _NVML)
    except OSError:
        return None
    return None if library.nvmlInit_v2() else library


def _gpu_load(device: Device) -> Load:
    nvml = _nvml(os.path.dirname(device.driver))
    handle = ctypes.c_void_p()
    uuid = f"GPU-{device.properties.text('CL_DEVICE_UUID_KHR')}".encode()
    if nvml is None or nvml.nvmlDeviceGetHandleByUUID(uuid, ctypes.byref(handle)):
        return Load()
    rates = (ctypes.c_uint * 2)()  # nvmlUtilization_t: kernels, memory, in per cent
    memory = (ctypes.c_ulonglong * 3)()  # nvmlMemory_t: total, free, used
    busy = None if nvml.nvmlDeviceGetUtilizationRates(handle, rates) else rates[0] / 100
    if nvml.nvmlDeviceGetMemoryInfo(handle, memory):
        return Load(busy)
    return Load(busy, (), memory[2], memory[0])


def _cpu_load() -> Load:
    shares = psutil.cpu_percent(percpu=True)
    # Drivers count the cores that this process may use.
    allowed = [shares[core] / 100 for core in sorted(os.sched_getaffinity(0)) if core < len(shares)]
    memory = psutil.virtual_memory()
    busy = sum(allowed) / len(allowed) if allowed else None
    return Load(busy, tuple(allowed), memory.total - memory.available, memory.total)


def sample(devices: Iterable[Device]) -> dict[Device, Load]:
    """The load of those local devices that tell it. A CPU's is the mean since this thread last asked."""
    cpu = functools.cache(_cpu_load)
    loads = {}
    host = os.uname().nodename
    for device in (device for device in devices if device.host == host):
        if device.kind == "cpu" and not device.parts:
            loads[device] = cpu()
        elif device.kind == "gpu" and device.vendor_id == VENDOR_IDS["nvidia"]:
            loads[device] = _gpu_load(device)
    return loads
