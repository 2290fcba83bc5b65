"""Tracing one call of a user's function."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...runtime.device_array import DeviceArray
from ...runtime.shared import as_array, is_foreign
from . import functions  # noqa: F401 - it tells `Traced` of NumPy's functions
from .graph import MOST_CHANNELS, Graph, Place, Untraceable
from .passes import Store
from .scalars import Scalar, is_number, plain
from .tracing import Traced, leaf


@dataclass(frozen=True)
class Call:
    """`results` names each returned array, and `returned` is what the function returned."""

    graph: Graph
    results: dict[str, Traced]
    returned: Any

    @property
    def stores(self) -> list[Store]:
        return [
            (Place(name, channel, result.planes.size), node)
            for name, result in self.results.items()
            for channel, node in enumerate(result.nodes)
        ]

    def packed(self, arrays: list[Any]) -> Any:
        """`arrays`, held as the function held its results."""
        returned = self.returned
        if isinstance(returned, Traced):
            return arrays[0]
        if isinstance(returned, dict):
            return dict(zip(returned, arrays, strict=True))
        return getattr(returned, "_make", type(returned))(arrays)


def _is_array(value: Any) -> bool:
    interfaces = ("__array__", "__array_interface__", "__dlpack__")
    return not isinstance(value, type) and any(hasattr(value, name) for name in interfaces)


def _trace(function: Callable[..., Any], given: inspect.BoundArguments, narrow_is_channels: bool) -> Call:
    graph = Graph()

    def stand_in(name: str, value: Any) -> Any:
        value = plain(value)
        if is_number(value):
            return Scalar(value[()] if isinstance(value, np.ndarray) else value, name)
        if type(value) in (list, tuple):
            return type(value)(stand_in(f"{name}_{at}", item) for at, item in enumerate(value))
        if type(value) is dict:
            return {key: stand_in(f"{name}_{at}", item) for at, (key, item) in enumerate(value.items())}
        if is_foreign(value):
            raise Untraceable(f"{name} is pyopencl's or dpctl's memory. Pass a NumPy array or a DeviceArray.")
        if not _is_array(value):
            return value
        array = value if isinstance(value, DeviceArray) else as_array(value)
        while name in graph.arrays:
            name += "_"
        narrow = narrow_is_channels and array.ndim == 2 and 0 < array.shape[-1] <= MOST_CHANNELS
        return leaf(graph, name, array, 1 if narrow else 2)

    traced = inspect.BoundArguments(given.signature, given.arguments.copy())
    traced.arguments.update({name: stand_in(name, value) for name, value in given.arguments.items()})
    if not graph.arrays:
        raise Untraceable("none of its arguments is an array. Pass a NumPy array or a DeviceArray.")
    returned = function(*traced.args, **traced.kwargs)
    many = isinstance(returned, tuple | list | dict)
    results = list(returned.values() if isinstance(returned, dict) else returned) if many else [returned]
    if not results or not all(isinstance(result, Traced) and result.graph is graph for result in results):
        raise Untraceable(
            f"it returns {returned!r:.60}. Return an array computed from the arguments, or a tuple, list or "
            "dict of them."
        )
    stem = "out"
    while any(name.startswith(stem) for name in graph.arrays):
        stem = f"new_{stem}"
    return Call(graph, {f"{stem}{at if many else ''}": result for at, result in enumerate(results)}, returned)


def trace(function: Callable[..., Any], given: inspect.BoundArguments) -> Call:
    """The function is traced at every call, so that it sees the variables outside it as they are now."""
    try:
        return _trace(function, given, False)
    except Untraceable as error:
        # An array of shape (n, 3) may be a narrow image, or n points of three channels.
        shapes: list[Any] = [getattr(value, "shape", ()) for value in given.arguments.values()]
        if not any(len(shape) == 2 and shape[-1] <= MOST_CHANNELS for shape in shapes):
            raise
        try:
            return _trace(function, given, True)
        except Untraceable:
            raise error from error.__cause__
