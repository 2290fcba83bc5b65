"""Operations that look at other pixels. Outside a fused function, each runs as a kernel of its own."""

import functools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from ...runtime.segments import Array
from .graph import DType, Node, Pair, Stencil, Untraceable
from .scalars import plain
from .tracing import Traced

MOST_WEIGHTS = 128 * 128
# Up to this height, unrolled rows share a separable filter's row sums. Above it they get a tile.
TALLEST_IN_ONE_PASS = 7
_HERE = (((0, 0), 1.0),)


@functools.cache
def _alone(function: Callable[..., Any]) -> Any:
    from .fuse import Fused

    @functools.wraps(function)
    def with_constants(image: Any, constants: Callable[[], tuple[Any, ...]]) -> Any:
        return function(image, *constants())

    del with_constants.__wrapped__
    return Fused(with_constants)


def _at_once(function: Callable[..., Any], image: Any, *constants: Any) -> Any:
    return _alone(function)(image if hasattr(image, "shape") else np.asarray(image), lambda: constants)


def factors(weights: Array, dtype: DType) -> tuple[Array, Array] | None:
    """A column and a row whose product is `weights` to the rounding of `dtype`, if there are such."""
    if dtype.kind != "f" or min(weights.shape) < 2 or not weights.any():
        return None
    sizes = np.abs(weights)
    # Whole numbers stay whole when divided by the smallest. Others stay in range with the largest.
    whole = np.array_equal(sizes, np.rint(sizes))
    y, x = np.unravel_index(np.where(sizes, sizes, np.inf).argmin() if whole else sizes.argmax(), sizes.shape)
    column, row = weights[:, x] / weights[y, x], weights[y]
    if not whole and weights.min() >= 0:
        column, row = column / column.sum(), row * column.sum()
    if np.allclose(np.outer(column, row), weights, rtol=4 * np.finfo(dtype).eps, atol=0):
        return column, row
    return None


def _taps(weights: Array) -> tuple[tuple[Pair, float], ...]:
    top, left = weights.shape[0] // 2, weights.shape[1] // 2
    rows = enumerate(weights.tolist())
    taps = tuple(((y - top, x - left), w) for y, row in rows for x, w in enumerate(row) if w)
    return taps or (((0, 0), 0.0),)


def _stencil(image: Traced, stencil: Stencil) -> Traced:
    if stencil == Stencil(_HERE):
        return image.copy()
    return image.like(image.graph.node("stencil", (n,), n.dtype, n.grid, stencil) for n in image.nodes)


def correlate(image: Any, weights: Any) -> Any:
    """`scipy.ndimage.correlate(image, weights, mode="nearest")`, for each channel. The type stays the same."""
    if not isinstance(image, Traced):
        return _at_once(correlate, image, weights)
    if isinstance(weights, Traced) and isinstance(weights := weights.known(), Traced):
        raise Untraceable(
            "the weights of wb.correlate must be constants, or a NumPy argument as it was passed. "
            "Compute them outside the function."
        )
    try:
        table = np.asarray(plain(weights)).astype(float, casting="same_kind")
    except (TypeError, ValueError):
        raise Untraceable(f"the weights of wb.correlate must be real numbers, not {weights!r:.60}.") from None
    if table.ndim == image.ndim > len(image.extent) and table.shape[-1] == 1:
        table = table[..., 0]
    if table.ndim != len(image.extent) or not 0 < table.size <= MOST_WEIGHTS or not np.isfinite(table).all():
        raise Untraceable(
            f"wb.correlate of shape {image.shape} needs 1 to {MOST_WEIGHTS:,} finite weights in "
            f"{len(image.extent)} dimension(s), but got shape {table.shape}. For one axis of an image, "
            "use weights[None, :] or weights[:, None]."
        )
    if image.dtype in (bool, np.float16):
        raise Untraceable(f"wb.correlate does not take {image.dtype}. Use .astype(np.float32) first.")
    table = np.atleast_2d(table)
    if len(table) > TALLEST_IN_ONE_PASS and (pair := factors(table, image.dtype)):
        image, table = _stencil(image, Stencil(_taps(pair[1][None, :]))), pair[0][:, None]
    return _stencil(image, Stencil(_taps(table)))


def _per_axis(name: str, image: Traced, values: Any, default: int) -> Pair:
    count = len(image.extent)
    try:
        numbers = [operator.index(value) for value in (values if np.ndim(values) else [values] * count)]
    except (TypeError, ValueError):
        numbers = []
    if len(numbers) == image.ndim > count and numbers[-1] == default:
        numbers.pop()
    if len(numbers) != count:
        raise Untraceable(
            f"wb.{name} of shape {image.shape} takes {count} whole number(s), not {values!r:.60}."
        )
    y, x = [default, *numbers][-2:]
    return y, x


def shift(image: Any, offset: Any, *more: Any) -> Any:
    """Move the picture down and right: `shift(image, dy, dx)[y, x]` is `image[y - dy, x - dx]`.

    Edges are replicated, as by `scipy.ndimage.shift(image, (dy, dx), order=0, mode="nearest")`.
    """
    if not isinstance(image, Traced):
        return _at_once(shift, image, offset, *more)
    steps = _per_axis("shift", image, plain((offset, *more) if more else offset), 0)
    # Anything beyond the image's size gives the same, and might not fit a kernel's integers.
    dy, dx = (max(-(1 << 29), min(step, 1 << 29)) for step in steps)
    return _stencil(image, Stencil((((-dy, -dx), 1.0),)))


def downsample(image: Any, factor: Any = 2) -> Any:
    """`image[::factor, ::factor]`, with no smoothing. `factor` may be a pair."""
    if not isinstance(image, Traced):
        return _at_once(downsample, image, factor)
    steps = _per_axis("downsample", image, plain(factor), 1)
    if not 1 <= min(steps) <= max(steps) <= 1 << 16:
        raise Untraceable(f"the factor of wb.downsample must be 1 to 65,536, but is {factor!r:.60}.")
    graph = image.graph
    extent = tuple(-(-n // step) for n, step in zip(image.extent, steps[-len(image.extent) :], strict=True))

    def sampled(node: Node) -> Node:
        # A filter is computed only where it is sampled.
        merges = node.op == "stencil" and node.data.stride == (1, 1)
        source, taps = (node.args, node.data.taps) if merges else ((node,), _HERE)
        return graph.node("stencil", source, node.dtype, graph.grid(extent), Stencil(taps, steps))

    return Traced(graph, extent, image.like(map(sampled, image.nodes)).planes)
