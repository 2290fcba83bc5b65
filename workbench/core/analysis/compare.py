"""Comparing one output with what is expected of it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import ArgumentError
from ..runtime.device_array import DeviceArray
from ..runtime.segments import Array

Mask = NDArray[np.bool_]

# By the size of the output's floats. They leave room for another order of summation and fused
# multiply-adds, but not for a missing term.
DEFAULT_RTOL = {2: 1e-2, 4: 1e-4, 8: 1e-10}
# A sum's rounding error follows the size of its terms, not of a result that is near zero. So the
# default atol is this share of rtol, times the expected values' typical (median) magnitude.
ATOL_SHARE = 0.25
# Elements compared at once, which bounds the temporary arrays.
_PIECE = 1 << 16
_SAMPLES = 1 << 14


@dataclass(frozen=True, eq=False)
class Difference:
    """An output that is not as expected. `wrong` marks the elements."""

    name: str
    actual: Array
    expected: Array
    wrong: Mask
    tolerance: str = ""

    @property
    def first(self) -> tuple[int, ...]:
        return tuple(map(int, np.unravel_index(np.argmax(self.wrong), self.wrong.shape)))

    @property
    def first_element(self) -> str:
        """`C[3, 7]`"""
        return f"{self.name}[{', '.join(map(str, self.first))}]" if self.first else self.name

    def __str__(self) -> str:
        count, index = int(np.count_nonzero(self.wrong)), self.first
        return (
            f"{self.first_element} is {self.actual[index]!s}, but should be {self.expected[index]!s}. "
            f"{count:,} of {self.wrong.size:,} elements {'is' if count == 1 else 'are'} wrong{self.tolerance}."
        )


def as_expected(name: str, value: Any, actual: Array) -> tuple[Array, Mask | None]:
    """An expected value in the output's shape, and which elements a masked array leaves out."""
    value = value.get() if isinstance(value, DeviceArray) else value
    masked = (
        np.ma.getmaskarray(value) if isinstance(value, np.ma.MaskedArray) and not value.dtype.names else None
    )
    expected = np.asarray(value)
    if expected.dtype.kind not in "biufcVS" or expected.dtype.names != actual.dtype.names:
        raise ArgumentError(f"{name} is {actual.dtype}, and cannot be compared with {value!r:.60}.")
    if masked is not None:
        # What lies under a mask is arbitrary, and must not count towards the tolerance. Zeros do not.
        expected = np.where(masked, np.zeros((), expected.dtype), expected)
    if expected.ndim == 0:
        return np.broadcast_to(expected, actual.shape), None
    # Kernels often take a matrix as a flat array. Two different matrix shapes are a mistake.
    is_flat = min(expected.squeeze().ndim, actual.squeeze().ndim) <= 1 and expected.size == actual.size
    if expected.shape != actual.shape and not is_flat:
        raise ArgumentError(
            f"{name} has shape {actual.shape}, but what is expected of it has shape {expected.shape}."
        )
    return expected.reshape(actual.shape), None if masked is None else masked.reshape(actual.shape)


def _typical_magnitude(expected: Array) -> float:
    # Random places: a fixed stride could land on one column only.
    places = (
        np.random.default_rng(0).integers(expected.size, size=_SAMPLES) if expected.size > _SAMPLES else ...
    )
    sample = np.abs(np.asarray(expected.flat[places], np.complex128))
    sample = np.sort(sample[np.isfinite(sample) & (sample > 0)])
    return float(sample[(sample.size - 1) // 2]) if sample.size else 0.0


def _tolerances(
    dtype: np.dtype[Any], expected: Array, rtol: float | None, atol: float | None
) -> tuple[float, float]:
    default = DEFAULT_RTOL.get(np.finfo(dtype).bits // 8, 0.0) if dtype.kind in "fc" else 0.0
    relative = default if rtol is None else rtol
    if atol is None:
        atol = ATOL_SHARE * min(relative, default) * _typical_magnitude(expected) if default else 0.0
    return relative, atol


def wrong_elements(
    actual: Array, expected: Array, rtol: float | None = None, atol: float | None = None
) -> Mask:
    """Integers must be equal, floats close; NaN matches NaN. A struct is wrong if any field is."""
    wrong = np.zeros(actual.shape, bool)
    if not wrong.size:
        return wrong
    if actual.dtype.names:
        for field in actual.dtype.names:
            wrong |= (
                wrong_elements(actual[field], expected[field], rtol, atol).reshape(*wrong.shape, -1).any(-1)
            )
        return wrong
    rtol, atol = _tolerances(actual.dtype, expected, rtol, atol)
    flat, got, wanted = wrong.reshape(-1), actual.reshape(-1), expected.reshape(-1)
    for start in range(0, flat.size, _PIECE):
        part = slice(start, start + _PIECE)
        a, b = got[part], wanted[part]
        with np.errstate(all="ignore"):
            if a.dtype.kind == "f" and b.dtype.kind != "c":
                b = b.astype(a.dtype, copy=False)
            if not (differ := a != b).any():
                continue
            if a.dtype.kind == "f" and a.itemsize == 2:
                a, b = a.astype(np.float32), b.astype(np.float32)
            # This settles nearly every piece in a third of `isclose`'s time, and none with an infinity or NaN.
            if a.dtype.kind in "fc" and (np.abs(a - b) < np.abs(b) * rtol + atol).all():
                continue
            inexact = rtol or atol or a.dtype.kind in "fc"
            flat[part] = ~np.isclose(a, b, rtol, atol, equal_nan=True) if inexact else differ
    return wrong


def all_close(actual: Array, expected: Array, rtol: float | None = None, atol: float | None = None) -> bool:
    return not wrong_elements(actual, expected, rtol, atol).any()


def compare(
    name: str, actual: Array, value: Any, rtol: float | None, atol: float | None
) -> Difference | None:
    expected, masked = as_expected(name, value, actual)
    wrong = wrong_elements(actual, expected, rtol, atol)
    if masked is not None:
        wrong &= ~masked
    if not wrong.any():
        return None
    relative, absolute = (0, 0) if actual.dtype.names else _tolerances(actual.dtype, expected, rtol, atol)
    tolerance = f" (rtol={relative:.2g}, atol={absolute:.2g})" if relative or absolute else ""
    return Difference(name, actual, expected, wrong, tolerance)
