"""NumPy's functions, as they are traced. Importing this module makes them known."""

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from . import ufuncs
from .graph import BOOL, FLOAT32, DType, Untraceable, supported
from .scalars import Scalar, plain
from .tracing import FUNCTIONS, Traced, apply, as_traced, filled, operand_type


def _traces(*originals: Any) -> Callable[[Callable[..., Any]], None]:
    def register(function: Callable[..., Any]) -> None:
        signature = inspect.signature(function)

        def checked(name: str, /, *args: Any, **options: Any) -> Any:
            try:
                signature.bind(*args, **options)
            except TypeError as error:
                raise Untraceable(f"np.{name} cannot be traced with these arguments: {error}.") from None
            return function(*args, **options)

        FUNCTIONS.update({original: functools.partial(checked, original.__name__) for original in originals})

    return register


def _common_type(*values: Any) -> DType:
    kinds = map(operand_type, values)
    return np.result_type(*(kind() if isinstance(kind, type) else kind for kind in kinds))


def _first(values: Sequence[Any]) -> Traced:
    return next(value for value in values if isinstance(value, Traced))


def _require_channels(name: str, array: Traced, axis: Any, ndim: int) -> None:
    if plain(axis) not in (-1, ndim - 1) or ndim != len(array.extent) + 1:
        raise Untraceable(
            f"np.{name} with axis={axis} of shape {array.shape} cannot be traced: it works only along the "
            f"channels{array.lack() * (ndim == array.ndim) or ', the last axis'}. "
            "Compute anything else outside, and pass it as an argument."
        )


@_traces(np.where)
def _where(condition: Any, x: Any, y: Any) -> Traced:
    dtype = _common_type(x, y)
    # Unlike a ufunc, np.where lets a Python integer wrap around.
    x, y = (np.add(v, 0).astype(dtype) if type(v) is int and dtype.kind in "iu" else v for v in (x, y))
    return apply("where", (condition, x, y), (BOOL, dtype, dtype), dtype)


@_traces(np.clip)
def _clip(a: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Traced:
    bounds = {"maximum": min if a_min is None else a_min, "minimum": max if a_max is None else a_max}
    bounds = {op: bound for op, bound in bounds.items() if bound is not None}
    dtype, first = _common_type(a, *bounds.values()), _first([a, *bounds.values()])
    result = a.copy() if isinstance(a, Traced) else _full_like(first, a, dtype)
    for op, bound in bounds.items():
        if type(plain(bound)) is int and dtype.kind in "iu":
            # A bound beyond the type's range has no effect.
            limits, value = np.iinfo(dtype), plain(bound)
            value = sorted([value, limits.min])[1] if op == "maximum" else sorted([value, limits.max])[0]
            bound = Scalar(value, bound.text) if isinstance(bound, Scalar) else value
        result = apply(op, (result, bound), (dtype, dtype), dtype)
    return result


@_traces(np.round, np.around)
def _round(a: Traced, decimals: int = 0) -> Any:
    if a.dtype.kind != "f":
        if decimals < 0:
            raise Untraceable("np.round of integers to tens cannot be traced. Convert to floats first.")
        return np.rint(a) if a.dtype == BOOL else a.copy()
    factor = 10.0 ** abs(decimals)
    if decimals < 0:
        return np.rint(a / factor) * factor
    return np.rint(a * factor) / factor if decimals else np.rint(a)


def _joined(name: str, arrays: Sequence[Any], axis: Any, *, new_axis: bool) -> Traced:
    first = _first(arrays)
    parts = [as_traced(first, array) for array in arrays]
    for part in parts:
        _require_channels(name, part, axis, part.ndim + new_axis)
        if part.extent != first.extent:
            raise Untraceable(f"np.{name}: the shapes {first.shape} and {part.shape} do not match.")
    dtype = _common_type(*parts)
    return first.like([node for part in parts for node in part.astype(dtype).nodes], (-1,))


@_traces(np.stack)
def _stack(arrays: Sequence[Any], axis: int = 0) -> Traced:
    return _joined("stack", arrays, axis, new_axis=True)


@_traces(np.concatenate)
def _concatenate(arrays: Sequence[Any], axis: int = 0) -> Traced:
    return _joined("concatenate", arrays, axis, new_axis=False)


@_traces(np.dstack)
def _dstack(tup: Sequence[Any]) -> Traced:
    return _joined("dstack", [a[..., None] if np.ndim(a) == 2 else a for a in tup], 2, new_axis=False)


def _reduction(name: str, ufunc: np.ufunc) -> Callable[..., Traced]:
    def reduce(a: Traced, axis: Any = None, *, keepdims: bool = False) -> Traced:
        _require_channels(name, a, axis, a.ndim)
        dtype = getattr(np, name)(np.ones(1, a.dtype)).dtype
        # NumPy adds float16 up in float32.
        wide = a.astype(FLOAT32 if dtype == np.float16 else dtype)
        total = functools.reduce(ufunc, [wide[..., channel] for channel in range(a.shape[-1])])
        result: Traced = (total / a.shape[-1] if name == "mean" else total).astype(dtype)
        return result[..., None] if keepdims else result

    return reduce


@_traces(np.matmul, np.dot)
def _dot(a: Any, b: Any) -> Any:
    b = b.known() if isinstance(b, Traced) else b
    if (
        not isinstance(a, Traced)
        or isinstance(b, Traced)
        or np.shape(b)[:1] != a.planes.shape
        or not np.ndim(b)
    ):
        raise Untraceable(
            "@ and np.dot can be traced only for channels times a constant, as in rgb @ weights."
        )
    if np.ndim(b) > 1:
        return np.stack([np.dot(a, column) for column in np.asarray(b).T], axis=-1)
    terms = a * b
    return functools.reduce(np.add, [terms[..., channel] for channel in range(len(b))])


def _full_like(a: Traced, fill_value: Any, dtype: Any = None) -> Traced:
    return filled(a, fill_value, a.dtype if dtype is None else supported(np.dtype(dtype), "a new array"))


FUNCTIONS[np.ufunc] = ufuncs.call
_traces(np.full_like)(_full_like)
_traces(np.zeros_like, np.empty_like)(lambda a, dtype=None: _full_like(a, 0, dtype))
_traces(np.ones_like)(lambda a, dtype=None: _full_like(a, 1, dtype))
_traces(np.copy)(Traced.copy)
_traces(np.astype)(Traced.astype)
_traces(np.shape)(lambda a: a.shape)
_traces(np.ndim)(lambda a: a.ndim)
for _name, _ufunc in {
    "sum": np.add, "mean": np.add, "prod": np.multiply, "max": np.maximum, "amax": np.maximum,
    "min": np.minimum, "amin": np.minimum, "any": np.logical_or, "all": np.logical_and,
}.items():  # fmt: skip
    _traces(getattr(np, _name))(_reduction(_name, _ufunc))
