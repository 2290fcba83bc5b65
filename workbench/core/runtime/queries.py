"""The queries that describe a platform or a device, and how to read their answers."""

import os
import struct
from collections.abc import Callable

Answer = str | int | bool | list[int] | list[str]
Ask = Callable[[int], bytes | None]


def _text(raw: bytes) -> str:
    return raw.partition(b"\0")[0].decode(errors="replace")


def _int(raw: bytes) -> int:
    return int.from_bytes(raw, "little")


def _array(code: str) -> Callable[[bytes], list[int]]:
    return lambda raw: [value for (value,) in struct.iter_unpack(code, raw)]


def _flags(pattern: str, names: str) -> Callable[[bytes], list[str]]:
    """A bit field, whose bits have these names from the lowest up."""
    known = dict(enumerate(pattern.format(name) for name in names.split()))
    return lambda raw: [known.get(bit, hex(1 << bit)) for bit in range(8 * len(raw)) if _int(raw) >> bit & 1]


def _choice(*names: str) -> Callable[[bytes], str]:
    return lambda raw: dict(enumerate(names)).get(_int(raw), hex(_int(raw)))


def _choices(code: str, pattern: str, names: dict[int, str]) -> Callable[[bytes], list[str]]:
    return lambda raw: [pattern.format(names[v]) if v in names else hex(v) for v in _array(code)(raw) if v]


def _uuid(raw: bytes) -> str:
    return "-".join(part.hex() for part in struct.unpack("4s2s2s2s6s", raw))


_PARTITIONS = {0x1086: "EQUALLY", 0x1087: "BY_COUNTS", 0x1088: "BY_AFFINITY_DOMAIN", 0x4050: "EQUALLY_EXT"}
_PARTITIONS |= {0x4051: "BY_COUNTS_EXT", 0x4052: "BY_NAMES_INTEL", 0x4053: "BY_AFFINITY_DOMAIN_EXT"}
_HANDLES = {0x2055: "SEMAPHORE_HANDLE_OPAQUE_FD", 0x2058: "SEMAPHORE_HANDLE_SYNC_FD"}
_HANDLES |= {0x2060: "EXTERNAL_MEMORY_HANDLE_OPAQUE_FD", 0x2067: "EXTERNAL_MEMORY_HANDLE_DMA_BUF"}

