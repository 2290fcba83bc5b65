"""Global and local sizes, checked against a kernel and its device."""

import math
import operator
from collections.abc import Iterable
from typing import SupportsIndex

from ..devices.model import Device
from ..errors import LaunchError
from ..runtime.messages import KernelInfo, Range
from ..runtime.sycl.info import SyclInfo
from ..units import format_bytes, format_range, plural

Sizes = SupportsIndex | Iterable[SupportsIndex]

SUGGESTIONS = 3
# What a SYCL kernel gets by default: enough to fill a GPU's compute unit, and within any device's limit.
USUAL_GROUP = 256
_LARGEST_RANGE = 2**63


def as_range(sizes: Sizes, name: str) -> Range:
    if type(sizes) is int:
        return (sizes,)
    try:
        if isinstance(sizes, Iterable) and getattr(sizes, "ndim", None) != 0:
            return tuple(map(operator.index, sizes))
        return (operator.index(sizes),)  # type: ignore[arg-type]
    except TypeError:
        raise LaunchError(
            f"{name} must be an integer or a tuple of 1 to 3 integers, but is {sizes!r:.60}. "
            "To divide integers, use //."
        ) from None


def item_limits(device: Device, lang: str, dimensions: int) -> Range:
    """The largest local size in each dimension. SYCL's last dimension is OpenCL's first."""
    limits = device.properties.numbers("CL_DEVICE_MAX_WORK_ITEM_SIZES")[:dimensions]
    return limits[::-1] if lang == "sycl" else limits


def local_sizes(global_size: Range, limit: int, each: Range) -> list[Range]:
    """Every local size that divides the range, with at most `limit` work-items and `each` per dimension."""
    found: list[Range] = [()]
    for length, most in zip(global_size, each, strict=True):
        divisors = [n for n in range(1, min(length, most, limit) + 1) if length % n == 0]
        found = [(*start, n) for start in found for n in divisors if math.prod(start) * n <= limit]
    return found


def _text(size: Range) -> str:
    return str(size[0] if len(size) == 1 else size)


def _nearest(global_size: Range, local_size: Range, limit: int, each: Range) -> str:
    def distance(size: Range) -> float:
        return sum(math.log(a / b) ** 2 for a, b in zip(size, local_size, strict=True))

    nearest = sorted(local_sizes(global_size, limit, each), key=distance)[:SUGGESTIONS]
    return f"The nearest local sizes that work: {', '.join(map(_text, nearest))}."


def too_large(
    name: str, global_size: Range, local_size: Range, limit: int, each: Range, whose: str
) -> LaunchError:
    per_dimension = f", and {format_range(each)} by dimension" if len(each) > 1 and min(each) < limit else ""
    return LaunchError(
        f"{name}: local size {_text(local_size)} is too large: {whose} allows {limit} work-items in a "
        f"work-group{per_dimension}.\n{_nearest(global_size, local_size, limit, each)}"
    )


def _sycl_local_size(
    info: SyclInfo, device: Device, global_size: Range, local_size: Range | None
) -> Range | None:
    """A SYCL kernel declares its dimensions, and one that sees its work-group needs whole ones."""
    name = info.name
    if not info.dimensions:
        if math.prod(global_size) > 1:
            what = "a host function, which launches its own kernels" if info.host else "a single task"
            raise LaunchError(f"{name} is {what}, so it takes no range, but got {_text(global_size)}.")
        return local_size
    if len(global_size) != info.dimensions:
        raise LaunchError(
            f"{name} is a kernel of {plural(info.dimensions, 'dimension')}, but the global size "
            f"{_text(global_size)} has {len(global_size)}."
        )
    if local_size or info.required_local_size or not info.grouped or min(global_size) < 1:
        return local_size
    each = item_limits(device, "sycl", info.dimensions)
    sizes = local_sizes(global_size, min(USUAL_GROUP, info.max_local_size), each)
    # The last dimension is the fast one.
    return max(sizes, key=lambda size: (math.prod(size), size[::-1]))


def checked_local_size(
    info: KernelInfo,
    device: Device,
    lang: str,
    global_size: Range,
    local_size: Range | None,
    offset: Range | None,
) -> Range | None:
    """The local size to launch with; None leaves it to the driver."""
    name, dimensions = info.name, len(global_size)
    if not 1 <= dimensions <= 3:
        raise LaunchError(
            f"{name}: a range has 1 to 3 dimensions, but the global size {global_size} has {dimensions}."
        )
    for what, sizes, least in (
        ("global size", global_size, 0),
        ("local size", local_size, 1),
        ("offset", offset, 0),
    ):
        if sizes is not None and len(sizes) != dimensions:
            raise LaunchError(
                f"{name}: the {what} {sizes} and the global size {global_size} must have as many dimensions."
            )
        if sizes is not None and (min(sizes) < least or max(*sizes, math.prod(sizes)) >= _LARGEST_RANGE):
            raise LaunchError(
                f"{name}: the {what} is {_text(sizes)}, but must be at least {least} and below 2**63."
            )
    if isinstance(info, SyclInfo):
        local_size = _sycl_local_size(info, device, global_size, local_size)
    if required := info.required_local_size:
        if (*(local_size or required[:dimensions]), 1, 1)[:3] != required:
            raise LaunchError(
                f"{name} requires the local size {required} (reqd_work_group_size), but got "
                f"{local_size or f'a range of {dimensions} dimension(s)'}. Use that size, or remove the attribute."
            )
        local_size = required[:dimensions]
    if local_size is None or 0 in global_size:
        return local_size
    # Not the kernel's own limit, which NVIDIA understates: the driver applies that one at the launch.
    limit, each = (
        device.properties.number("CL_DEVICE_MAX_WORK_GROUP_SIZE"),
        item_limits(device, lang, dimensions),
    )
    if math.prod(local_size) > limit or any(map(operator.gt, local_size, each)):
        raise too_large(name, global_size, local_size, limit, each, device.name)
    if any(map(operator.mod, global_size, local_size)):
        padded = tuple(
            -(-length // step) * step for length, step in zip(global_size, local_size, strict=True)
        )
        nearest = "" if required else f"{_nearest(global_size, local_size, limit, each)} "
        raise LaunchError(
            f"{name}: local size {_text(local_size)} does not divide global size {_text(global_size)}.\n{nearest}"
            f"{'Round' if required else 'Or round'} the global size up to {_text(padded)} and test the bounds in "
            f"the kernel. The device's limit is {limit} work-items in a work-group."
        )
    return local_size


def check_local_memory(info: KernelInfo, device: Device, sizes: dict[str, int]) -> None:
    """`sizes` has the bytes given to each `__local` parameter."""
    limit, total = device.memory("local"), info.local_memory + sum(sizes.values())
    if total <= limit:
        return
    fix = "Use smaller __local arrays."
    if sizes:
        largest = max((p for p in info.parameters if p.name in sizes), key=lambda p: sizes[p.name])
        count = (limit - total + sizes[largest.name]) // (largest.dtype.itemsize if largest.dtype else 1)
        fix = f"The most that fits is {largest.name}=wb.local({count})." if count > 0 else fix
    raise LaunchError(
        f"{info.name} needs {format_bytes(total)} ({total} bytes) of local memory for each work-group, but "
        f"{device.name} has {format_bytes(limit)} ({limit} bytes).\n{fix}"
    )
