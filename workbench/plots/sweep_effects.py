"""Each parameter's effect: every point's time over its value, and the best time at each value."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.figure import SubFigure

from ..core.analysis.tuning.curves import Axis
from ..core.analysis.tuning.results import Sweep
from . import style
from .sweep_heat_map import label_values

MOST_COLUMNS = 4
# Characters that fit under all of a row's panels.
_ROW_LENGTH = 90


def _grid(count: int) -> tuple[int, int]:
    rows = math.ceil(count / MOST_COLUMNS)
    return rows, math.ceil(count / rows)


def height(axes: Sequence[Axis]) -> float:
    return 0.6 + 2.0 * _grid(len(axes))[0]


def draw(figure: SubFigure, result: Sweep) -> None:
    rows, columns = _grid(len(result.axes))
    panels = figure.subplots(rows, columns, sharey=True, squeeze=False).ravel()
    measured = np.array([trial.seconds or np.nan for trial in result.trials])
    estimated = np.array([trial.estimate or np.nan for trial in result.trials])
    best = next(index for index, trial in enumerate(result.trials) if trial is result.ranking[0])
    jitter = np.random.default_rng(0).uniform(-0.17, 0.17, measured.size)
    for panel, axis in zip(panels, result.axes, strict=False):
        places = np.array(axis.places)
        panel.plot(
            places + jitter, measured, "o", ms=3.5, color=style.BLUE, alpha=0.6, mew=0, label="a point"
        )
        if np.isfinite(estimated).any():
            label = "estimated from a part of its range"
            panel.plot(places + jitter, estimated, "o", ms=3, mfc="none", mec=style.INK, mew=0.5, label=label)
        least = np.full(len(axis.labels), np.nan)
        np.fmin.at(least, places, measured)
        line = "-" if axis.numeric else "none"
        panel.plot(least, marker="_", ms=12, ls=line, color=style.ORANGE, label="fastest at this value")
        panel.plot(places[best], measured[best], "*", ms=10, color=style.RED, label="best")
        panel.set(yscale="log", xlim=(-0.5, len(axis.labels) - 0.5))
        room = _ROW_LENGTH // columns
        longest = min(max(len(str(label)) for label in axis.labels), 14) + 1
        most = max(room // longest, 2) if axis.numeric else room // 2
        label_values(panel.xaxis, axis, most, 14)
        if not axis.numeric and longest * len(axis.labels) > room:
            panel.tick_params(axis="x", labelrotation=30)
        panel.grid(axis="y")
    for panel in panels[len(result.axes) :]:
        panel.remove()
    for panel in panels[::columns]:
        panel.set_ylabel("time")
    low, high = panels[0].get_ylim()
    panels[0].set_ylim(low / 1.1, max(high, 3 * low))
    style.log_ticks(panels[0].yaxis, style.seconds_formatter())
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=4)
