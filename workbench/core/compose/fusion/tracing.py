"""The stand-in for an array, which records what NumPy is asked to do with it."""

import math
import sys
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NoReturn

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from ...runtime.device_array import DeviceArray
from ...runtime.segments import Array
from .graph import (
    BOOL,
    MOST_CHANNELS,
    MOST_ELEMENTS,
    DType,
    Graph,
    Node,
    Place,
    Untraceable,
    supported,
)
from .scalars import Scalar, is_number, plain

_OWN_MODULES = (f"{__package__}.", "numpy.")


class Traced(NDArrayOperatorsMixin):
    """An array inside a fused function. Its shape is `extent`, then that of `planes`, which holds the nodes.

    `planes` is a NumPy array, so that a view of some channels sees changes to them as a real one would.
    """

    __slots__ = ("extent", "graph", "planes")

    def __init__(self, graph: Graph, extent: tuple[int, ...], planes: Array) -> None:
        self.graph, self.extent, self.planes = graph, extent, planes
        frame = sys._getframe(1)
        while frame.f_back and frame.f_globals.get("__name__", "").startswith(_OWN_MODULES):
            frame = frame.f_back
        graph.frames[frame] = None

    @property
    def nodes(self) -> list[Node]:
        return list(self.planes.flat)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.extent + self.planes.shape

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def dtype(self) -> DType:
        return self.nodes[0].dtype

    def known(self) -> Any:
        """The NumPy array that this is, if it is an argument as it was passed. Else the stand-in itself."""
        places = [node.data for node in self.nodes if node.op == "load"]
        if places and places == [
            Place(places[0].array, n, self.planes.size) for n in range(self.planes.size)
        ]:
            array = self.graph.arrays[places[0].array]
            if isinstance(array, np.ndarray) and array.shape == self.shape:
                return array
        return self

    def like(self, nodes: Iterable[Node], channels: tuple[int, ...] | None = None) -> "Traced":
        """An array of this extent, and unless told otherwise of these channels."""
        planes = np.fromiter(nodes, object).reshape(self.planes.shape if channels is None else channels)
        if not 0 < planes.size <= MOST_CHANNELS or planes.ndim > 1:
            raise Untraceable(
                f"it makes an array of shape {self.extent + planes.shape}. "
                f"An array has one axis of 1 to {MOST_CHANNELS} channels at most."
            )
        return Traced(self.graph, self.extent, planes)

    def astype(self, dtype: Any, *, copy: bool = True) -> "Traced":
        target = supported(np.dtype(dtype), "the result of astype")
        if not copy and target == self.dtype:
            return self
        return self.like(self.graph.cast(node, target) for node in self.nodes)

    def copy(self) -> "Traced":
        return self.like(self.nodes)

    def _channels(self, index: Any) -> Array:
        """The planes that an index picks. It must leave the other axes whole."""
        parts = list(index) if isinstance(index, tuple) else [index]
        if any(isinstance(part, Traced) for part in parts):
            raise Untraceable(
                "indexing with an array cannot be traced, except to assign one value or colour through a mask.\n"
                "Use np.where, as in b = np.where(b > 128, b - 5, b)."
            )
        parts = plain(parts)
        dots = next((at for at, part in enumerate(parts) if part is ...), len(parts))
        given = sum(part is not None and part is not ... for part in parts)
        parts[dots : dots + 1] = [slice(None)] * (self.ndim - given)
        if not all(isinstance(part, slice) and part == slice(None) for part in parts[: len(self.extent)]):
            raise Untraceable(
                f"indexing with [{index!r:.60}] cannot be traced: only channels can be taken{self.lack()}.\n"
                "Use wb.shift for neighbours, wb.downsample for steps and np.where for masks."
            )
        try:
            planes: Array = self.planes[(*parts[len(self.extent) :], ...)]
        except IndexError:
            raise Untraceable(f"an array of shape {self.shape} has no [{index!r}].") from None
        self.like(planes.flat, planes.shape)
        return planes

    def lack(self) -> str:
        """The end of a sentence about channels."""
        return "" if self.planes.ndim else f", and an array of shape {self.shape} has none"

    def __getitem__(self, index: Any) -> "Traced":
        return Traced(self.graph, self.extent, self._channels(index))

    def __setitem__(self, index: Any, value: Any) -> None:
        if isinstance(index, Traced) and index.dtype == BOOL and np.ndim(value) <= self.ndim - index.ndim:
            mask = index if index.ndim == self.ndim else index[..., None]
            self._assign(apply("where", (mask, value, self), (BOOL, self.dtype, self.dtype), self.dtype))
        else:
            view = self[index]
            view._assign(filled(view, value, self.dtype))

    def _assign(self, value: "Traced") -> "Traced":
        if not self.planes.flags.writeable:
            raise Untraceable(
                "it changes an argument in place. Write x = x + 1 for x += 1, or change x.copy()."
            )
        if value.shape != self.shape:
            raise Untraceable(f"an array of shape {self.shape} cannot be given one of shape {value.shape}.")
        self.planes[...] = value.astype(self.dtype).planes
        return self

    def __pow__(self, exponent: Any) -> Any:
        # NumPy's operator has these short cuts, and they decide types and special values.
        if type(exponent) is int and exponent == 2:
            return np.square(self)
        if type(exponent) is float and exponent == 0.5 and self.dtype.kind == "f":
            return np.sqrt(self)
        return np.power(self, exponent)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        name, (out,) = ufunc.__name__, options.pop("out", (None,))[:1]
        if method != "__call__" or options or not isinstance(out, Traced | None):
            detail = f".{method}" if method != "__call__" else f" with {next(iter(options), 'out')}="
            raise Untraceable(f"np.{name}{detail} cannot be traced.")
        result = FUNCTIONS[ufunc](*inputs) if ufunc in FUNCTIONS else FUNCTIONS[np.ufunc](ufunc, inputs)
        if out is not None and not np.can_cast(result.dtype, out.dtype, "same_kind"):
            raise Untraceable(
                f"np.{name} gives {result.dtype}, which cannot be stored in place as {out.dtype}."
            )
        return result if out is None else out._assign(result)

    def __array_function__(self, function: Any, types: Any, args: Any, options: dict[str, Any]) -> Any:
        if function not in FUNCTIONS:
            raise Untraceable(
                f"{function.__module__.replace('numpy', 'np')}.{function.__name__} cannot be traced. "
                "Use point operations, wb.correlate, wb.shift and wb.downsample, or call it outside."
            )
        return FUNCTIONS[function](*args, **options)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(np.ndarray, name):
            raise AttributeError(f"an array has no attribute {name!r}")
        if getattr(np, name, None) not in FUNCTIONS:
            raise Untraceable(f"an array's .{name} cannot be traced. Use it outside the fused function.")
        return lambda *args, **options: FUNCTIONS[getattr(np, name)](self, *args, **options)

    def __bool__(self) -> NoReturn:
        raise Untraceable(
            "`if`, `and`, `or`, `min` and `max` on an array cannot be traced, since its values are not known "
            "yet. Use np.where, &, |, np.minimum and np.maximum."
        )

    def __array__(self, *args: Any, **options: Any) -> NoReturn:
        raise Untraceable(
            "it asks for an array's values, as np.asarray, float, a loop, `math` and other libraries do, and "
            "that cannot be traced. Use NumPy's ufuncs, wb.correlate, wb.shift and wb.downsample."
        )

    __float__ = __int__ = __index__ = __iter__ = __array__

    def __len__(self) -> int:
        return self.shape[0]

    def __repr__(self) -> str:
        return f"<array {self.shape} {self.dtype}>"


