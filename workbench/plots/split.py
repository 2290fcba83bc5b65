"""A split launch: its shares from run to run, and the timeline of the last."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import SubFigure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from ..core.compose.splitting.split import Split
from ..core.errors import ArgumentError
from . import split_run, style

# Gaps between more bars than these only flicker.
MOST_WITH_GAPS = 40


def _shares(axes: Axes, split: Split) -> None:
    shares = np.array([run.shares for run in split.history])
    numbers = np.arange(split.runs - len(shares), split.runs) + 1
    width = 0.85 if len(shares) <= MOST_WITH_GAPS else 1
    # The first device is on top, as in the timeline, whose labels serve as the legend.
    for index, (share, above) in enumerate(zip(shares.T, shares.cumsum(axis=1).T, strict=True)):
        axes.bar(numbers, share, width, bottom=1 - above, color=style.colour(index), linewidth=0)
    axes.set(xlabel="run", ylabel="share of the range", ylim=(0, 1), title="Shares")
    axes.set_xlim(numbers[0] - 0.6, numbers[-1] + 0.6)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1, nbins=8))
    axes.yaxis.set_major_formatter(PercentFormatter(1))


def height(*splits: Split) -> float:
    return sum(split_run.height(*list(split.history)[-1:]) for split in splits)


def draw(figure: SubFigure, *splits: Split) -> None:
    if not all(split.history for split in splits):
        raise ArgumentError("A split has nothing to plot until it has run. Call its .run() first.")
    names = ", ".join(dict.fromkeys(split.name for split in splits))
    style.title(figure, names, *(device for split in splits for device in split.devices))
    grid = figure.subplots(len(splits), 2, squeeze=False, width_ratios=(2, 3))
    for (left, right), split in zip(grid, splits, strict=True):
        _shares(left, split)
        split_run.timeline(right, split.history[-1])
        right.set_title(f"Run {split.runs}: kernels in colour, the rest in grey")
