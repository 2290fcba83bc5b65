"""OpenCL C's built-in types as NumPy types."""

import re
from typing import Any

import numpy as np

# A type's dtype, and its lanes if it is a vector, else 1.
Element = tuple[np.dtype[Any], int]

SCALARS: dict[str, np.dtype[Any]] = {
    name: np.dtype(code)
    for name, code in {
        "char": "i1",
        "uchar": "u1",
        "short": "i2",
        "ushort": "u2",
        "int": "i4",
        "uint": "u4",
        "long": "i8",
        "ulong": "u8",
        "half": "f2",
        "float": "f4",
        "double": "f8",
        "bool": "?",
    }.items()
}
LANES = (2, 3, 4, 8, 16)

_ATOMIC_OR_SIGNED = re.compile(r"^(?:atomic_|signed )")
_NAME = re.compile(r"([a-z]+?)(2|3|4|8|16)?")


def builtin_type(name: str) -> Element | None:
    """A three-vector takes the room of four."""
    match = _NAME.fullmatch(_ATOMIC_OR_SIGNED.sub("", name).replace("unsigned ", "u"))
    if match is None or match[1] not in SCALARS:
        return None
    scalar, lanes = SCALARS[match[1]], int(match[2] or 1)
    return (scalar, 1) if lanes == 1 else (np.dtype((scalar, (4 if lanes == 3 else lanes,))), lanes)


def c_name(dtype: np.dtype[Any]) -> str | None:
    """The scalar type that matches a dtype, in either byte order."""
    return next((name for name, scalar in SCALARS.items() if scalar == dtype.newbyteorder("=")), None)
