"""Kernels under their roofs, and the share of each ceiling that they use."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import SubFigure
from matplotlib.ticker import PercentFormatter

from ..core.analysis.rates import format_share
from ..core.analysis.roofline import Point, Roofline
from . import style
from .roofs import draw_roofs

_MARKERS = "osD^vP"
# A bar far beyond its ceiling is drawn cut off.
LONGEST_BAR = 1.5


def height(*results: Roofline) -> float:
    return max(3.4, 1.2 + 0.4 * sum(len(result.points) for result in results))


def _shares(axes: Axes, points: Sequence[Point]) -> None:
    rows = np.arange(len(points))
    for shift, label, colour, shares in (
        (-0.18, "bandwidth", style.BLUE, [point.memory_share for point in points]),
        (0.18, "arithmetic", style.ORANGE, [point.compute_share for point in points]),
    ):
        bars = axes.barh(rows + shift, np.minimum(shares, LONGEST_BAR), 0.34, color=colour, label=label)
        axes.bar_label(bars, [format_share(share) for share in shares], padding=3)
    axes.axvline(1, color=style.FAINT, zorder=0)
    axes.set_yticks(rows, [style.short(point.name, 22) for point in points])
    axes.tick_params(axis="y", length=0)
    top = 1.3 * min(max(1, *(point.fraction for point in points)), LONGEST_BAR)
    axes.set(
        xlim=(0, top),
        ylim=(max(len(points), 3) - 0.5, -0.5),
        xticks=(0, 0.5, 1),
        xlabel="share of the ceiling",
    )
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.legend(
        loc="lower right", bbox_to_anchor=(1, 1), ncols=2, borderaxespad=0, handlelength=1, columnspacing=1
    )


def draw(figure: SubFigure, *results: Roofline) -> None:
    whole = Roofline(tuple(point for result in results for point in result.points))
    points, devices = whole.points, [found.device for found in whole.peaks]
    style.title(figure, f"Roofline of {points[0].name}" if len(points) == 1 else "Roofline", *devices)
    axes, right = figure.subplots(1, 2, width_ratios=(5, 2))
    # A kernel with no arithmetic, or no traffic, has only its bars.
    placed = [point for point in points if 0 < point.intensity < math.inf]
    draw_roofs(axes, whole.peaks, [(point.intensity, point.rate) for point in placed])
    origins = dict.fromkeys(origin for point in points for origin in (point.flops_from, point.bytes_from))
    axes.set_title(f"Roofs and times measured; work {' or '.join(origins)}")
    marks = []
    for index, point in enumerate(placed):
        colour = style.colour(devices.index(point.peaks.device) if len(devices) > 1 else index)
        marker, label = _MARKERS[index % len(_MARKERS)], style.short(point.name, 22)
        marks += axes.plot(point.intensity, point.rate, marker, color=colour, markersize=8, label=label)
    if marks:
        figure.legend(handles=marks, loc="outside lower center", ncols=min(len(marks), 4))
    _shares(right, points)
