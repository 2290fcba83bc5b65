"""`wb.tune` beside Kernel Tuner, on the same kernels, spaces and references.

Each search runs in a new process with empty compiler caches. What is timed is the call, for a user who has
already built the kernel once with a macro value outside the space. Both check every point's output. Kernel
Tuner's other strategies are compared by replaying its exhaustive results, and the best is then run for real.
"""

import contextlib
import functools
import io
import itertools
import math
import multiprocessing
import os
import statistics
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

import workbench as wb
from benchmarks.harness import Row, in_turns, use_driver_here
from workbench.core.devices.model import Device

STRATEGIES = ("genetic_algorithm", "greedy_ils", "greedy_mls", "simulated_annealing", "pso", "random_sample")
# The share of the space that another strategy may try, and the replays that it is judged by.
STRATEGY_SHARE, REPLAYS = 1 / 5, 3
PICK_TOLERANCE = 1.03
X, Y = "block_size_x", "block_size_y"

Point = dict[str, int]


@dataclass(frozen=True)
class Problem:
    """`macro` names the parameter that is compiled in. `peer` has Kernel Tuner's sizes and reference."""

    name: str
    macro: str
    space: dict[str, list[int]]
    arguments: list[Any]
    sizes: Callable[[Point], dict[str, Any]]
    expect: Any
    peer: dict[str, Any]

    @property
    def source(self) -> str:
        return (Path(__file__).with_name("tunable") / f"{self.name}.cl").read_text()

    @property
    def size(self) -> int:
        return math.prod(map(len, self.space.values()))

    def launcher(self) -> Callable[..., Any]:
        kernel = wb.build(self.source, defines={self.macro: 3})[self.name]

        def launch(**point: int) -> Any:
            return kernel.define(**{self.macro: point[self.macro]}).bind(*self.arguments, **self.sizes(point))

        return launch


def _random(*shape: int) -> Any:
    return np.random.default_rng(len(shape)).random(shape, np.float32)


