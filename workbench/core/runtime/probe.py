"""A process that asks one driver for its devices, and prints what it learns as lines of JSON.

It calls the driver as an ICD loader does. That takes a fraction of the time of importing pyopencl,
reaches the vendors' queries that pyopencl does not know, and tells why a library does not load.
"""

import ctypes
import json
import os
import sys
from collections.abc import Callable, Iterator
from ctypes import CFUNCTYPE, POINTER, byref, c_bool, c_char_p, c_int, c_size_t, c_uint, c_ulong, c_void_p
from typing import Any

from .queries import Answer, answers

# Every OpenCL object starts with a pointer to its driver's table of functions (cl_khr_icd).
_GET_PLATFORM_INFO, _GET_DEVICE_IDS, _GET_DEVICE_INFO = 1, 2, 3
_GetInfo = CFUNCTYPE(c_int, c_void_p, c_uint, c_size_t, c_void_p, c_void_p)
_GetDevices = CFUNCTYPE(c_int, c_void_p, c_ulong, c_uint, c_void_p, c_void_p)
_GetPlatforms = CFUNCTYPE(c_int, c_uint, c_void_p, c_void_p)
_ALL_TYPES = 0xFFFFFFFF
_NONE_FOUND = (-1, -1001)  # CL_DEVICE_NOT_FOUND, CL_PLATFORM_NOT_FOUND_KHR
# From dpctl_sycl_enum_types.h: DPCTL_OPENCL | DPCTL_ALL, and DPCTLSyclAspectType from 1.
_SYCL_OPENCL_DEVICES = 1 << 18 | 0x3F
_ASPECTS = (
    *("cpu", "gpu", "accelerator", "custom", "fp16", "fp64", "atomic64", "image"),
    *("online_compiler", "online_linker", "queue_profiling"),
    *(f"usm_{kind}_allocations" for kind in ("device", "host", "shared", "system")),
    *("usm_atomic_host_allocations", "usm_atomic_shared_allocations", "host_debuggable", "emulated"),
)


def _function(handle: int, slot: int) -> int:
    address: int = ctypes.cast(handle, POINTER(POINTER(c_void_p)))[0][slot]
    return address


def _handles(call: Callable[..., int], *arguments: int) -> list[int]:
    count = c_uint()
    status = call(*arguments, 0, None, byref(count))
    if status in _NONE_FOUND or (status == 0 and not count.value):
        return []
    handles = (c_void_p * count.value)()
    if status := status or call(*arguments, count, handles, None):
        raise OSError(f"it answered with OpenCL error {status}")
    return list(dict.fromkeys(handles))


def _properties(handle: int, slot: int) -> dict[str, Answer]:
    get_info = _GetInfo(_function(handle, slot))

    def ask(code: int) -> bytes | None:
        size = c_size_t()
        if get_info(handle, code, 0, None, byref(size)):
            return None
        value = ctypes.create_string_buffer(size.value)
        return None if size.value and get_info(handle, code, size, value, None) else value.raw

    return answers(ask, platform=slot == _GET_PLATFORM_INFO)


def _entry_point(library: str) -> int:
    lookup = getattr(ctypes.CDLL(library), "clGetExtensionFunctionAddress", None)
    if lookup:
        lookup.argtypes, lookup.restype = [c_char_p], c_void_p
        if address := lookup(b"clIcdGetPlatformIDsKHR"):
            return int(address)
    raise OSError("it is not an OpenCL driver (it has no clIcdGetPlatformIDsKHR)")


def _file_of(address: int) -> str:
    info = (c_char_p * 4)()  # Dl_info, whose first member is the file's name
    ctypes.CDLL(None).dladdr(c_void_p(address), info)
    return os.path.realpath(os.fsdecode(info[0] or b""))


def _sycl_devices(interface: str) -> list[dict[str, Answer]]:
    # dpctl's C library answers in a quarter of the time that importing dpctl, and with it NumPy, takes.
    library = ctypes.CDLL(interface)

    def call(name: str, result: type, *arguments: object) -> Any:
        function = getattr(library, f"DPCTL{name}")
        function.restype = result
        return function(*arguments)

    found: list[dict[str, Answer]] = []
    vector = c_void_p(call("DeviceMgr_GetDevices", c_void_p, _SYCL_OPENCL_DEVICES))
    for index in range(call("DeviceVector_Size", c_size_t, vector)):
        device = c_void_p(call("DeviceVector_GetAt", c_void_p, vector, c_size_t(index)))
        aspects = [name for i, name in enumerate(_ASPECTS, 1) if call("Device_HasAspect", c_bool, device, i)]
        name = (call("Device_GetName", c_char_p, device) or b"").decode(errors="replace")
        found.append({"name": name, "SYCL_BACKEND": "opencl", "SYCL_ASPECTS": aspects})
    return found


def _reports(library: str, sycl: str) -> Iterator[dict[str, object]]:
    entry = _entry_point(library)
    platforms = []
    for platform in _handles(_GetPlatforms(entry)):
        devices = _handles(_GetDevices(_function(platform, _GET_DEVICE_IDS)), platform, _ALL_TYPES)
        described = [_properties(device, _GET_DEVICE_INFO) for device in devices]
        platforms.append({"properties": _properties(platform, _GET_PLATFORM_INFO), "devices": described})
    yield {"file": _file_of(entry), "platforms": platforms}
    # SYCL comes second, so that its failure costs no OpenCL device.
    if sycl:
        yield {"sycl": _sycl_devices(sycl)}


def main(library: str, sycl: str = "") -> None:
    """Describe the driver `library`; `sycl` is dpctl's C library, if SYCL should be asked too."""
    # Whatever the driver prints goes to stderr.
    with os.fdopen(os.dup(1), "w") as out:
        os.dup2(2, 1)
        try:
            for report in _reports(library, sycl):
                print(json.dumps(report), file=out, flush=True)
        except (OSError, AttributeError) as error:
            print(json.dumps({"error": str(error)}), file=out)
    os._exit(0)  # Unloading a driver is slow, and may hang.


if __name__ == "__main__":
    main(*sys.argv[1:])
