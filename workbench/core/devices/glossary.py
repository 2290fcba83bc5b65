"""Properties and memory spaces as people read them, and what the important ones mean."""

from ..units import format_bytes, format_range
from .model import Value

SPACE_MEANINGS = {
    "global": "Holds the arrays; every work-item can reach it.",
    "constant": "The largest read-only buffer that a __constant parameter can take.",
    "local": "Scratch memory that the work-items of one work-group share.",
    "cache": "The cache in front of global memory, as the driver reports it.",
    "allocation": "The largest single array.",
    "svm-coarse": "Shared virtual memory: one address on host and device, handed over by mapping.",
    "svm-fine": "Shared virtual memory that host and device use without mapping.",
    "svm-system": "Kernels can use any host pointer.",
    "usm-host": "Unified shared memory that stays on the host (sycl::malloc_host).",
    "usm-device": "Unified shared memory that only the device can reach (sycl::malloc_device).",
    "usm-shared": "Unified shared memory that moves to where it is used (sycl::malloc_shared).",
    "usm-system": "SYCL kernels can use memory from plain malloc.",
}

MEANINGS = {
    "CL_DEVICE_MAX_COMPUTE_UNITS": "CPU threads or GPU multiprocessors. A work-group runs on one.",
    "CL_DEVICE_MAX_WORK_GROUP_SIZE": "The most work-items in one work-group.",
    "CL_DEVICE_MAX_WORK_ITEM_SIZES": "The limit on the local size in each dimension.",
    "CL_DEVICE_PREFERRED_WORK_GROUP_SIZE_MULTIPLE": "Make the local size a multiple of this.",
    "CL_DEVICE_WARP_SIZE_NV": "Work-items that execute each instruction together.",
    "CL_DEVICE_WAVEFRONT_WIDTH_AMD": "Work-items that execute each instruction together.",
    "CL_DEVICE_SUB_GROUP_SIZES_INTEL": "How many work-items the compiler can pack into one vector.",
    "CL_DEVICE_REGISTERS_PER_BLOCK_NV": "The registers that one work-group can use.",
    "CL_DEVICE_GLOBAL_MEM_SIZE": SPACE_MEANINGS["global"],
    "CL_DEVICE_MAX_MEM_ALLOC_SIZE": SPACE_MEANINGS["allocation"],
    "CL_DEVICE_LOCAL_MEM_SIZE": SPACE_MEANINGS["local"],
    "CL_DEVICE_LOCAL_MEM_TYPE": "CL_LOCAL is fast memory on the chip. With CL_GLOBAL it is ordinary memory.",
    "CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE": SPACE_MEANINGS["constant"],
    "CL_DEVICE_GLOBAL_MEM_CACHE_SIZE": SPACE_MEANINGS["cache"],
    "CL_DEVICE_GLOBAL_MEM_CACHELINE_SIZE": "Memory moves in pieces of this size: keep neighbours together.",
    "CL_DEVICE_HOST_UNIFIED_MEMORY": "Whether the device works in the host's memory, with no bus to cross.",
    "CL_DEVICE_MAX_CLOCK_FREQUENCY": "The highest clock rate; 0 if the driver does not know it.",
    "CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT": "The floats in one vector register.",
    "CL_DEVICE_DOUBLE_FP_CONFIG": "What double precision offers; empty if there is none.",
    "CL_DEVICE_IMAGE_SUPPORT": "Whether kernels can take images and samplers.",
    "CL_DEVICE_PARTITION_MAX_SUB_DEVICES": "The most sub-devices that a partition can make.",
    "CL_DEVICE_PROFILING_TIMER_RESOLUTION": "The step of the clock that times kernels.",
    "CL_DEVICE_PRINTF_BUFFER_SIZE": "The most that one launch can print.",
    "CL_DEVICE_VERSION": "The version of OpenCL that the driver implements.",
    "CL_DEVICE_OPENCL_C_VERSION": "The version of the kernel language. A driver may offer later ones too.",
    "CL_DEVICE_EXTENSIONS": "Optional features, such as cl_khr_fp64 for double precision.",
    "SYCL_ASPECTS": "The optional features that SYCL finds.",
}

_UNITS = {"CL_DEVICE_MAX_CLOCK_FREQUENCY": "MHz", "CL_DEVICE_MEM_BASE_ADDR_ALIGN": "bits"}
_UNITS |= dict.fromkeys(("CL_DEVICE_PROFILING_TIMER_RESOLUTION", "CL_PLATFORM_HOST_TIMER_RESOLUTION"), "ns")
_BYTES = ("MEM_SIZE", "ALLOC_SIZE", "CACHE", "CONSTANT_BUFFER_SIZE", "PRINTF", "PARAMETER_SIZE", "VARIABLE")


def readable(name: str, value: Value) -> str:
    """`48 KiB` for a size, `0x10de` for an id, `yes` for true."""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, str):
        return " ".join(value.split())
    if isinstance(value, tuple):
        sizes = [v for v in value if isinstance(v, int)]
        return format_range(sizes) if name.endswith("WORK_ITEM_SIZES") else ", ".join(map(str, value))
    if name in _UNITS:
        return f"{value} {_UNITS[name]}"
    if "NUMERIC_VERSION" in name:
        return f"{value >> 22}.{value >> 12 & 0x3FF}.{value & 0xFFF}"
    if name.endswith(("VENDOR_ID", "DEVICE_ID_INTEL", "PCIE_ID_AMD")):
        return f"{value:#06x}"
    return format_bytes(value) if 0 <= value < 2**64 and any(part in name for part in _BYTES) else str(value)
