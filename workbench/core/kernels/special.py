"""Arguments that are neither numbers nor plain arrays: local memory, samplers and images."""

import operator
from dataclasses import dataclass
from typing import Any

from ..errors import ArgumentError
from ..runtime.messages import Sampler

ADDRESSING = ("none", "clamp_to_edge", "clamp", "repeat", "mirrored_repeat")
FILTERS = ("nearest", "linear")


@dataclass(frozen=True)
class Local:
    count: int

    def __repr__(self) -> str:
        return f"wb.local({self.count})"


@dataclass(frozen=True, eq=False)
class Image:
    array: Any
    normalized: bool


def local(count: int) -> Local:
    """Local memory of `count` elements (not bytes) of the parameter's type."""
    if not hasattr(count, "__index__") or getattr(count, "shape", ()) != () or operator.index(count) < 0:
        raise ArgumentError(f"wb.local takes a number of elements, 0 or more, but got {count!r:.60}.")
    return Local(operator.index(count))


def sampler(normalized: bool = False, addressing: str = "clamp_to_edge", filter: str = "nearest") -> Sampler:
    """The argument for a `sampler_t` parameter. With `normalized`, coordinates run from 0 to 1."""
    for name, value, choices in (("addressing", addressing, ADDRESSING), ("filter", filter, FILTERS)):
        if value not in choices:
            raise ArgumentError(f"A sampler's {name} is one of {', '.join(choices)}, but got {value!r}.")
    if addressing.endswith("repeat") and not normalized:
        raise ArgumentError(f"The addressing {addressing!r} needs normalized=True.")
    return Sampler(bool(normalized), addressing, filter)


def image(array: Any, *, normalized: bool) -> Image:
    """An array of 8- or 16-bit integers as an image, where the source does not show how it is read.

    `normalized` pixels are for `read_imagef`, which scales them to 0..1 (or -1..1); the others are
    for `read_imagei` and `read_imageui`.
    """
    return Image(array, bool(normalized))
