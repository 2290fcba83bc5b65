"""Measuring a device's ceilings, inside its worker. Each is the best of several kernels and runs."""

import functools
import statistics
import time
from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np
import pyopencl as cl

from ..mapping import map_fenced
from ..messages import BuildRequest
from ..source import Source
from .context import Context
from .memory import device_buffer, host_block
from .variant import build_variant, kernel_of

# The vectors that a work-item of each memory kernel takes.
PATTERNS = {"near": 1, "apart": 4, "far": 8}
# Multiply-adds in one round of an arithmetic kernel.
ROUND = 12 * 16
# An arithmetic run is this long: enough to dwarf the launch, and short enough to escape interruptions.
RUN_SECONDS = 0.005
# After a run of each rival kernel, the best one is repeated for this long.
FINAL_SECONDS = 0.1
MOST_TRANSFER = 256 << 20
LAUNCHES = 200

Rate = Callable[[], float]


def _best(rivals: Mapping[str, Rate]) -> float:
    first = {name: max(rate(), rate()) for name, rate in rivals.items()}
    winner = max(first, key=first.__getitem__)
    best, end = first[winner], time.perf_counter() + FINAL_SECONDS
    while time.perf_counter() < end:
        best = max(best, rivals[winner]())
    return best


class _Meter:
    def __init__(self, context: Context, size: int) -> None:
        self.context, self.size, device = context, size, context.device
        self.is_cpu = device.kind == "cpu"
        self.width = max(context.cl_device.native_vector_width_float, 4)
        defines = {"WIDTH": str(self.width), "HALF_WIDTH": str(self.width // 2)}
        defines |= {name: "1" for name, holds in (("CPU", self.is_cpu), ("FP64", device.fp64)) if holds}
        source = Source(Path(__file__).with_suffix(".cl").read_text(encoding="utf-8"))
        self.program = build_variant(context, BuildRequest("opencl", source, (*defines.items(),)))
        self.data = device_buffer(context, size)
        self.cores_used: list[float] = []
        self.local = min(256, context.cl_device.max_work_group_size)

    def timer(self, name: str, items: int, local: int) -> Callable[..., float]:
        kernel = kernel_of(self.context, self.program, name)
        kernel.handle.set_arg(0, self.data)

        def seconds(*scalar: np.generic) -> float:
            if scalar:
                kernel.handle.set_arg(1, *scalar)
            return kernel.seconds(kernel.enqueue((), (items,), (local,), None))

        return seconds

    def bandwidth(self, kind: str, passes: int) -> float:
        def rate(seconds: Callable[..., float]) -> float:
            return passes * self.size / seconds(np.float32(-1))

        vectors = self.size // (64 if self.is_cpu else 16)
        timers = {p: self.timer(f"{kind}_{p}", vectors // steps, self.local) for p, steps in PATTERNS.items()}
        return _best({pattern: functools.partial(rate, timer) for pattern, timer in timers.items()})

    def _arithmetic(self, name: str, lanes: int) -> Rate:
        local = 64 if self.is_cpu else self.local
        items = self.context.device.compute_units * local * (16 if self.is_cpu else 32)
        seconds, rounds = self.timer(name, items, local), 1
        seconds(np.int32(1))
        while (taken := seconds(np.int32(rounds))) < RUN_SECONDS / 2:
            rounds = int(rounds * min(RUN_SECONDS / taken, 32))
        return lambda: 2 * ROUND * rounds * lanes * items / seconds(np.int32(rounds))

    def flops(self, dtype: type[np.floating], name: str, lanes: int) -> float:
        # Every chain then settles at 1, and meets no overflow or denormal number.
        cl.enqueue_fill_buffer(self.context.queue, self.data, np.full(1, 0.5, dtype), 0, 1 << 16)
        shapes = {"scalar": 1, "vector": lanes} if self.is_cpu else {"scalar": 1}
        rivals = {shape: self._arithmetic(f"{name}_{shape}", n) for shape, n in shapes.items()}
        wall, used = time.perf_counter(), time.process_time()
        best = _best(rivals)
        self.cores_used.append((time.process_time() - used) / (time.perf_counter() - wall))
        return best

    def transfers(self) -> tuple[float, float]:
        size = min(self.size, MOST_TRANSFER)
        span = map_fenced(size)
        block = host_block(self.context, 0, span)

        def rate(target: object, source: object) -> float:
            start = time.perf_counter()
            cl.enqueue_copy(self.context.queue, target, source)  # type: ignore[call-overload]
            return size / (time.perf_counter() - start)

        down = _best({"read": lambda: rate(span, self.data)})
        up = _best({"write": lambda: rate(self.data, span)})
        block.release()
        return up, down

    def latencies(self) -> tuple[float, float]:
        nothing = kernel_of(self.context, self.program, "nothing")
        nothing.handle.set_arg(0, self.data)
        waits, trips = [], []
        for _ in range(LAUNCHES):
            start = time.perf_counter()
            event = nothing.enqueue((), (1,), (1,), None)
            self.context.finish()
            trips.append(time.perf_counter() - start)
            waits.append((event.profile.start - event.profile.queued) * 1e-9)
        return statistics.median(waits), statistics.median(trips)


def _sweep(meter: _Meter) -> dict[str, float]:
    meter.timer("scramble", meter.size // 4, meter.local)()
    rates = {"read_bandwidth": meter.bandwidth("read", 1), "update_bandwidth": meter.bandwidth("update", 2)}
    rates["to_device"], rates["from_device"] = meter.transfers()
    rates["flops"] = meter.flops(np.float32, "float", meter.width)
    if meter.context.device.fp64:
        rates["flops64"] = meter.flops(np.float64, "double", meter.width // 2)
    return rates


def measure(context: Context, size: int) -> dict[str, float | None]:
    """The figures of `Peaks`, with bandwidth measured over `size` bytes."""
    meter = _Meter(context, size)
    # A CPU is shared, and a second sweep a little later escapes a passing disturbance.
    sweeps = [_sweep(meter) for _ in range(2 if meter.is_cpu else 1)]
    figures: dict[str, float | None] = {name: max(sweep[name] for sweep in sweeps) for name in sweeps[0]}
    figures["latency"], figures["round_trip"] = meter.latencies()
    cores_used = statistics.median(meter.cores_used) if meter.is_cpu else None
    return {"flops64": None, "cores_used": cores_used, **figures}
