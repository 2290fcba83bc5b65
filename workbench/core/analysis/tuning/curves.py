"""Trials arranged along their parameters: axes, scaling curves, and where curves cross."""

import itertools
import math
import numbers
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ..medians import LEAST_CHANGE
from .space import Label, Space
from .trial import Trial

# Seconds by size.
Curve = dict[float, float]


@dataclass(frozen=True)
class Axis:
    """A parameter that varies. `places` has each trial's index into `labels`, which rise if `numeric`."""

    name: str
    labels: tuple[Label, ...]
    places: tuple[int, ...]
    numeric: bool


@dataclass(frozen=True)
class Crossover:
    """Near `size`, interpolated between two measured ones, `after` overtakes `before`."""

    size: float
    seconds: float
    before: str
    after: str


def _is_number(label: Label) -> bool:
    return isinstance(label, numbers.Real) and not isinstance(label, bool)


def _axis(name: str, each: Sequence[Label], order: Sequence[Label]) -> Axis:
    used = set(each)
    labels = [label for label in dict.fromkeys(order) if label in used]
    if all(label is None or _is_number(label) for label in labels):
        labels.sort(key=lambda label: -math.inf if label is None else float(label))
    index = {label: place for place, label in enumerate(labels)}
    return Axis(name, tuple(labels), tuple(index[label] for label in each), all(map(_is_number, labels)))


def axes(space: Space, trials: Sequence[Trial]) -> list[Axis]:
    """The parameters that vary, or else the first. One whose values are ranges has an axis for each dimension."""
    found = []
    for number, (name, values, labels) in enumerate(
        zip(space.names, space.values, space.labels, strict=True)
    ):
        indices = [trial.position[number] for trial in trials]
        ranges = [value for value in values if value is not None]
        is_range = all(type(value) is tuple and all(type(n) is int for n in value) for value in ranges)
        if is_range and len(lengths := set(map(len, ranges))) == 1:
            for dimension in range(lengths.pop()):
                each = [values[index] and values[index][dimension] for index in indices]
                found.append(_axis(f"{name}[{dimension}]", each, each))
        else:
            found.append(_axis(name, [labels[index] for index in indices], labels))
    return [axis for axis in found if len(axis.labels) > 1] or found[:1]


def size_axis(found: Sequence[Axis]) -> Axis | None:
    """The numeric parameter with the widest span, which is taken to be the problem's size."""
    spans = {
        axis: float(axis.labels[-1] or 0) / max(float(axis.labels[0] or 0), 1.0)
        for axis in found
        if axis.numeric
    }
    return max(spans, key=spans.__getitem__, default=None)


def curves(trials: Sequence[Trial], found: Sequence[Axis], *, transfers: bool = False) -> dict[str, Curve]:
    """Time over size, for each combination of the parameters that are not numbers, at the best of the rest."""
    size, kinds = size_axis(found), [axis for axis in found if not axis.numeric]
    result: dict[str, Curve] = {}
    for number, trial in enumerate(trials):
        if size is not None and trial.seconds:
            labels = ((axis.name, axis.labels[axis.places[number]]) for axis in kinds)
            name = ", ".join(label if isinstance(label, str) else f"{key}={label}" for key, label in labels)
            curve, x = result.setdefault(name, {}), float(size.labels[size.places[number]] or 0)
            curve[x] = min(trial.seconds + transfers * (trial.transfers or 0.0), curve.get(x, math.inf))
    return {name: dict(sorted(curve.items())) for name, curve in result.items()}


def _meeting(a: Curve, b: Curve, sizes: Sequence[float]) -> tuple[float, float]:
    """Where `b` falls below `a` for the last time, on logarithmic scales where the sizes allow."""
    low, high = next(pair for pair in list(itertools.pairwise(sizes))[::-1] if a[pair[0]] <= b[pair[0]])
    before, after = math.log(b[low] / a[low]), math.log(b[high] / a[high])
    share = before / (before - after)
    size = low * (high / low) ** share if low > 0 else low + share * (high - low)
    return size, a[low] * (a[high] / a[low]) ** share


def crossovers(found: Mapping[str, Curve]) -> list[Crossover]:
    """Each change of the fastest curve. A lead within the noise of timings is no change."""
    sizes = sorted({size for curve in found.values() for size in curve})
    result: list[Crossover] = []
    leader = None
    for size in sizes:
        here = sorted((curve[size], name) for name, curve in found.items() if size in curve)
        (fastest, name), others = here[0], {other: seconds for seconds, other in here[1:]}
        rival = others.get(leader, 0.0) if leader is not None else min(others.values(), default=0.0)
        if rival > fastest * (1 + LEAST_CHANGE):
            if leader is not None:
                a, b = found[leader], found[name]
                shared = [x for x in sizes if x <= size and x in a and x in b]
                if any(a[x] <= b[x] for x in shared):
                    result.append(Crossover(*_meeting(a, b, shared), leader, name))
            leader = name
    return result
