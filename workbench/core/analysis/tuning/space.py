"""The points to try: every combination of some parameters' values."""

import itertools
import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from typing import Any

import numpy as np

from ...devices.model import Device
from ...errors import ArgumentError
from ...kernels.kernel import Kernel
from ...runtime.queues import Queue

# A point, as the place of each parameter's value in its list.
Position = tuple[int, ...]
# A value as files and tables hold it.
Label = bool | int | float | str | None

MOST_VALUES = 100_000
# Listing this many takes seconds, even if nearly all are skipped.
MOST_LISTED = 1_000_000

_EXAMPLE = '{"bx": [16, 64], "ROWS": [1, 4]}'


def _label(value: Any) -> Label:
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or type(value) in (bool, int, str) or (type(value) is float and math.isfinite(value)):
        return value  # type: ignore[no-any-return]
    if isinstance(value, Queue | Device):
        return (value.device if isinstance(value, Queue) else value).id
    if isinstance(value, Kernel):
        return " ".join([value.name, *(f"{name}={text}" for name, text in value.program.defines.items())])
    if isinstance(value, tuple | list):
        return f"({', '.join(str(_label(part)) for part in value)})"
    if hasattr(value, "shape") and not isinstance(value, type | np.dtype):
        return f"array {value.shape}"
    return str(getattr(value, "__name__", value))


def _distinct(labels: list[Label]) -> tuple[Label, ...]:
    """Two kernels may share a name."""
    seen: Counter[str] = Counter()
    found = []
    for label in labels:
        seen[repr(label)] += 1
        found.append(label if (count := seen[repr(label)]) == 1 else f"{label} #{count}")
    return tuple(found)


def _values(name: object, given: object) -> tuple[Any, ...]:
    if not isinstance(name, str):
        raise ArgumentError(f"A space names its parameters with strings, as in {_EXAMPLE}, but has {name!r}.")
    if isinstance(given, str | bytes) or not isinstance(given, Iterable) or getattr(given, "ndim", 1) == 0:
        raise ArgumentError(f"{name} needs a list of values, but is {given!r:.60}. For one, write [value].")
    values = list(itertools.islice(given, MOST_VALUES + 1))
    if not 0 < len(values) <= MOST_VALUES:
        count = "more" if values else "none"
        raise ArgumentError(f"{name} needs 1 to {MOST_VALUES:,} values, but has {count}.")
    if isinstance(given, Set):
        values.sort(key=lambda value: (0, value) if isinstance(value, int | float) else (1, str(value)))
    once = {
        (type(value), value) if isinstance(value, int | float | str | np.number) else id(value): value
        for value in values
    }
    return tuple(once.values())


class Space:
    """`values` and `labels` have a tuple for each of `names`. A value listed twice counts once."""

    def __init__(self, given: Mapping[str, Iterable[Any]]) -> None:
        if not isinstance(given, Mapping) or not given:
            raise ArgumentError(
                f"A space maps each parameter's name to its values, as in {_EXAMPLE}, but is {given!r:.60}."
            )
        self.names = tuple(given)
        self.values = tuple(_values(name, values) for name, values in given.items())
        self.labels = tuple(_distinct([_label(value) for value in values]) for values in self.values)
        self.shape = tuple(map(len, self.values))
        self.size = math.prod(self.shape)

    def positions(self, advice: str) -> Iterator[Position]:
        """Every point. `advice` says what to do if there are too many."""
        if self.size > MOST_LISTED:
            raise ArgumentError(
                f"The space has {self.size:,} points, and at most {MOST_LISTED:,} can be listed. {advice}"
            )
        return itertools.product(*map(range, self.shape))

    def _pick(self, lists: Sequence[Sequence[Any]], position: Position) -> dict[str, Any]:
        return {name: each[index] for name, each, index in zip(self.names, lists, position, strict=True)}

    def point(self, position: Position) -> dict[str, Any]:
        return self._pick(self.values, position)

    def labelled(self, position: Position) -> dict[str, Label]:
        return self._pick(self.labels, position)

    def position_of(self, labelled: Mapping[str, Label]) -> Position | None:
        try:
            return tuple(
                each.index(labelled[name]) for name, each in zip(self.names, self.labels, strict=True)
            )
        except (KeyError, ValueError):
            return None

    def describe(self, position: Position) -> str:
        """`bx=16, ROWS=4`"""
        return ", ".join(f"{name}={label}" for name, label in self.labelled(position).items())
