"""The course's exercises. Their tasks and starters are in notebooks/exercises/."""

from typing import Any

import numpy as np
from numpy.random import Generator

from .core.analysis.exercise import Exercise
from .core.runtime.segments import Array

GROUP, BINS = 64, 16
Inputs = dict[str, Any]


def _floats(rng: Generator, *shape: int) -> Array:
    """Quarters, never zero: their sums and products are exact, in whatever order a kernel adds them."""
    return np.asarray(rng.integers(1, 33, shape) * rng.choice([-0.25, 0.25], shape), "f4")


def _vector(rng: Generator, n: int) -> Inputs:
    return {"x": _floats(rng, n), "n": n}


def _two_vectors(rng: Generator, n: int) -> Inputs:
    return {"a": float(rng.integers(2, 9)), "x": _floats(rng, n), "y": _floats(rng, n), "n": n}


def _matrix(rng: Generator, width: int, height: int) -> Inputs:
    return {"x": _floats(rng, height, width), "width": width, "height": height}


def _factors(rng: Generator, n: int, m: int, k: int) -> Inputs:
    return {"A": _floats(rng, m, k), "B": _floats(rng, k, n), "m": m, "n": n, "k": k}


def _in_groups(x: Array) -> Array:
    return np.pad(x, (0, -x.size % GROUP)).reshape(-1, GROUP)


def _life(x: Array) -> Inputs:
    around = sum(np.roll(x, (dy, dx), (0, 1)) for dy in (-1, 0, 1) for dx in (-1, 0, 1)) - x
    return {"y": (around == 3) | (around == 2) & (x == 1)}


def _saxpy(a: float, x: Array, y: Array) -> Inputs:
    return {"y": a * x + y}


def _transpose(x: Array) -> Inputs:
    return {"y": x.T}


def _product(A: Array, B: Array) -> Inputs:
    return {"C": A @ B}


def _group_sum(x: Array) -> Inputs:
    return {"sums": _in_groups(x).sum(axis=1)}


def _scan(x: Array) -> Inputs:
    return {"y": _in_groups(x).cumsum(axis=1).ravel()[: x.size]}


square = Exercise(
    lambda x: {"y": x * x},
    _vector,
    name="square",
    hint="Work-item i handles element i. There are more work-items than elements, so test i < n.",
)
saxpy = Exercise(_saxpy, _two_vectors, name="saxpy", hint="y is read as well as written: keep what it held.")
clip = Exercise(
    lambda x, low, high: {"y": np.clip(x, low, high)},
    lambda rng, n: _vector(rng, n) | {"low": -float(rng.integers(1, 4)), "high": float(rng.integers(4, 7))},
    name="clip",
    hint="Write y[i] in all three cases: below, above and between. OpenCL has a function called clamp.",
)
reverse = Exercise(
    lambda x: {"x": x[::-1]},
    _vector,
    name="reverse",
    hint="If every work-item swaps, each pair is swapped twice. Let only the first half work.",
)
grey = Exercise(
    lambda rgb: {"y": rgb @ [0.299, 0.587, 0.114]},
    lambda rng, n: {"rgb": rng.random((n, 3), np.float32), "n": n},
    name="grey",
    hint="Pixel i starts at rgb[3 * i].",
)

difference = Exercise(
    lambda x: {"y": np.diff(x, append=x[-1])},
    _vector,
    name="difference",
    hint="The last element has no right neighbour: it must not read x[n], and it must still write 0.",
)
transpose = Exercise(
    _transpose, _matrix, name="transpose", hint="A row of x has width elements, but a row of y has height."
)
life = Exercise(
    _life,
    lambda rng, width, height: (
        _matrix(rng, width, height) | {"x": rng.integers(2, size=(height, width), dtype="i4")}
    ),
    name="life",
    hint="In C, -1 % width is -1: add width before taking the remainder. A cell is not its own neighbour.",
)
matvec = Exercise(
    lambda A, x: {"y": A @ x},
    lambda rng, m, n: {"A": _floats(rng, m, n), "x": _floats(rng, n), "m": m, "n": n},
    name="matvec",
    global_size=lambda m, n: m,
    hint="y does not start at zero. Sum in a private variable, and write y[row] once.",
)
matmul = Exercise(
    _product,
    _factors,
    name="matmul",
    global_size=lambda n, m, k: (n, m),
    hint="A row of A has k elements; a row of B or of C has n.",
)

_REDUCTION_HINT = "Work-items past the end put 0 in local memory. Every step of the tree needs a barrier."
group_sum = Exercise(_group_sum, _vector, name="group_sum", needs_local_memory=True, hint=_REDUCTION_HINT)
count = Exercise(
    lambda x, limit: {"total": np.count_nonzero(x > limit)},
    lambda rng, n: _vector(rng, n) | {"limit": float(rng.integers(-3, 4)), "total": np.zeros(1, "i4")},
    name="count",
    hint="*total += 1 reads, adds and writes, and another work-item can come between. Use atomic_inc.",
)
histogram = Exercise(
    lambda x: {"bins": np.bincount(x, minlength=BINS)},
    lambda rng, n: {"x": rng.integers(BINS, size=n, dtype="i4"), "bins": np.zeros(BINS, "i4"), "n": n},
    name="histogram",
    needs_local_memory=True,
    hint="Three phases with a barrier between each two: clear the local bins, count, add them to the global bins.",
)
tiled_transpose = Exercise(
    _transpose,
    _matrix,
    name="tiled_transpose",
    needs_local_memory=True,
    hint="Swap the group ids but not the local ids to find where to write, and test the bounds again there.",
)
tiled_matmul = Exercise(
    _product,
    _factors,
    name="tiled_matmul",
    global_size=lambda n, m, k: (n, m),
    needs_local_memory=True,
    hint="Two barriers for each tile: after loading it, and before it is overwritten. Load 0 beyond the edges.",
)
scan = Exercise(
    _scan,
    _vector,
    name="scan",
    needs_local_memory=True,
    hint="In each step all must read before any writes: read, barrier, write, barrier.",
)

sycl_saxpy = Exercise(
    _saxpy, _two_vectors, name="sycl_saxpy", lang="sycl", hint="Test item.get_global_id(0) against n."
)
sycl_transpose = Exercise(
    _transpose,
    lambda rng, height, width: _matrix(rng, width, height),
    name="sycl_transpose",
    lang="sycl",
    hint="In SYCL the last dimension is the fastest, as in NumPy: dimension 0 is the row.",
)
sycl_group_sum = Exercise(
    _group_sum,
    _vector,
    name="sycl_group_sum",
    lang="sycl",
    hint="Every work-item must call reduce_over_group. Those past the end pass 0.",
)
sycl_scan = Exercise(
    _scan,
    _vector,
    name="sycl_scan",
    lang="sycl",
    hint="An inclusive scan counts a work-item's own value, and an exclusive one does not.",
)
