"""Pushing a kernel's data out of the device's caches."""

import functools
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pyopencl as cl
from pyopencl import _cl

from .context import Context
from .memory import device_buffer

# Caches do not always drop the oldest line, so it takes more than their size.
CACHE_MULTIPLE = 3
# GPU drivers understate the last level: NVIDIA's reports 4 MiB for an H100's 50.
LEAST_BYTES = {"gpu": 256 << 20, "cpu": 64 << 20}
_ITEM_BYTES, _MIB = 16, 1 << 20


@functools.lru_cache(maxsize=1)
def _kernel(context: Context) -> cl.Kernel:
    program = _cl._Program(context.cl_context, Path(__file__).with_suffix(".cl").read_text())
    program._build(b"", None)
    return cl.Kernel(program, "flush")


def cache_flusher(context: Context) -> Callable[[], None]:
    """A function that queues a read, by every compute unit, of more data than the caches hold."""
    device, kernel = context.device, _kernel(context)
    wanted = max(CACHE_MULTIPLE * device.memory("cache"), LEAST_BYTES.get(device.kind, _MIB))
    size = min(wanted, device.memory("allocation") // 2) // _MIB * _MIB
    buffer = device_buffer(context, size)
    # Pages that were never written all map to one page of zeros.
    _cl._enqueue_fill_buffer(context.queue, buffer, np.zeros(4, np.uint32), 0, size)

    def flush() -> None:
        kernel.set_arg(0, buffer)
        cl.enqueue_nd_range_kernel(context.queue, kernel, (size // _ITEM_BYTES,), None)

    return flush
