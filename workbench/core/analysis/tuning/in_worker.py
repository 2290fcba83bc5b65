"""The parts of a search that run inside a worker, which has to import no more than this for them."""

import functools
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ...errors import BuildError
from ...runtime import copying
from ...runtime.guards import GUARD
from ...runtime.host import memory_limit, usable_cores
from ...runtime.messages import BuildRequest, BuildResult

if TYPE_CHECKING:
    from ...runtime.engine import Engine
    from ...runtime.loaded import Loaded

# A run that took this much longer than its processor time explains may have been held up by another
# program. It is repeated until two runs agree this well, or there are `MOST_LOOKS`.
DISTURBED, MOST_LOOKS = 1.15, 3
# What a SYCL compile may need.
BYTES_PER_THREAD = 1 << 30

Answer = tuple[BuildResult, float] | BuildError


@dataclass(frozen=True)
class Plan:
    """Run once, and on until `seconds` have passed or `most` runs are done.

    Beyond that, for up to `patience` seconds, a run is repeated if it took over `above` seconds, and may
    have taken under `below` had it not been held up.
    """

    seconds: float = 0.0
    most: int = 1
    above: float = 0.0
    below: float = 0.0
    patience: float = 0.0


def _in_doubt(samples: list[float], floor: float, plan: Plan) -> bool:
    """`floor` is the least time that a run could have taken with the processor to itself."""
    least = min(samples)
    confirmed = len(samples) >= MOST_LOOKS or sum(sample <= DISTURBED * least for sample in samples) > 1
    return not confirmed and floor < plan.below and least > max(DISTURBED * floor, plan.above)


def run_a_few(loaded: "Loaded", repeat: int, originals: dict[int, int], plan: Plan) -> list[float]:
    from ...runtime.opencl import memory

    context, operands = loaded.context, loaded.operands
    restorers: list[Callable[[], None]] = []
    for index, operand in enumerate(operands):
        if index in originals:
            source = operands[originals[index]]
            assert isinstance(operand, memory.BufferOperand) and isinstance(source, memory.BufferOperand)
            restorers.append(functools.partial(memory.copy, operand.block, 0, source.block, 0, operand.size))
        elif operand.writable and (plan.most > 1 or plan.patience):
            restorers.append(operand.snapshot())
    cores = context.device.compute_units if context.device.kind == "cpu" else 0
    samples: list[float] = []
    floor = float("inf")
    began = time.perf_counter()
    while True:
        loaded.finish()
        before = time.process_time()
        samples.append(sum(loaded.execute(repeat)))
        floor = min(floor, samples[-1], (time.process_time() - before) / cores if cores else floor)
        spent = time.perf_counter() - began
        more = len(samples) < plan.most and spent < plan.seconds
        if not more and not (spent < plan.patience and _in_doubt(samples, floor, plan)):
            return samples
        for restore in restorers:
            restore()


def build_together(engine: "Engine", requests: dict[str, BuildRequest]) -> dict[str, Answer]:
    def build(key: str) -> Answer:
        start = time.perf_counter()
        try:
            return engine.build(key, requests[key]), time.perf_counter() - start
        except BuildError as error:
            return error

    for request in requests.values():
        engine.backend(request.lang)
    with ThreadPoolExecutor(max(min(usable_cores(), memory_limit() // BYTES_PER_THREAD), 1)) as threads:
        return dict(zip(requests, threads.map(build, requests), strict=True))


def differ_in_place(engine: "Engine", a: int, b: int, size: int) -> bool:
    first, second = engine.blocks[a].host, engine.blocks[b].host
    assert first is not None and second is not None
    return copying.differs(first[GUARD : GUARD + size], second[GUARD : GUARD + size])
