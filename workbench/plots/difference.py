"""Where an output differs from what was expected."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import SubFigure
from matplotlib.ticker import MaxNLocator

from ..core.analysis.compare import Difference
from ..core.runtime.segments import Array
from . import style

# Beyond these, the plot shows the surroundings of the first wrong element.
_MOST_POINTS, _MOST_ROWS = 600, 400


def height(*differences: Difference) -> float:
    return style.HEIGHT * len(differences)


def _window(centre: int, length: int, most: int) -> slice:
    start = max(min(centre - most // 2, length - most), 0)
    return slice(start, min(start + most, length))


def _numbers(values: Array) -> Array:
    """Finite floats, with NaN for what cannot be drawn."""
    if values.dtype.kind not in "biufc":
        return np.full(values.shape, np.nan)
    real = (np.abs(values) if values.dtype.kind == "c" else values).astype(float)
    return np.where(np.abs(real) < 1e300, real, np.nan)


def _vector(figure: SubFigure, difference: Difference) -> None:
    wrong = difference.wrong.ravel()
    part = _window(int(np.argmax(wrong)), wrong.size, _MOST_POINTS)
    index, wrong = np.arange(part.start, part.stop), wrong[part]
    expected, actual = (_numbers(array.ravel()[part]) for array in (difference.expected, difference.actual))
    axes = figure.subplots()
    axes.plot(index, expected, "o", color=style.BLUE, markersize=2.5, label="expected")
    # Garbage would flatten everything else, so values far outside the expected range sit at the edge.
    low, high = (np.nanmin(expected), np.nanmax(expected)) if np.isfinite(expected).any() else (0, 0)
    margin = (high - low) / 2 or max(abs(high), 1)
    inside = (actual >= low - margin) & (actual <= high + margin)
    edge = np.where(actual < low, low - margin, high + margin)
    for chosen, values, marker, label in (
        (wrong & inside, actual, "x", "wrong"),
        (wrong & ~inside, edge, "D", "wrong, off the scale"),
    ):
        if chosen.any():
            axes.plot(index[chosen], values[chosen], marker, color=style.RED, markersize=4, label=label)
    axes.axvline(index[wrong][0], color=style.RED, linewidth=0.7, linestyle=":", label="first wrong")
    axes.set(xlabel="index", ylabel=difference.name, xlim=(part.start - 1, part.stop))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1))


def _matrix(figure: SubFigure, difference: Difference) -> None:
    shape = (-1, difference.wrong.shape[-1])
    wrong = difference.wrong.reshape(shape)
    first = np.unravel_index(np.argmax(wrong), wrong.shape)
    rows, columns = (_window(int(at), n, _MOST_ROWS) for at, n in zip(first, wrong.shape, strict=True))
    expected, actual = (
        _numbers(a.reshape(shape)[rows, columns]) for a in (difference.expected, difference.actual)
    )
    low, high = (np.nanmin(expected), np.nanmax(expected)) if np.isfinite(expected).any() else (0, 1)
    extent = (columns.start - 0.5, columns.stop - 0.5, rows.stop - 0.5, rows.start - 0.5)
    panels: list[Axes] = list(figure.subplots(1, 3, sharex=True, sharey=True))
    marks = ListedColormap([style.FAINT, style.RED])
    for axes, title, values, colours, limits in (
        (panels[0], "expected", expected, "cividis", (low, high)),
        (panels[1], "the kernel's", actual, "cividis", (low, high)),
        (panels[2], "wrong (the first is ringed)", wrong[rows, columns], marks, (0, 1)),
    ):
        image = axes.imshow(values, colours, aspect="auto", interpolation="nearest", extent=extent)
        image.set_clim(*limits)
        axes.set(title=title, xlabel="column")
    panels[0].set_ylabel("row")
    for axis in (panels[0].xaxis, panels[0].yaxis):
        axis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))
    panels[2].plot(first[1], first[0], "o", color=style.BLUE, fillstyle="none", markersize=11, clip_on=False)


def draw(figure: SubFigure, *differences: Difference) -> None:
    strips = figure.subfigures(len(differences), 1, squeeze=False)
    for (strip,), difference in zip(strips, differences, strict=True):
        (_vector if difference.wrong.squeeze().ndim <= 1 else _matrix)(strip, difference)
    style.title(figure, f"Where {', '.join(dict.fromkeys(each.name for each in differences))} differs")
