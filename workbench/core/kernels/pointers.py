"""Whether an array fits a pointer parameter."""

import enum
import math
from typing import Any

import numpy as np

from ..errors import ArgumentError
from ..runtime.c_types import c_name
from ..runtime.messages import Parameter
from ..runtime.segments import Array
from ..runtime.shared import host_array, numbers_as
from . import structs
from .values import describe


class Lanes(enum.Enum):
    """How an array's last axis meets a vector type."""

    AS_IS = enum.auto()
    PADDED = enum.auto()  # three values, in room for four
    KEEP_FOURTH = enum.auto()  # four values, of which a three-vector's store may clobber the last


# Looking up an enum's member is slow enough to show in a small launch.
AS_IS, PADDED, KEEP_FOURTH = Lanes


def as_pointee(parameter: Parameter, value: Any) -> Array:
    """The array behind an argument that is not an `ndarray` or a `DeviceArray`."""
    dtype = parameter.dtype
    if isinstance(value, list | tuple) and dtype is not None:
        array = numbers_as(value, dtype.base)
        if array is None:
            raise ArgumentError(
                f"is {describe(value)}, which `{parameter}` cannot hold. Pass numbers of that type."
            )
        array.flags.writeable = False
        return array
    if value is None or isinstance(value, int | float | complex | str | list | tuple | np.generic):
        raise ArgumentError(
            f"is {describe(value)}, but the kernel declares `{parameter}`.\nPass a NumPy array."
        )
    array = host_array(value)
    if array.dtype.hasobject:
        kind = "holds Python objects" if array.ndim else f"is {describe(value)}"
        raise ArgumentError(f"{kind}, but the kernel declares `{parameter}`.\nPass a NumPy array of numbers.")
    if isinstance(value, bytes | bytearray) and dtype is not None and dtype.base.itemsize == 1:
        return array.view(dtype.base)
    return array


def _wrong_type(
    parameter: Parameter, given: np.dtype[Any], scalar: np.dtype[Any], resident: bool
) -> ArgumentError:
    name, matching = parameter.name, c_name(given)
    declared = f"`{parameter}`"
    if not parameter.type_name.startswith(str(c_name(scalar))):
        declared += (
            f", and {parameter.type_name} is {c_name(scalar)}{parameter.lanes if parameter.lanes > 1 else ''}"
        )
    if matching and parameter.lanes > 1:
        matching += str(parameter.lanes)
    other_fix = f", or declare it `{parameter.declared_as(matching)}`" if matching else ""
    converted = ("wb.to_device({}.get().astype(np.{}))" if resident else "{}.astype(np.{})").format(
        name, scalar.name
    )
    fix = f"Pass {converted}" if parameter.const else f"Convert it first, with {name} = {converted}"
    return ArgumentError(f"is {given.name}, but the kernel declares {declared}.\n{fix}{other_fix}.")


def fit(parameter: Parameter, given: np.dtype[Any], shape: tuple[int, ...], resident: bool = False) -> Lanes:
    """Raises `ArgumentError` unless the kernel would see the array's own values."""
    wanted = parameter.dtype
    if given.hasobject:
        raise ArgumentError(
            f"holds Python objects, but the kernel declares `{parameter}`.\nPass an array of numbers."
        )
    if wanted is None or 0 in shape:
        return Lanes.AS_IS
    if given.kind == "V" and wanted.kind == "V":
        in_use = (
            wanted
            if parameter.lanes != 3
            else np.dtype({"names": ["xyz"], "formats": [(wanted.base, 3)], "itemsize": wanted.itemsize})
        )
        if difference := structs.difference(given, in_use):
            raise ArgumentError(f"does not have the layout of `{parameter}`.\n{difference}")
        return Lanes.AS_IS
    scalar = structs.uniform_scalar(wanted)
    if scalar is None:
        raise ArgumentError(
            f"is {given.name}, but the kernel declares `{parameter}`.\nPass a structured array of np.dtype({wanted})."
        )
    count = wanted.itemsize // scalar.itemsize
    is_pair = (
        given.kind == "c" and scalar.kind == "f" and count % 2 == 0 and given.itemsize == 2 * scalar.itemsize
    )
    is_byte = given.kind in "bS" and scalar.itemsize == 1
    if not (given == scalar or given.name == scalar.name or is_pair or is_byte):
        raise _wrong_type(parameter, given, scalar, resident)
    if parameter.lanes in (3, 4) and shape[-1:] == (3,) and not is_pair:
        return Lanes.PADDED
    if parameter.lanes == 3:
        if shape[-1:] != (4,):
            raise ArgumentError(
                f"has shape {shape}, but the kernel declares `{parameter}`.\n"
                f"Give it a last axis of 3 or 4, as with {parameter.name}.reshape(-1, 3)."
            )
        return Lanes.AS_IS if parameter.const else Lanes.KEEP_FOURTH
    if math.prod(shape) * given.itemsize % wanted.itemsize:
        raise ArgumentError(
            f"has shape {shape}, which is no whole number of elements for `{parameter}`.\n"
            f"Give it a multiple of {count} values."
        )
    return Lanes.AS_IS