# What stands in for NumPy's functions, and under `np.ufunc` for any ufunc. `functions` fills it.
FUNCTIONS: dict[Any, Callable[..., Any]] = {}


def leaf(graph: Graph, name: str, array: Array | DeviceArray, dimensions: int) -> Traced:
    """An array in memory, whose first `dimensions` axes are its extent."""
    extent, channels = array.shape[:dimensions], array.shape[dimensions:]
    count = math.prod(channels)
    if len(channels) > 1 or not 0 < count <= MOST_CHANNELS or not extent:
        raise Untraceable(
            f"{name} has shape {array.shape}. An array has one or two dimensions, and may have a last axis "
            f"of 1 to {MOST_CHANNELS} channels."
        )
    if math.prod(extent) * MOST_CHANNELS > MOST_ELEMENTS:
        raise Untraceable(
            f"{name} has {math.prod(extent):,} pixels, and the limit is {MOST_ELEMENTS // MOST_CHANNELS:,}. "
            "Work on parts of it."
        )
    dtype, grid = supported(array.dtype, name), graph.grid(extent)
    graph.arrays[name] = array
    nodes = (graph.node("load", (), dtype, grid, Place(name, channel, count)) for channel in range(count))
    planes = np.fromiter(nodes, object).reshape(channels)
    planes.flags.writeable = False
    return Traced(graph, extent, planes)


