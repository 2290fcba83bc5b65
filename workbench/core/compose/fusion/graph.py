"""A traced expression. Each node is one channel of one array, and equal expressions are one node."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from types import FrameType
from typing import Any, NamedTuple

import numpy as np

from ...errors import ArgumentError

DType = np.dtype[Any]
Pair = tuple[int, int]

BOOL, INT64, UINT64, FLOAT32, FLOAT64 = map(np.dtype, ("?", "i8", "u8", "f4", "f8"))
MOST_CHANNELS = 4
# Far more than a compiler handles in a time that anyone would wait.
MOST_NODES = 20_000
# Kernels index with `int`, and tiles reach a little past an array's end.
MOST_ELEMENTS = 2**31 - 2**20


class Untraceable(ArgumentError):
    """The function did something that no kernel can be written for."""

    def _render_traceback_(self) -> list[str]:
        return ArgumentError(*self.args)._render_traceback_()


class Place(NamedTuple):
    """One channel of an array in global memory. `array` is the name that the graph knows it by."""

    array: str
    channel: int = 0
    channels: int = 1


class Stencil(NamedTuple):
    """The weighted sum of the source at `stride * position + offset`, for each (offset, weight) of `taps`."""

    taps: tuple[tuple[Pair, float], ...]
    stride: Pair = (1, 1)

    @property
    def halo(self) -> tuple[Pair, Pair]:
        """How far it reaches before and after a position, in y and in x."""
        ys, xs = zip((0, 0), *(offset for offset, _ in self.taps), strict=True)
        return (-min(ys), max(ys)), (-min(xs), max(xs))

    @property
    def copies(self) -> bool:
        return len(self.taps) == 1 and self.taps[0][1] == 1


@dataclass(eq=False, slots=True)
class Node:
    """`op` is a ufunc's name, "where" or "cast", whose `data` is the types to convert `args` to; or "load"
    (a `Place`), "literal" (its bytes), "scalar" (an index) or "stencil" (a `Stencil`).

    `grid` numbers the height and width, so that one graph serves images of any size.
    """

    index: int
    op: str
    args: tuple["Node", ...]
    dtype: DType
    grid: int
    data: Any

    @property
    def is_leaf(self) -> bool:
        return not self.args


class Graph:
    """One call's nodes, with the arrays and scalars that it was given."""

    def __init__(self) -> None:
        self.nodes: dict[Hashable, Node] = {}
        self.grids: list[Pair] = []
        self.arrays: dict[str, Any] = {}
        self.scalars: list[tuple[str, np.generic]] = []
        # The user's frames, whose variables lend their names to the kernel's.
        self.frames: dict[FrameType, None] = {}

    def node(self, op: str, args: tuple[Node, ...], dtype: DType, grid: int, data: Hashable) -> Node:
        key = (op, tuple([arg.index for arg in args]), dtype, grid, data)
        found = self.nodes.get(key)
        if found is None:
            if len(self.nodes) == MOST_NODES:
                raise Untraceable(
                    f"it has over {MOST_NODES:,} operations. Call a smaller function in a loop."
                )
            found = self.nodes[key] = Node(len(self.nodes), op, args, dtype, grid, data)
        return found

    def grid(self, extent: tuple[int, ...]) -> int:
        """The number of a shape without its channels. One dimension is a single row."""
        size = (extent[0] if len(extent) > 1 else 1, extent[-1])
        if size not in self.grids:
            self.grids.append(size)
        return self.grids.index(size)

    def scalar(self, text: str, value: np.generic, grid: int) -> Node:
        for index, (known, old) in enumerate(self.scalars):
            if known == text and old.dtype == value.dtype and old.tobytes() == value.tobytes():
                return self.node("scalar", (), value.dtype, grid, index)
        self.scalars.append((text, value))
        return self.node("scalar", (), value.dtype, grid, len(self.scalars) - 1)

    def cast(self, node: Node, dtype: DType) -> Node:
        return node if node.dtype == dtype else self.node("cast", (node,), dtype, node.grid, (dtype,))

    @property
    def key(self) -> Hashable:
        """Equal for graphs that the same kernels compute."""
        rows = tuple(height == 1 for height, _ in self.grids)
        return tuple(self.nodes), rows, tuple(text for text, _ in self.scalars)


def supported(dtype: DType, what: str) -> DType:
    if dtype.kind not in "biuf" or dtype.itemsize > 8:
        raise Untraceable(f"{what} is of type {dtype}. Use booleans, integers or floats of up to 64 bits.")
    return np.dtype(dtype.str[1:])


def needed(roots: Iterable[Node], stop: Callable[[Node], bool] = lambda node: False) -> list[Node]:
    """The roots and what they are computed from, arguments first. It does not look behind a `stop`."""
    found = set(pending := list(roots))
    while pending:
        node = pending.pop()
        if not stop(node):
            pending.extend(new := set(node.args) - found)
            found |= new
    return sorted(found, key=lambda node: node.index)
