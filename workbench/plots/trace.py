"""When each work-group ran, and achieved against theoretical occupancy."""

import heapq

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, to_rgba
from matplotlib.figure import SubFigure
from matplotlib.ticker import MaxNLocator, PercentFormatter
from numpy.typing import NDArray

from ..core.analysis.trace import Times, Trace
from ..core.units import time_unit
from . import style

BINS = 400
# More work-groups than this are too thin to tell apart.
MOST_BARS = 2000
_SHADES = LinearSegmentedColormap.from_list("resident", [to_rgba(style.BLUE, 0), to_rgba(style.BLUE, 1)])


def height(*results: Trace) -> float:
    return 3.9 * len(results)


def _mean_resident(starts: Times, ends: Times, edges: Times) -> Times:
    """The mean number of the intervals that are open, between each pair of edges."""

    def elapsed(moments: Times) -> Times:
        ordered = np.sort(moments)
        passed = np.searchsorted(ordered, edges)
        total: Times = passed * edges - np.append(0, np.cumsum(ordered))[passed]
        return total

    means: Times = np.diff(elapsed(starts) - elapsed(ends)) / np.diff(edges)
    return means


def _rows(starts: Times, ends: Times) -> NDArray[np.int64]:
    """Each work-group in the row that has been free the longest."""
    rows = np.zeros(len(starts), np.int64)
    busy: list[tuple[float, int]] = []
    order = np.lexsort((ends, starts))
    for index, start, end in zip(order.tolist(), starts[order].tolist(), ends[order].tolist(), strict=True):
        rows[index] = row = heapq.heappop(busy)[1] if busy and busy[0][0] <= start else len(busy)
        heapq.heappush(busy, (end, row))
    return rows


def _timeline(figure: SubFigure, axes: Axes, found: Trace, edges: Times, scale: float) -> None:
    starts, ends = found.starts / scale, found.ends / scale
    rows = _rows(starts, ends) if found.units is None else found.units
    count = max(found.device.compute_units, int(rows.max()) + 1)
    order = np.lexsort((starts, rows))
    members = np.split(order, np.searchsorted(rows[order], np.arange(1, count)))
    if found.units is None and len(starts) <= MOST_BARS:
        for row, own in enumerate(members):
            spans = list(zip(starts[own], ends[own] - starts[own], strict=True))
            axes.broken_barh(spans, (row - 0.4, 0.8), facecolors=(style.BLUE, style.SKY), linewidth=0)
    else:
        shades = np.array([_mean_resident(starts[own], ends[own], edges) for own in members])
        most, extent = max(found.groups_per_unit, found.peak_per_unit or 1), (0, edges[-1], count - 0.5, -0.5)
        image = axes.imshow(
            shades, _SHADES, vmin=0, vmax=most, aspect="auto", interpolation="nearest", extent=extent
        )
        label = "resident work-groups"
        figure.colorbar(image, ax=axes, label=label, pad=0.01, ticks=MaxNLocator(4, integer=True))
    axes.set(
        ylim=(count - 0.5, -0.5), ylabel="compute unit" if found.units is not None else "thread (inferred)"
    )
    axes.yaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))


def _draw_one(figure: SubFigure, found: Trace) -> None:
    top, bottom = figure.subplots(2, 1, sharex=True, height_ratios=(3, 2))
    scale, unit = time_unit(found.span)
    edges = np.linspace(0, found.span / scale, BINS + 1)
    _timeline(figure, top, found, edges, scale)
    how = "Recorded" if found.recorded else "Measured"
    top.set_title(
        f"{how}: {len(found.starts):,} work-groups of {found.name}; tracing overhead {found.overhead:+.0%}"
    )
    shares = _mean_resident(found.starts / scale, found.ends / scale, edges) * found.share_of_one
    bottom.stairs(
        shares, edges, fill=True, color=style.BLUE, alpha=0.7, label=f"achieved, mean {found.achieved:.0%}"
    )
    label = f"theoretical {found.theoretical:.0%} (modelled)"
    bottom.axhline(found.theoretical, color=style.RED, linestyle="--", label=label)
    bottom.set(
        xlim=(0, edges[-1]),
        ylim=(0, 1.08 * max(shares.max(), 1)),
        yticks=(0, 0.5, 1),
        xlabel=f"time ({unit})",
        ylabel="occupancy",
    )
    bottom.yaxis.set_major_formatter(PercentFormatter(1))
    bottom.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=2, borderaxespad=0)


def draw(figure: SubFigure, *results: Trace) -> None:
    names = ", ".join(dict.fromkeys(found.name for found in results))
    style.title(figure, f"Trace of {names}", *(found.device for found in results))
    for (strip,), found in zip(figure.subfigures(len(results), 1, squeeze=False), results, strict=True):
        _draw_one(strip, found)
