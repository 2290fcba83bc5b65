"""What this process may use of its machine, given a container's limits."""

import functools
import math
import os
from pathlib import Path

CGROUP = Path("/sys/fs/cgroup")


def _numbers(*names: str) -> list[int]:
    """The positive numbers in those control files that exist. `max` and -1 mean no limit."""
    files = [CGROUP / name for name in names]
    return [
        int(word) for file in files if file.exists() for word in file.read_text().split() if word.isdigit()
    ]


@functools.cache
def memory_limit() -> int:
    """Bytes of memory."""
    physical = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return min([physical, *_numbers("memory.max", "memory/memory.limit_in_bytes")])


@functools.cache
def usable_cores() -> int:
    """Cores that can be kept busy at once."""
    cores = len(os.sched_getaffinity(0))
    match _numbers("cpu.max", "cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"):
        case [quota, period]:
            return min(cores, math.ceil(quota / period))
    return cores
