"""The patterns around every array that show a write just outside it.

A block of memory is laid out as `guard | array | guard | spare`.
"""

import functools
import random
from typing import NamedTuple

import numpy as np

from .mapping import Bytes

# One page, which also keeps the array aligned for every driver.
GUARD = 4096


class Damage(NamedTuple):
    """A changed guard. `nearest` and `farthest` count bytes from the array's edge."""

    past_end: bool
    nearest: int
    farthest: int


@functools.lru_cache(maxsize=256)
def pattern(block: int) -> bytes:
    """A block's guard, made to change under `=`, `+=` and `*=` whatever the element type.

    Read as half, float or double, it is finite and never 0 or 1. Eight bytes of values near 1
    alternate with eight of tiny negative ones, which even a very small addition changes. The
    rest is random, so that copying one block's guard to another shows too.
    """
    guard = np.frombuffer(random.Random(block).randbytes(GUARD), np.uint8) % 0x50 + 0x90
    guard[0] = 0x90 + block % 0x50
    guard.reshape(-1, 2, 4, 2)[..., 1] = [[0x3F], [0x8F]]
    return bytes(guard.data)


def paint(span: Bytes, size: int, block: int) -> None:
    """Put the guards around an array of `size` bytes."""
    memory = span.data
    memory[:GUARD] = memory[GUARD + size : 2 * GUARD + size] = pattern(block)


def around(span: Bytes, size: int) -> tuple[memoryview, memoryview]:
    """The guards before and after an array of `size` bytes."""
    return span.data[:GUARD], span.data[GUARD + size : 2 * GUARD + size]


def inspect(before: memoryview, after: memoryview, block: int) -> Damage | None:
    """How the guards differ from the block's pattern, if they do."""
    expected = pattern(block)
    # `startswith` is memcmp; comparing memoryviews goes byte by byte.
    past_end = not expected.startswith(after)
    if not past_end and expected.startswith(before):
        return None
    differs = np.frombuffer(after if past_end else before, np.uint8) != np.frombuffer(expected, np.uint8)
    distances = np.flatnonzero(differs if past_end else differs[::-1])
    return Damage(past_end, int(distances[0]), int(distances[-1]))
