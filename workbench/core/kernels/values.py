"""Python values as the bytes of a scalar, vector or struct.

Here and in the modules beside it, an `ArgumentError` continues a sentence that starts with the
parameter's name.
"""

import contextlib
import math
import numbers
import struct
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ..errors import ArgumentError
from ..runtime.c_types import c_name
from ..runtime.messages import Parameter
from . import structs

_FORMATS = dict(
    zip(["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8", "b1"], "bBhHiIqQefd?", strict=True)
)


def describe(value: object) -> str:
    """`2.5`, or `an array of shape (3,)`."""
    if getattr(value, "shape", ()):
        return f"an array of shape {tuple(value.shape)}"  # type: ignore[attr-defined]
    if isinstance(value, int) and value.bit_length() > 200:
        return f"an integer of {value.bit_length()} bits"
    return f"{value.item() if isinstance(value, np.generic) else value!r:.60}"


def _scalar(value: Any, dtype: np.dtype[Any]) -> bytes:
    if isinstance(value, np.generic | np.ndarray) and value.ndim == 0:
        value = value.item()
    if isinstance(value, str | bytes) and len(value) == 1 == dtype.itemsize and value.isascii():
        value = ord(value)
    if not isinstance(value, numbers.Real):
        raise ValueError("Pass one real number")
    layout = f"={_FORMATS[dtype.str[1:]]}"
    if dtype.kind == "f":
        with contextlib.suppress(OverflowError):
            return struct.pack(layout, float(value))
        raise ValueError(f"The largest {c_name(dtype)} is {float(np.finfo(dtype).max):.6g}")
    if not isinstance(value, int) and (not math.isfinite(value) or value != math.floor(value)):
        raise ValueError("Pass a whole number, or declare it float")
    low, high = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    whole: Any = math.floor(value)
    if not low <= whole <= high:
        raise ValueError(
            f"{c_name(dtype)} holds {low} to {high}: pass a value in that range, or change the type"
        )
    return struct.pack(layout, whole)


def _items(value: Any, count: int) -> list[Any]:
    if isinstance(value, np.ndarray | np.void) and value.dtype.names and value.size == 1:
        # pyopencl's vector types are structures, with a fourth field for a three-vector.
        return list(value.reshape(()).item()[:count])
    if isinstance(value, complex | np.complexfloating):
        value = (value.real, value.imag)
    if not isinstance(value, list | tuple | np.ndarray) or np.ndim(value) == 0 or len(value) != count:
        raise ValueError(f"Pass {count} values")
    return list(value)


def _struct(value: Any, dtype: np.dtype[Any]) -> bytes:
    if isinstance(value, np.ndarray | np.void) and value.dtype.kind == "V" and value.size == 1:
        if difference := structs.difference(value.dtype, dtype):
            raise ValueError(difference.removesuffix("."))
        return bytes(np.asarray(value).astype(value.dtype.newbyteorder("=")).tobytes())
    names = dtype.names or ()
    if isinstance(value, Mapping) and set(value) == set(names):
        value = [value[name] for name in names]
    if not names or not isinstance(value, list | tuple) or len(value) != len(names):
        fields = f"a tuple or dict of {', '.join(names)}, or " if names else ""
        raise ValueError(f"Pass {fields}one element of a structured array of {dtype.itemsize} bytes")
    data = bytearray(dtype.itemsize)
    for name, item in zip(names, value, strict=True):
        field, offset = structs.field_of(dtype, name)
        try:
            data[offset : offset + field.itemsize] = _pack(item, field)
        except ValueError as error:
            raise ValueError(f"Its field {name} is {describe(item)}. {error}") from None
    return bytes(data)


def _pack(value: Any, dtype: np.dtype[Any]) -> bytes:
    if dtype.shape:
        inner = np.dtype((dtype.base, dtype.shape[1:]))
        return b"".join(_pack(item, inner) for item in _items(value, dtype.shape[0]))
    return _struct(value, dtype) if dtype.kind == "V" else _scalar(value, dtype)


def packer(parameter: Parameter) -> Callable[[Any], bytes]:
    """The function that turns an argument into the bytes of a by-value parameter."""
    dtype = parameter.dtype

    def pack(value: Any) -> bytes:
        try:
            if dtype is None:
                raise ValueError("The compiler does not tell what that type is")
            if parameter.lanes == 3:
                return _pack(value, np.dtype((dtype.base, (3,)))).ljust(dtype.itemsize, b"\0")
            return _pack(value, dtype)
        except ValueError as error:
            raise ArgumentError(
                f"is {describe(value)}, but the kernel declares `{parameter}`.\n{error}."
            ) from None

    if dtype is None or dtype.kind not in "iuf":
        return pack
    usual, pack_usual = float if dtype.kind == "f" else int, struct.Struct(f"={_FORMATS[dtype.str[1:]]}").pack

    def pack_number(value: Any) -> bytes:
        if type(value) is usual:
            try:
                return pack_usual(value)
            except (OverflowError, struct.error):
                pass
        return pack(value)

    return pack_number
