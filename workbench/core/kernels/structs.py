"""Whether a structured dtype has the layout of a kernel's struct."""

import bisect
import functools
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np


class _Leaf(NamedTuple):
    """One scalar field, or an array of them."""

    offset: int
    end: int
    path: str
    scalar: np.dtype[Any]

    def __str__(self) -> str:
        count = (self.end - self.offset) // self.scalar.itemsize
        return f"{self.path} is {self.scalar.name}{f'[{count}]' if count > 1 else ''} at byte {self.offset}"


def field_of(dtype: np.dtype[Any], name: str) -> tuple[np.dtype[Any], int]:
    """A field's type and offset."""
    assert dtype.fields is not None
    return dtype.fields[name][:2]


def _leaves(dtype: np.dtype[Any], offset: int = 0, path: str = "") -> Iterator[_Leaf]:
    base = dtype.base
    if base.kind == "c":
        base = np.dtype(f"{base.byteorder}f{base.itemsize // 2}")
    if base.names is None:
        if base.kind != "V":
            yield _Leaf(offset, offset + dtype.itemsize, path, np.dtype("i1") if base.kind == "S" else base)
        return
    for index in range(math.prod(dtype.shape)):
        prefix = f"{path}[{index}]." if dtype.shape else f"{path}." if path else ""
        for name in base.names:
            field, start = field_of(base, name)
            yield from _leaves(field, offset + index * base.itemsize + start, prefix + name)


def _alike(a: np.dtype[Any], b: np.dtype[Any]) -> bool:
    return a.name == b.name or (a.itemsize == b.itemsize == 1 and "b" in a.kind + b.kind)


def _first_difference(given: list[_Leaf], wanted: list[_Leaf]) -> str | None:
    by_name = {leaf.path: leaf for leaf in given}
    for leaf in wanted:
        namesake = by_name.get(leaf.path)
        if namesake is not None and namesake.offset != leaf.offset:
            return f"In the kernel {leaf}; in the array {namesake}."
        position = leaf.offset
        while position < leaf.end:
            index = bisect.bisect_right(given, position, key=lambda other: other.offset) - 1
            other = given[index] if index >= 0 and position < given[index].end else None
            if other is None:
                return f"In the kernel {leaf}; the array has no field at byte {position}."
            if not _alike(other.scalar, leaf.scalar) or (position - other.offset) % leaf.scalar.itemsize:
                return f"In the kernel {leaf}; in the array {other}."
            position = other.end
    return None


@functools.lru_cache(maxsize=256)
def difference(given: np.dtype[Any], wanted: np.dtype[Any]) -> str | None:
    """How two layouts differ, if they do. Fields may have other names, and may fill the struct's padding."""
    leaves = sorted(_leaves(given), key=lambda leaf: leaf.offset)
    if len({leaf.scalar.isnative for leaf in leaves if leaf.scalar.itemsize > 1}) > 1:
        return "Its fields mix byte orders."
    found = [] if given.names is None else [_first_difference(leaves, list(_leaves(wanted)))]
    if given.itemsize != wanted.itemsize:
        found.append(
            f"An element has {wanted.itemsize} bytes in the kernel and {given.itemsize} in the array."
        )
    if not any(found):
        return None
    fix = [f"This dtype matches: np.dtype({wanted})."] if wanted.names else []
    return "\n".join(filter(None, found + fix))


@functools.lru_cache(maxsize=256)
def uniform_scalar(dtype: np.dtype[Any]) -> np.dtype[Any] | None:
    """The one scalar type that fills a struct with no padding, as in `struct { float x, y; }`."""
    leaves = list(_leaves(dtype))
    filled = sum(leaf.end - leaf.offset for leaf in leaves) == dtype.itemsize
    return leaves[0].scalar if filled and len({leaf.scalar for leaf in leaves}) == 1 else None
