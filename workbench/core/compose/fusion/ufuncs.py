"""A ufunc's call, with the types that NumPy would compute it in."""

from typing import Any

import numpy as np

from .graph import BOOL, INT64, UINT64, DType, Untraceable
from .operations import COMPARISONS, TEMPLATES
from .scalars import Scalar, is_number, plain
from .tracing import Traced, apply, operand_type


def call(ufunc: np.ufunc, inputs: tuple[Any, ...]) -> Traced:
    name, given = ufunc.__name__, tuple(map(operand_type, inputs))
    if not any((name, kind) in TEMPLATES for kind in "biuf") and ufunc is not np.square:
        raise Untraceable(f"the ufunc {name} cannot be traced. Write it with others, or call it outside.")
    try:
        *types, result = ufunc.resolve_dtypes((*given, None))
    except TypeError as error:
        raise Untraceable(f"np.{name}: {error}") from None
    if ufunc is np.square:
        name, inputs, types = "multiply", inputs * 2, types * 2
    elif name.startswith("logical_"):
        types = [BOOL] * len(types)
    elif name in COMPARISONS and types[0].kind in "iu":
        return _compare_integers(ufunc, inputs, types)
    elif name == "power" and result.kind == "i" and is_number(plain(inputs[1])) and inputs[1] < 0:
        raise Untraceable(f"integers cannot be raised to the negative power {inputs[1]}. Use astype first.")
    if (name, types[0].kind) not in TEMPLATES:
        raise Untraceable(f"np.{name} of {types[0]} cannot be traced. Convert to floats with astype first.")
    return apply(name, inputs, types, result)


def _compare_integers(ufunc: np.ufunc, inputs: tuple[Any, ...], types: list[DType]) -> Traced:
    """NumPy compares integers by their true values, where C would convert one to the other's type."""
    for side, value in enumerate(inputs):
        limits = np.iinfo(types[side])
        if type(plain(value)) is int and (isinstance(value, Scalar) or not limits.min <= value <= limits.max):
            types[side] = UINT64 if plain(value) > np.iinfo(INT64).max else INT64
            types[1 - side] = UINT64 if types[1 - side] == UINT64 else INT64
    if types[0] == types[1]:
        return apply(ufunc.__name__, inputs, types, BOOL)
    signed = types.index(INT64)
    unsigned = [value.astype(UINT64) if hasattr(value, "astype") else value % 2**64 for value in inputs]
    if_negative = bool(ufunc(signed, 1 - signed))
    as_unsigned = apply(ufunc.__name__, unsigned, [UINT64] * 2, BOOL)
    return apply("where", (inputs[signed] < 0, if_negative, as_unsigned), [BOOL] * 3, BOOL)
