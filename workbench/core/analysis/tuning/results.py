"""What `sweep` and `tune` return."""

import os
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from ...devices.model import Device
from ...kernels.launch import Runnable
from ...units import format_seconds, plural
from . import curves, export
from .space import Space
from .trial import Status, Trial

if TYPE_CHECKING:
    import pandas as pd


def _by_time(trials: tuple[Trial, ...]) -> tuple[Trial, ...]:
    timed = (trial for trial in trials if trial.seconds is not None)
    return tuple(sorted(timed, key=lambda trial: trial.seconds or 0.0))


@dataclass(frozen=True, eq=False, repr=False)
class Sweep:
    """`trials` are in the order of the space. `skipped` counts the points that had no launch."""

    name: str
    space: Space
    trials: tuple[Trial, ...]
    skipped: int
    wall: float
    interrupted: bool

    @property
    def counts(self) -> dict[Status, int]:
        """How many points had each status."""
        return dict(Counter(trial.status for trial in self.trials).most_common())

    @property
    def devices(self) -> tuple[Device, ...]:
        return tuple(dict.fromkeys(trial.device for trial in self.trials if trial.device))

    @cached_property
    def ranking(self) -> tuple[Trial, ...]:
        """The timed points, fastest first."""
        return _by_time(self.trials)

    @cached_property
    def axes(self) -> list[curves.Axis]:
        return curves.axes(self.space, self.trials)

    def crossovers(self, *, transfers: bool = False) -> list[curves.Crossover]:
        """The sizes at which another device or kernel becomes the fastest, perhaps counting transfers."""
        return curves.crossovers(curves.curves(self.trials, self.axes, transfers=transfers))

    def to_dataframe(self) -> "pd.DataFrame":
        """A row for each point: its parameters, status, time in seconds and so on. It needs pandas."""
        return export.dataframe(self.space, self.trials)

    def to_csv(self, path: str | os.PathLike[str] | None = None) -> str:
        """The table of `to_dataframe` as CSV text, also written to `path` if given."""
        return export.saved(export.csv_text(self.space, self.trials), path)

    def to_t4(self, path: str | os.PathLike[str] | None = None) -> str:
        """JSON text in the T4 format for tuning results, also written to `path` if given."""
        return export.saved(export.t4_text(self.space, self.trials, isinstance(self, Tuning)), path)

    def _extent(self) -> str:
        others = [f"{count:,} {status}" for status, count in self.counts.items() if status != "ok"]
        notes = ", ".join([*others, *["interrupted"] * self.interrupted])
        return plural(len(self.trials), "point") + (f" ({notes})" if notes else "")

    def __repr__(self) -> str:
        fastest, slowest = (format_seconds(self.ranking[end].seconds or 0.0) for end in (0, -1))
        return f"<Sweep {self.name}: {self._extent()}, {fastest} to {slowest}>"


@dataclass(frozen=True, eq=False, repr=False)
class Tuning(Sweep):
    """`launch` is the winner's, on the user's own arrays. `finalists` were timed in turns, best first.

    `checked_by` says what the points' outputs were compared with.
    """

    launch: Runnable
    finalists: tuple[Trial, ...]
    checked_by: str

    @property
    def best(self) -> dict[str, Any]:
        """The fastest right point."""
        return dict(self.finalists[0].point)

    @property
    def seconds(self) -> float:
        """The winner's median time."""
        return self.finalists[0].seconds or 0.0

    @cached_property
    def ranking(self) -> tuple[Trial, ...]:
        """The finalists as they finished, and then the other timed points, fastest first."""
        placed = {trial.position for trial in self.finalists}
        return (*self.finalists, *(trial for trial in _by_time(self.trials) if trial.position not in placed))

    def __repr__(self) -> str:
        point = self.space.describe(self.finalists[0].position)
        return f"<Tuning {self.name}: {format_seconds(self.seconds)} at {point}, of {self._extent()}>"
