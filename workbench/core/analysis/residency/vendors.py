"""The compute units of NVIDIA, AMD and Intel GPUs and of CPUs, from a device's description alone."""

import re

from ...devices.model import VENDOR_IDS, Device
from ...errors import DeviceError
from .unit import Unit, Usage

KIB = 1024

# By compute capability: the warps, work-groups and KiB of shared memory of a multiprocessor.
_NVIDIA = {
    (3, 0): (64, 16, 48),
    (3, 5): (64, 16, 48),
    (3, 7): (64, 16, 112),
    (5, 0): (64, 32, 64),
    (5, 2): (64, 32, 96),
    (6, 0): (64, 32, 64),
    (6, 1): (64, 32, 96),
    (7, 0): (64, 32, 96),
    (7, 5): (32, 16, 64),
    (8, 0): (64, 32, 164),
    (8, 6): (48, 16, 100),
    (8, 7): (48, 16, 164),
    (8, 9): (48, 24, 100),
    (9, 0): (64, 32, 228),
    (10, 0): (64, 32, 228),
    (10, 3): (64, 32, 228),
    (11, 0): (48, 24, 228),
    (12, 0): (48, 24, 100),
    (12, 1): (48, 24, 100),
}

# By target, first match: wavefronts and vector registers of a SIMD, the registers' step, and the KiB and
# step of local memory. From RDNA on, the unit is a work-group processor running wavefronts of 32.
_AMD = {
    r"gfx950": (8, 512, 8, 160, 1280),
    r"gfx9(0a|4.)": (8, 512, 8, 64, 512),
    r"gfx[789]..": (10, 256, 4, 64, 512),
    r"gfx101.": (20, 1024, 8, 128, 512),
    r"gfx(110[01]|1151|120.)": (16, 1536, 24, 128, 512),
    r"gfx(103|11.).": (16, 1024, 16, 128, 512),
}
_INTEL_REGISTERS = 128
_INTEL_USUAL_WIDTH = 16


def compute_capability(device: Device) -> tuple[int, int] | None:
    """Of a device under NVIDIA's own driver."""
    number = device.properties.number
    major = number("CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV")
    return (major, number("CL_DEVICE_COMPUTE_CAPABILITY_MINOR_NV")) if major else None


def _nvidia(device: Device, capability: tuple[int, int]) -> Unit:
    known = max((each for each in _NVIDIA if each <= capability), default=min(_NVIDIA))
    warps, groups, shared = _NVIDIA[known]
    banks = 2 if known == (6, 0) else 4
    name, known_name = (".".join(map(str, each)) for each in (capability, known))
    return Unit(
        f"NVIDIA's rules for compute capability {known_name}",
        device.compute_units,
        width=32,
        thread="warp",
        slots=warps,
        most_groups=groups,
        banks=banks,
        bank_registers=(4096 if known == (3, 7) else 2048) // banks,
        register_step=8,
        most_registers=63 if known == (3, 0) else 255,
        local_memory=shared * KIB,
        local_step=128 if known >= (8, 0) else 256,
        local_reserved=KIB if known >= (8, 0) else 0,
        notes=(f"The limits of compute capability {name} are unknown.",) * (known != capability),
    )


def _amd(device: Device) -> Unit | None:
    named = re.search(r"gfx[0-9a-f]{3,4}\b", device.name)
    major, minor = (device.properties.number(f"CL_DEVICE_GFXIP_{part}_AMD") for part in ("MAJOR", "MINOR"))
    target = named[0] if named else f"gfx{major}{minor}x"
    for pattern, (waves, registers, step, local, local_step) in _AMD.items():
        if re.fullmatch(pattern, target):
            rdna = len(target) == len("gfx1010")
            return Unit(
                f"AMD's published model for {target}",
                device.compute_units,
                width=32 if rdna else 64,
                noun="work-group processor" if rdna else "compute unit",
                thread="wavefront",
                slots=4 * waves,
                most_groups=32 if rdna else 16,
                lone_threads_free=True,
                banks=4,
                bank_registers=registers,
                register_step=step,
                most_registers=256 if rdna else registers,
                local_memory=local * KIB,
                local_step=local_step,
                notes=() if rdna else ("Scalar registers are unknown, and are assumed not to limit it.",),
            )
    return None


def _intel(device: Device, usage: Usage) -> Unit | None:
    engines = device.properties.number("CL_DEVICE_NUM_EUS_PER_SUB_SLICE_INTEL")
    threads = device.properties.number("CL_DEVICE_NUM_THREADS_PER_EU_INTEL")
    if not (engines and threads):
        return None
    slots, width = engines * threads, usage.width or _INTEL_USUAL_WIDTH
    # Up to Xe-LP, with seven threads to an engine, a core has fewer barriers than threads.
    is_older = threads < 8
    sizes = (1, 2, 4, 8, 16, 32, 64) if is_older or engines > 8 else (1, 2, 4, 8, 16, 24, 32, 48, 64, 96, 128)
    return Unit(
        "Intel's published model",
        max(device.compute_units // engines, 1),
        width,
        noun="Xe-core",
        thread="thread",
        slots=slots,
        # A kernel with local memory is taken to have a barrier too.
        most_groups=4 * engines if is_older and usage.local_memory else slots,
        banks=engines,
        bank_registers=threads * _INTEL_REGISTERS,
        register_step=_INTEL_REGISTERS,
        most_registers=_INTEL_REGISTERS * (1 if is_older else 2),
        local_memory=(64 if is_older else 128) * KIB,
        local_sizes=tuple(size * KIB for size in sizes),
        notes=(f"The sub-group size is unknown, and is assumed to be {width}.",) * (usage.width is None),
    )


def _cpu(device: Device, usage: Usage) -> Unit:
    native = device.properties.number("CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT") or 1
    notes = {
        None: (f"The SIMD width is unknown, and is assumed to be the device's {native} floats.",),
        1: ("The compiler did not vectorize across work-items, so SIMD lanes are not counted.",),
    }
    return Unit(
        "one work-group at a time on each compute unit",
        device.compute_units,
        usage.width or native,
        notes=notes.get(usage.width, ()),
    )


def unit_of(device: Device, usage: Usage) -> Unit:
    unit = None
    if device.simulator:
        pass
    elif device.kind == "cpu":
        unit = _cpu(device, usage)
    elif capability := compute_capability(device):
        unit = _nvidia(device, capability)
    elif device.vendor_id == VENDOR_IDS["amd"]:
        unit = _amd(device)
    elif device.vendor_id == VENDOR_IDS["intel"]:
        unit = _intel(device, usage)
    if unit is None:
        raise DeviceError(
            f"There is no occupancy model for {device.name} ({device.id}): its driver does not describe its "
            "compute units.\nModels cover CPUs, and NVIDIA, AMD and Intel GPUs under their vendors' drivers."
        )
    return unit
