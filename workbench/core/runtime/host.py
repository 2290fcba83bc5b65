"""What this process may use of its machine, given the limits of a container or a batch job."""

import functools
import math
import os
import re
from collections.abc import Iterator
from pathlib import Path

from ..errors import LaunchError
from ..units import format_bytes

CGROUP = Path("/sys/fs/cgroup")
MEMBERSHIP = Path("/proc/self/cgroup")
# Asking takes a fraction of a millisecond, which only larger allocations can afford.
SMALLEST_CHECKED = 32 << 20
# Left for the worker's compiler and for Python itself.
HEADROOM = 64 << 20

# A control group's limit and use of memory, in version 2 and version 1.
_MEMORY_FILES = (("memory.max", "memory.current"), ("memory.limit_in_bytes", "memory.usage_in_bytes"))


def _text(file: Path) -> str:
    return file.read_text() if file.exists() else ""


def _numbers(folder: Path, *names: str) -> list[int]:
    """The numbers in those control files that exist. `max` and -1, which mean no limit, are left out."""
    return [int(word) for name in names for word in _text(folder / name).split() if word.isdigit()]


def _groups(controller: str) -> Iterator[Path]:
    """The folders of this process's control group and its ancestors, any of which may set a limit."""
    for line in _text(MEMBERSHIP).splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            root = CGROUP / controller if controllers else CGROUP
            yield from (root / part.relative_to("/") for part in (Path(path), *Path(path).parents))


def _memory_limits() -> Iterator[tuple[int, int]]:
    """Each limit, and how much of it is in use other than by file caches, which can be dropped."""
    for folder in _groups("memory"):
        for names in _MEMORY_FILES:
            match _numbers(folder, *names):
                case [limit, used]:
                    stat = _text(folder / "memory.stat")
                    prefix = "total_" if "total_active_file" in stat else ""
                    yield (
                        limit,
                        used - sum(map(int, re.findall(rf"^{prefix}(?:in)?active_file (\d+)", stat, re.M))),
                    )


@functools.cache
def memory_limit() -> int:
    """Bytes of memory."""
    physical = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return min([physical, *(limit for limit, _ in _memory_limits())])


def memory_available() -> int:
    """Bytes that can be taken now without the system killing a process for them."""
    kibibytes = re.findall(r"^(?:MemAvailable|SwapFree): +(\d+)", _text(Path("/proc/meminfo")), re.M)
    return (
        min([1024 * sum(map(int, kibibytes)), *(limit - used for limit, used in _memory_limits())]) - HEADROOM
    )


def has_room_for(size: int) -> bool:
    return size < SMALLEST_CHECKED or size <= memory_available()


def require_room_for(size: int, purpose: str) -> None:
    """Linux grants any memory asked for, and kills a process once there is none: perhaps the notebook's."""
    if not has_room_for(size):
        raise LaunchError(
            f"{purpose} needs {format_bytes(size)} of memory, but only {format_bytes(max(memory_available(), 0))} "
            f"of {format_bytes(memory_limit())} is free.\nDelete arrays or close notebooks. An array from "
            "wb.shared_zeros is launched without a copy."
        )


@functools.cache
def usable_cores() -> int:
    """Cores that can be kept busy at once."""
    quotas = (
        _numbers(folder, "cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us") for folder in _groups("cpu")
    )
    return min([len(os.sched_getaffinity(0)), *(math.ceil(q[0] / q[1]) for q in quotas if len(q) == 2)])


def cache_folder(name: str) -> Path:
    """Where one kind of thing is kept that can be made again."""
    import platformdirs  # Only those who cache need it, and every worker imports this module.

    return Path(os.environ.get("WORKBENCH_CACHE") or platformdirs.user_cache_dir("kernel-workbench"), name)
