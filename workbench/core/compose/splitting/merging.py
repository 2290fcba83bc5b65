"""Merging what several devices wrote into their copies of one array."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ...runtime.mapping import Bytes, libc
from ...runtime.segments import Array

# Nearly every piece is changed by one device at most, and then needs no look at its elements.
PIECE = 256 << 10


class Conflict(NamedTuple):
    """The copies `first` and `second` changed the element at the flat `index` to different values."""

    index: int  # type: ignore[assignment]
    first: int
    second: int


def raw(array: Array) -> Bytes:
    """The bytes of a contiguous array."""
    return array.reshape(-1).view(np.uint8)


def _unit(dtype: np.dtype[Any]) -> int:
    """The bytes that count as one value: work-items may write the fields of one structure separately."""
    if dtype.names:
        return int(np.gcd.reduce([dtype.itemsize, *(_unit(dtype[name].base) for name in dtype.names)]))
    return dtype.itemsize // (2 if dtype.kind == "c" else 1) if dtype.kind in "biufc" else 1


def merge(original: Array, copies: Sequence[Array]) -> Conflict | None:
    """Bring every change into `copies[0]`, unless two disagree. All are contiguous and of one type."""
    unit = f"u{_unit(original.dtype)}"
    before, *after = map(raw, (original, *copies))
    base, *addresses = (array.ctypes.data for array in (before, *after))
    for start in range(0, len(before), PIECE):
        size = min(PIECE, len(before) - start)
        others = [n for n in range(1, len(after)) if libc.memcmp(base + start, addresses[n] + start, size)]
        if not others:
            continue
        old, *new = (array[start : start + size].view(unit) for array in (before, *after))
        if len(others) == 1 and not libc.memcmp(base + start, addresses[0] + start, size):
            new[0][...] = new[others[0]]
            continue
        for n in others:
            changed = new[n] != old
            clashes = changed & (new[0] != old) & (new[0] != new[n])
            if clashes.any():
                at = int(clashes.argmax())
                earlier = next((m for m in others if m < n and new[m][at] != old[at]), 0)
                return Conflict((start + at * old.itemsize) // original.itemsize, earlier, n)
            np.copyto(new[0], new[n], where=changed)
    return None