_READERS: dict[str, Callable[[bytes], Answer]] = {
    "text": _text,
    "int": _int,
    "bool": any,
    "sizes": _array("N"),
    "uints": _array("I"),
    "uuid": _uuid,
    "luid": lambda raw: f"{raw[:2].hex()}-{raw[2:].hex()}",
    "pci": lambda raw: "PCI-E, {:04x}:{:02x}:{:02x}.{}".format(*struct.unpack("4I", raw)),
    "topology": lambda raw: "PCI-E, 0000:{:02x}:{:02x}.{}".format(*struct.unpack("21x3B", raw)),
    "versions": lambda raw: [f"{_text(name)}:{v:#x}" for v, name in struct.iter_unpack("I64s", raw)],
    "families": lambda raw: [f"{_text(name)}:{n}" for n, name in struct.iter_unpack("16xI64s4x", raw)],
    "cache": _choice("CL_NONE", "CL_READ_ONLY_CACHE", "CL_READ_WRITE_CACHE"),
    "local": _choice("CL_NONE", "CL_LOCAL", "CL_GLOBAL"),
    "partitions": _choices("N", "CL_DEVICE_PARTITION_{}", _PARTITIONS),
    "handles": _choices("I", "CL_{}_KHR", _HANDLES),
    "semaphores": _choices("I", "CL_SEMAPHORE_TYPE_{}_KHR", {1: "BINARY"}),
    "type": _flags("CL_DEVICE_TYPE_{}", "DEFAULT CPU GPU ACCELERATOR CUSTOM"),
    "fp": _flags(
        "CL_FP_{}",
        "DENORM INF_NAN ROUND_TO_NEAREST ROUND_TO_ZERO ROUND_TO_INF FMA SOFT_FLOAT "
        "CORRECTLY_ROUNDED_DIVIDE_SQRT",
    ),
    "domains": _flags(
        "CL_DEVICE_AFFINITY_DOMAIN_{}", "NUMA L4_CACHE L3_CACHE L2_CACHE L1_CACHE NEXT_PARTITIONABLE"
    ),
    "svm": _flags("CL_DEVICE_SVM_{}", "COARSE_GRAIN_BUFFER FINE_GRAIN_BUFFER FINE_GRAIN_SYSTEM ATOMICS"),
    "usm": _flags(
        "CL_UNIFIED_SHARED_MEMORY_{}_INTEL", "ACCESS ATOMIC_ACCESS CONCURRENT_ACCESS CONCURRENT_ATOMIC_ACCESS"
    ),
    "atomics": _flags(
        "CL_DEVICE_ATOMIC_{}",
        "ORDER_RELAXED ORDER_ACQ_REL ORDER_SEQ_CST SCOPE_WORK_ITEM SCOPE_WORK_GROUP SCOPE_DEVICE "
        "SCOPE_ALL_DEVICES",
    ),
    "queue": _flags("CL_QUEUE_{}", "OUT_OF_ORDER_EXEC_MODE_ENABLE PROFILING_ENABLE"),
    "enqueue": _flags("CL_DEVICE_QUEUE_{}", "SUPPORTED REPLACEABLE_DEFAULT"),
    "execution": _flags("CL_EXEC_{}", "KERNEL NATIVE_KERNEL"),
    "commands": _flags(
        "CL_COMMAND_BUFFER_CAPABILITY_{}_KHR",
        "KERNEL_PRINTF DEVICE_SIDE_ENQUEUE SIMULTANEOUS_USE OUT_OF_ORDER MULTIPLE_QUEUE",
    ),
    "mutable": _flags(
        "CL_MUTABLE_DISPATCH_{}_KHR", "GLOBAL_OFFSET GLOBAL_SIZE LOCAL_SIZE ARGUMENTS EXEC_INFO"
    ),
    "dot": _flags("CL_DEVICE_INTEGER_DOT_PRODUCT_INPUT_{}_KHR", "4x8BIT_PACKED 4x8BIT"),
    "clock": _flags("CL_DEVICE_KERNEL_CLOCK_SCOPE_{}_KHR", "DEVICE WORK_GROUP SUB_GROUP"),
    "features": _flags("CL_DEVICE_FEATURE_FLAG_{}_INTEL", "DP4A DPAS"),
}

with open(os.path.join(os.path.dirname(__file__), "queries.txt"), encoding="ascii") as _table:
    _QUERIES = [line.split() for line in _table if not line.startswith("#")]

_PLATFORM_EXTENSIONS, _DEVICE_EXTENSIONS = 0x0904, 0x1030


def answers(ask: Ask, *, platform: bool) -> dict[str, Answer]:
    """Every property that a platform or a device reports. `ask` returns None for a query it refuses."""
    # Vendors reuse codes, so an extension's queries go only to a driver that lists the extension.
    extensions = set(_text(ask(_PLATFORM_EXTENSIONS if platform else _DEVICE_EXTENSIONS) or b"").split())
    found: dict[str, Answer] = {}
    for name, code, reader, *needs in _QUERIES:
        if name.startswith("CL_PLATFORM") != platform or not extensions.issuperset(needs):
            continue
        if (raw := ask(int(code, 16))) is not None:
            try:
                found[name] = _READERS[reader](raw)
            except struct.error:
                found[name] = raw.hex()
    if found.get("CL_DEVICE_LUID_VALID_KHR") is False:
        # NVIDIA answers with stray bytes then, which differ from run to run.
        found["CL_DEVICE_LUID_KHR"] = "0000-000000000000"
    return found
