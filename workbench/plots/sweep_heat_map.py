"""Time over two parameters."""

import math
from collections.abc import Sequence

import matplotlib
import numpy as np
from matplotlib.axis import Axis as PlotAxis
from matplotlib.colors import LogNorm
from matplotlib.figure import SubFigure
from matplotlib.patches import Rectangle

from ..core.analysis.tuning.curves import Axis
from ..core.analysis.tuning.results import Sweep
from ..core.units import format_seconds
from . import style

# Beyond these, cells have no room for text, nor every value for a tick.
MOST_COLUMNS, MOST_ROWS = 13, 13
_ROW_INCHES = 0.3
# Text lies on the cells, whose colours are the same in every theme.
_ON_BRIGHT, _ON_DARK = "#1a1a1a", "#f5f5f5"


def _across_and_up(axes: Sequence[Axis]) -> tuple[Axis, Axis]:
    first, second = axes
    return (second, first) if len(second.labels) > max(len(first.labels), MOST_ROWS) else (first, second)


def height(axes: Sequence[Axis]) -> float:
    return max(0.8 + _ROW_INCHES * min(len(_across_and_up(axes)[1].labels), MOST_ROWS), 2.0)


def label_values(target: PlotAxis, axis: Axis, most: int, length: int = 16) -> None:
    """Ticks at 0, 1, 2… for a parameter's values, at most `most` of them."""
    places = range(0, len(axis.labels), math.ceil(len(axis.labels) / most))
    target.set_ticks(places, [style.short(str(axis.labels[place]), length) for place in places])
    target.set_label_text(style.short(axis.name, 24))


def draw(figure: SubFigure, result: Sweep) -> None:
    across, up = _across_and_up(result.axes)
    cells = list(zip(result.trials, across.places, up.places, strict=True))
    times = np.full((len(up.labels), len(across.labels)), np.nan)
    for trial, x, y in cells:
        times[y, x] = trial.seconds or trial.estimate or np.nan
    low, high = (np.nanmin(times), np.nanmax(times)) if np.isfinite(times).any() else (1e-9, 1e-9)
    scale = LogNorm(low, max(high, 3 * low))
    axes = figure.subplots()
    image = axes.imshow(times, matplotlib.colormaps["viridis_r"], scale, aspect="auto", origin="lower")
    bar = figure.colorbar(image, ax=axes, label="time", pad=0.02)
    ticks = np.geomspace(low, max(high, 3 * low), 4).tolist()
    bar.set_ticks(ticks, labels=[format_seconds(tick) for tick in ticks])
    bar.minorticks_off()
    roomy = len(across.labels) <= MOST_COLUMNS and len(up.labels) <= MOST_ROWS
    size = 8.5 if len(across.labels) <= 8 else 7
    best = result.ranking[0]
    for trial, x, y in cells:
        seconds = times[y, x]
        if trial is best:
            axes.add_patch(Rectangle((x - 0.5, y - 0.5), 1, 1, fill=False, ec=style.RED, lw=2, clip_on=False))
        if np.isnan(seconds):
            text = trial.status.replace(" ", "\n") if roomy else "×"
            axes.text(x, y, text, ha="center", va="center", size=size, style="italic")
        elif roomy:
            text = "≈" * (trial.seconds is None) + format_seconds(seconds)
            colour = _ON_BRIGHT if scale(seconds) < 0.45 else _ON_DARK
            axes.text(x, y, text, ha="center", va="center", size=size, color=colour)
    label_values(axes.xaxis, across, MOST_COLUMNS, 96 // min(len(across.labels), MOST_COLUMNS))
    label_values(axes.yaxis, up, MOST_ROWS)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    estimated = "; ≈ is estimated from a part of the range" if roomy else "; slow points are estimated"
    axes.set_title("The best is outlined" + estimated * ("dropped" in result.counts))