def _on_a_grid(name: str, n: int, inputs: list[Any], output: str, answer: Any) -> Problem:
    return Problem(
        name,
        "ROWS",
        {X: [4, 8, 16, 32, 64], Y: [1, 2, 4, 8, 16], "ROWS": [1, 2, 4, 8, 16]},
        [*inputs, np.zeros((n, n), np.float32), np.int32(n)],
        lambda point: {"global_size": (n, n // point["ROWS"]), "local_size": (point[X], point[Y])},
        {output: answer},
        {"problem_size": (n, n), "grid_div_y": [Y, "ROWS"], "answer": [*[None] * len(inputs), answer, None]},
    )


def matmul(on_gpu: bool) -> Problem:
    n = 2048 if on_gpu else 512
    a, b = _random(2, n, n)
    return _on_a_grid("matmul", n, [a, b], "C", a @ b)


def stencil(_on_gpu: bool) -> Problem:
    n = 2048
    g = _random(n + 2, n + 2)
    mean = 0.2 * (g[1:-1, 1:-1] + g[1:-1, :-2] + g[1:-1, 2:] + g[:-2, 1:-1] + g[2:, 1:-1])
    return _on_a_grid("stencil", n, [g], "mean", mean)


def reduction(on_gpu: bool) -> Problem:
    x = _random(1 << (26 if on_gpu else 23))
    total = x.sum(dtype=np.float64)

    def adds_up(sums: Any) -> bool:
        return math.isclose(sums.sum(dtype=np.float64), total, rel_tol=1e-4)

    sums = np.zeros(4096, np.float32)
    return Problem(
        "reduction",
        "UNROLL",
        {X: [32, 64, 128, 256, 512, 1024], "groups": [256, 512, 1024, 2048, 4096], "UNROLL": [1, 2, 4, 8]},
        [x, sums, np.int32(x.size)],
        lambda point: {"global_size": point["groups"] * point[X], "local_size": point[X]},
        adds_up,
        {
            "problem_size": "groups",
            "grid_div_x": [],
            "answer": [None, sums, None],
            "verify": lambda _, results, atol=None: adds_up(results[1]),
        },
    )


Maker = Callable[[bool], Problem]


def _ours(make: Maker, device: Device) -> tuple[float, Point]:
    wb.use(device)
    problem, tune = make(device.kind == "gpu"), wb.tune
    launch = problem.launcher()
    start = time.perf_counter()
    result = tune(launch, problem.space, expect=problem.expect, progress=False)
    return time.perf_counter() - start, result.best


def _peer(problem: Problem, **options: Any) -> tuple[Point, float]:
    """Kernel Tuner's pick, and the time that it measured for it."""
    import kernel_tuner

    with warnings.catch_warnings(action="ignore"), contextlib.redirect_stdout(io.StringIO()):
        results, _ = kernel_tuner.tune_kernel(
            problem.name,
            problem.source,
            arguments=problem.arguments,
            tune_params=problem.space,
            lang="OpenCL",
            quiet=True,
            **problem.peer | options,
        )
    best = min((result for result in results if "__error__" not in result), key=lambda result: result["time"])
    return {name: int(best[name]) for name in problem.space}, best["time"]


def _budget(problem: Problem, strategy: str) -> dict[str, Any]:
    return {"strategy": strategy, "strategy_options": {"max_fevals": round(STRATEGY_SHARE * problem.size)}}


def _theirs(make: Maker, device: Device, strategy: str | None) -> tuple[float, Point, str]:
    """The time and pick of a strategy. After the exhaustive one, also the best of the others."""
    # It would import these for their array types alone, which takes longer than the search.
    sys.modules |= dict.fromkeys(("torch", "cupy"))  # type: ignore[arg-type]
    use_driver_here(device)
    problem = make(device.kind == "gpu")
    import kernel_tuner  # noqa: F401 - not in the timed call
    import pyopencl as cl

    with warnings.catch_warnings(action="ignore"):
        context = cl.Context([cl.get_platforms()[0].get_devices()[device.index]])
        cl.Program(context, f"#define {problem.macro} 3\n{problem.source}").build()
    cache = os.path.join(os.environ["XDG_CACHE_HOME"], "results.json")
    options = _budget(problem, strategy) | {"seed": 0} if strategy else {"cache": cache}
    start = time.perf_counter()
    pick, _ = _peer(problem, device=device.index, **options)
    seconds = time.perf_counter() - start

    def replayed(other: str) -> float:
        replay = functools.partial(_peer, problem, cache=cache, simulation_mode=True)
        return statistics.mean(replay(seed=seed, **_budget(problem, other))[1] for seed in range(REPLAYS))

    return seconds, pick, strategy or min(STRATEGIES, key=replayed)


def _with_caches_in(folder: str) -> None:
    os.environ |= dict.fromkeys(("XDG_CACHE_HOME", "CUDA_CACHE_PATH", "POCL_CACHE_DIR"), folder)


def _cold(function: Callable[..., Any], *arguments: object) -> Any:
    spawn = multiprocessing.get_context("spawn")
    with (
        tempfile.TemporaryDirectory() as folder,
        ProcessPoolExecutor(1, spawn, _with_caches_in, (folder,)) as process,
    ):
        return process.submit(function, *arguments).result()


def _retimed(problem: Problem, *picks: Point) -> list[float]:
    """Each pick's median time, taken in turns. Equal picks are one launch."""
    launch = problem.launcher()
    distinct = {tuple(pick.items()): launch(**pick) for pick in picks}
    turns = [lambda each=each: wb.bench(each, budget=0.05).median for each in distinct.values()]
    times = dict(zip(distinct, in_turns(*turns, rounds=11), strict=True))
    return [times[tuple(pick.items())] for pick in picks]


def _text(point: Point) -> str:
    return "/".join(map(str, point.values()))


def compare(make: Maker, device: Device) -> Iterator[Row]:
    problem = make(device.kind == "gpu")
    ours, our_pick = _cold(_ours, make, device)
    theirs, their_pick, strategy = _cold(_theirs, make, device, None)
    other, other_pick, _ = _cold(_theirs, make, device, strategy)
    our_time, their_time, other_time = _retimed(problem, our_pick, their_pick, other_pick)
    work = f"tune {problem.name}, {problem.size} points"
    yield Row(work, ours, "Kernel Tuner, exhaustive", theirs, 10 if device.kind == "gpu" else 5)
    note = f"its pick takes {other_time / our_time:.2f}× as long as ours"
    yield Row(work, ours, f"Kernel Tuner, {strategy} on {STRATEGY_SHARE:.0%} of them", other, None, note)
    note = f"{_text(our_pick)} against {_text(their_pick)}"
    yield Row(
        f"the {problem.name} that it picks", our_time, "Kernel Tuner's", their_time, 1 / PICK_TOLERANCE, note
    )


def rows(device: Device) -> Iterator[Row]:
    return itertools.chain.from_iterable(compare(make, device) for make in (matmul, stencil, reduction))