def operand_type(value: Any) -> Any:
    """A dtype, or `int` or `float` for Python's numbers, which take the other operand's type."""
    value = plain(value)
    if type(value) in (int, float):
        return type(value)
    if isinstance(value, Traced):
        return value.dtype
    return supported(value.dtype if hasattr(value, "dtype") else np.asarray(value).dtype, "an operand")


def _number(first: Traced, value: Any, dtype: DType) -> Node:
    graph, grid = first.graph, first.nodes[0].grid
    try:
        with np.errstate(all="ignore"):
            number = np.array(plain(value), dtype)[()]
    except OverflowError:
        named = f"{value.text} = " if isinstance(value, Scalar) else ""
        raise Untraceable(
            f"{named}{value!r:.40} does not fit {dtype}. Convert the array with astype."
        ) from None
    if isinstance(value, Scalar):
        return graph.scalar(value.text, number, grid)  # type: ignore[arg-type]
    return graph.node("literal", (), dtype, grid, number.tobytes())


def as_traced(first: Traced, value: Any) -> Traced:
    """An array whose values are known, such as one from outside the function, broadcast to the extent of `first`."""
    if isinstance(value, Traced):
        if value.extent == first.extent or (array := value.known()) is value:
            return value
        if array.shape == first.planes.shape:
            name = value.nodes[0].data.array
            return first.like(
                _number(first, Scalar(x, f"{name}_{n}"), value.dtype) for n, x in enumerate(array)
            )
        value = array
    graph, extent = first.graph, first.extent
    array = value if isinstance(value, DeviceArray) else np.asarray(plain(value))
    channels = array.shape[-1:] if first.planes.ndim or array.ndim > len(extent) else ()
    if isinstance(array, np.ndarray) and array.shape != extent + channels:
        if array.size == math.prod(channels) <= MOST_CHANNELS and array.ndim <= len(extent + channels):
            dtype = supported(array.dtype, "a constant")
            items = value if isinstance(value, list | tuple) and array.ndim == 1 else array.flat
            return first.like((_number(first, item, dtype) for item in items), channels)
        try:
            array = np.broadcast_to(array, extent + channels)
        except ValueError:
            raise Untraceable(f"the shapes {first.shape} and {array.shape} do not match.") from None
    known = (name for name, other in graph.arrays.items() if other is array)
    return leaf(graph, next(known, f"constant {len(graph.arrays)}"), array, len(extent))


def apply(op: str, inputs: Sequence[Any], types: Sequence[DType], result: DType) -> Traced:
    """A point operation on `inputs`, each converted to its entry of `types`."""
    first = max(
        (value for value in inputs if isinstance(value, Traced)), key=lambda value: (value.ndim, value.size)
    )
    graph, grid, channels = first.graph, first.nodes[0].grid, first.planes.shape
    columns: list[list[Node]] = []
    for value, dtype in zip(inputs, types, strict=True):
        if isinstance(value, Scalar) or is_number(value):
            columns.append([_number(first, value, dtype)])
            continue
        array = as_traced(first, value)
        own = array.planes.shape
        if array.graph is not graph:
            raise Untraceable("it uses an array that was traced in another call. Pass it as an argument.")
        if array.extent != first.extent or len(own) != len(channels) or len({own, channels} - {(1,)}) > 1:
            raise Untraceable(
                f"the shapes {first.shape} and {array.shape} do not match. Only channels are broadcast: "
                "give an array without them an axis for them, as in mask[..., None]."
            )
        channels = max(channels, own)
        columns.append(array.nodes)
    rows = [tuple(nodes[at % len(nodes)] for nodes in columns) for at in range(math.prod(channels))]
    if op == "cast":
        return first.like((graph.cast(row[0], result) for row in rows), channels)
    return first.like((graph.node(op, row, result, grid, tuple(types)) for row in rows), channels)


def filled(like: Traced, value: Any, dtype: DType) -> Traced:
    """`value`, converted to `dtype` and broadcast against `like`."""
    return apply("cast", (value, like), (dtype, dtype), dtype)
