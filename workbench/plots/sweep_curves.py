"""Time over a size, with a curve for each device or kernel, and where they cross."""

import itertools

from matplotlib.axes import Axes
from matplotlib.figure import SubFigure
from matplotlib.ticker import FuncFormatter

from ..core.analysis.tuning.curves import Crossover, Curve, crossovers, curves, size_axis
from ..core.analysis.tuning.results import Sweep
from . import style

MOST_TICKS, MOST_CROSSOVERS, MOST_IN_LEGEND = 12, 3, 12
# Sizes that span this factor get a logarithmic axis.
WIDE = 16
_MARKERS = "os^Dv"


def number(value: float) -> str:
    """`4,096`, `1.05 M`"""
    scale, prefix = next(((s, p) for s, p in ((1e9, " G"), (1e6, " M")) if abs(value) >= s), (1, ""))
    return f"{value / scale:.3g}{prefix}" if prefix or abs(value) < 1000 else f"{value:,.0f}"


def _named(results: tuple[Sweep, ...], transfers: bool) -> dict[str, Curve]:
    found: dict[str, Curve] = {}
    for index, result in enumerate(results, 1):
        own = [result.name] if len({each.name for each in results}) > 1 else []
        own += [d.id for d in result.devices[:1] if len({each.devices for each in results}) > 1]
        for name, curve in curves(result.trials, result.axes, transfers=transfers).items():
            label = ", ".join(filter(None, [*own, name])) or (result.name if len(results) > 1 else "")
            found[f"{label} #{index}" if label in found else label] = curve
    return found


def _mark(axes: Axes, crossover: Crossover, suffix: str, row: int) -> None:
    axes.axvline(crossover.size, color=style.INK, linewidth=0.8, linestyle=":")
    left = axes.transLimits.transform(axes.transScale.transform((crossover.size, crossover.seconds)))[0] > 0.5
    axes.annotate(
        f"{style.short(crossover.after, 24)} wins from ≈ {number(float(f'{crossover.size:.2g}'))}{suffix}",
        (crossover.size, 1),
        xycoords=("data", "axes fraction"),
        xytext=(-4 if left else 4, -2 - 12 * row),
        textcoords="offset points",
        ha="right" if left else "left",
        va="top",
    )


def draw(figure: SubFigure, *results: Sweep) -> None:
    axes = figure.subplots()
    plain, whole = _named(results, False), _named(results, True)
    for index, ((name, curve), marker) in enumerate(zip(plain.items(), itertools.cycle(_MARKERS))):
        colour, label = style.colour(index), style.short(name, 32)
        axes.plot(*zip(*curve.items(), strict=True), marker=marker, markersize=4, color=colour, label=label)
        if whole[name] != curve:
            label = f"{label} with transfers".strip()
            axes.plot(*zip(*whole[name].items(), strict=True), "--", color=colour, linewidth=1.1, label=label)
    sizes = sorted({size for curve in plain.values() for size in curve}) or [1.0]
    axes.set_yscale("log")
    if sizes[0] > 0 and sizes[-1] >= WIDE * sizes[0]:
        axes.set_xscale("log")
        style.log_ticks(axes.xaxis)
    if len(sizes) <= MOST_TICKS and (axes.get_xscale() == "log" or len(sizes) <= MOST_TICKS // 2):
        axes.set_xticks(sizes)
        axes.set_xticks([], minor=True)
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: number(value)))
    low, high = axes.get_ylim()
    axes.set_ylim(low / 1.2, max(high * 1.2, 3 * low))
    style.log_ticks(axes.yaxis, style.seconds_formatter())
    size, rest = size_axis(results[0].axes), sum(axis.numeric for axis in results[0].axes) > 1
    axes.set(xlabel=size.name if size else "", ylabel="best time" if rest else "time")
    axes.grid(axis="y")
    marks = [(found, "") for found in crossovers(plain)][:MOST_CROSSOVERS]
    if whole != plain:
        marks += [(found, " with transfers") for found in crossovers(whole)][:MOST_CROSSOVERS]
    for row, (crossover, suffix) in enumerate(marks):
        _mark(axes, crossover, suffix, row)
    if 1 < len(axes.get_legend_handles_labels()[0]) <= MOST_IN_LEGEND:
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1))
