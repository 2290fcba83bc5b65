"""Running an instrumented kernel beside the plain one, inside a worker."""

import math
import statistics
import time
from pathlib import Path
from typing import Any

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray
from pyopencl import _cl

from ...errors import LaunchError
from ..loaded import Loaded
from ..messages import BuildRequest, Range
from . import nvidia
from .context import Context
from .memory import device_buffer
from .variant import build_variant, kernel_of

MOST_GROUPS = 1 << 22
# The two kernels take turns for this long, so that the overhead is a ratio of medians.
COMPARING_SECONDS = 0.15
MOST_TURNS = 10
# A kernel this long has one turn.
LONG_SECONDS = 2.0
# A cycle counter is compared with the host's clock over at least this long.
CALIBRATION_SECONDS = 0.03


def _clock_reading(context: Context, clock: cl.Kernel, cell: cl.Buffer) -> tuple[int, float]:
    """The cycle counter and the host's time at one moment, from the quickest of a few tries."""
    tries, cycles = [], np.zeros(1, np.uint64)
    clock.set_arg(0, cell)
    for _ in range(5):
        before = time.perf_counter()
        cl.enqueue_nd_range_kernel(context.queue, clock, (1,), None).wait()
        after = time.perf_counter()
        cl.enqueue_copy(context.queue, cycles, cell)
        tries.append((after - before, int(cycles[0]), (before + after) / 2))
    return min(tries)[1:]


def _tick_seconds(context: Context, program: _cl._Program, cell: cl.Buffer) -> float:
    if nvidia.drives(context):
        return 1e-9
    clock = cl.Kernel(program, "wb_clock")
    first = _clock_reading(context, clock, cell)
    time.sleep(CALIBRATION_SECONDS)
    last = _clock_reading(context, clock, cell)
    return (last[1] - first[1]) / (last[0] - first[0])


def record(
    loaded: Loaded, request: BuildRequest, name: str
) -> tuple[NDArray[Any], float, Range, float, float]:
    """The records, seconds in a tick, the local size, and the times of the traced and the plain kernel."""
    context, queue = loaded.context, loaded.context.queue
    arguments: Any = loaded.steps[0][1]
    values, global_size, local_size, offset = arguments
    preamble = Path(__file__).with_suffix(".cl").read_text(encoding="utf-8")
    program = build_variant(context, request, "#define WB_NVIDIA\n" * nvidia.drives(context) + preamble)
    traced = kernel_of(context, program, name)

    def run(records: cl.Buffer, sizes_only: bool) -> float:
        traced.handle.set_arg(len(values), records)
        traced.handle.set_arg(len(values) + 1, np.int32(sizes_only))
        return traced.seconds(traced.enqueue(values, global_size, local_size, offset))

    cell, sizes = device_buffer(context, 24), np.zeros(3, np.uint64)
    # This launch also leaves the driver's first-launch work out of the trace.
    run(cell, sizes_only=True)
    cl.enqueue_copy(queue, sizes, cell)
    local_size = tuple(map(int, sizes[: len(global_size)]))
    groups = math.prod(-(-n // size) for n, size in zip(global_size, local_size, strict=True))
    if groups > MOST_GROUPS:
        raise LaunchError(
            f"{name} has {groups:,} work-groups, but a trace holds at most {MOST_GROUPS:,}.\n"
            "Trace a smaller range, or use a larger local size."
        )
    buffer = device_buffer(context, 24 * groups)
    loaded.snapshot()
    plain: list[float] = []
    turns: list[tuple[float, NDArray[np.uint64]]] = []
    start = time.perf_counter()
    while len(turns) < 2 or (len(turns) < MOST_TURNS and time.perf_counter() - start < COMPARING_SECONDS):
        loaded.restore()
        plain += loaded.execute()
        cl.enqueue_fill_buffer(queue, buffer, np.zeros(1, np.uint64), 0, 24 * groups)
        loaded.restore()
        turns.append((run(buffer, sizes_only=False), np.empty((groups, 3), np.uint64)))
        cl.enqueue_copy(queue, turns[-1][1], buffer)
        if len(turns) == 1:
            if turns[0][0] > LONG_SECONDS:
                break
            start = time.perf_counter()
    # The first turn has cold caches, and PoCL compiles for the local size during it.
    turns, plain = turns[1:] or turns, plain[1:] or plain
    seconds, records = sorted(turns, key=lambda turn: turn[0])[(len(turns) - 1) // 2]
    return records, _tick_seconds(context, program, cell), local_size, seconds, statistics.median_low(plain)
