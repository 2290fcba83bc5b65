"""Occupancy over local sizes, with the current one marked, and what limits it."""

import math

from matplotlib.axes import Axes
from matplotlib.figure import SubFigure
from matplotlib.ticker import MultipleLocator, NullLocator, PercentFormatter, ScalarFormatter

from ..core.analysis.occupancy import Occupancy
from ..core.analysis.residency import wording
from ..core.units import format_range
from . import style

# A resource with room for many times the tightest one's groups is drawn cut off.
MOST_ROOM = 4


def height(*_: Occupancy) -> float:
    return 2.4


def _curve(axes: Axes, found: Occupancy, colour: str, mark: str, label: str | None = None) -> None:
    axes.plot(list(found.curve), list(found.curve.values()), color=colour, label=label)
    axes.plot(
        math.prod(found.local_size), found.fraction, "o", color=mark, markersize=9, clip_on=False, zorder=4
    )


def _label(axes: Axes, found: Occupancy, word: str, colour: str, *, below: bool) -> None:
    items = math.prod(found.local_size)
    across = axes.transAxes.inverted().transform(axes.transData.transform((items, 0)))[0]
    # Curves mostly rise to the right, which leaves room there.
    beside = below and across < 0.7
    axes.annotate(
        f"{word} {format_range(found.local_size)}",
        (items, found.fraction),
        ((6, -6) if beside else (0, -9 if below else 8)),
        textcoords="offset points",
        ha="left" if beside or across < 0.15 else "right" if across > 0.85 else "center",
        va="top" if below else "bottom",
        color=colour,
        weight="bold",
        in_layout=False,
    )


def _marks(axes: Axes, found: Occupancy) -> None:
    if found.setting.global_size:
        axes.plot(list(found.dividing), list(found.dividing.values()), "o", color=style.BLUE, markersize=3.5)
        axes.set_xlabel("local size (work-items); dots divide the range")
    word = "assumed" if found.size_is_assumed else "now"
    _label(axes, found, word, style.RED, below=found.fraction > 0.2)
    if found.suggested != found.local_size:
        better = found.at(found.suggested)
        axes.plot(math.prod(better.local_size), better.fraction, "*", color=style.GREEN, markersize=13)
        _label(axes, better, "suggested", style.GREEN, below=False)


def _frame(axes: Axes, results: tuple[Occupancy, ...]) -> None:
    most = max(max(found.curve) for found in results)
    if all(found.unit.slots for found in results):
        axes.set_xlim(0, 1.02 * most)
        axes.xaxis.set_major_locator(MultipleLocator(1 << max(most.bit_length() - 4, 0)))
    else:
        axes.set_xscale("log", base=2)
        axes.set_xticks([1 << n for n in range(0, most.bit_length(), 1 if most < 512 else 2)])
        axes.xaxis.set_major_formatter(ScalarFormatter())
        axes.xaxis.set_minor_locator(NullLocator())
    axes.set(ylim=(0, 1.2), xlabel="local size (work-items)", ylabel="occupancy")
    axes.set_yticks((0, 0.25, 0.5, 0.75, 1))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.grid(axis="y")


def _limits(axes: Axes, found: Occupancy) -> None:
    rows: dict[str, tuple[float, str]]
    if found.unit.slots:
        rows = {name: (count, str(count)) for name, count in found.limits.items()}
        if found.limiter == "launch size":
            each = (found.placement.groups or 0) / found.unit.count
            rows["launch size"] = (each, f"{each:.2g}" if each < 10 else f"{each:.0f}")
        top = min(max(count for count, _ in rows.values()), MOST_ROOM * max(found.groups_per_unit, 8))
        colours = [style.RED if name == found.limiter else style.BLUE for name in rows]
        axes.set(title="What each limit allows", xlabel=f"work-groups per {found.unit.noun}")
        axes.locator_params(axis="x", integer=True, nbins=5)
    else:
        shares = {"compute units": found.busy} | ({"SIMD lanes": found.lanes} if found.unit.width > 1 else {})
        colours = [style.BLUE] * len(shares)
        if found.cpu_use is not None:
            shares["CPU use\n(measured)"] = found.cpu_use / found.unit.count
            colours.append(style.GREEN)
        rows, top = {name: (share, f"{share:.0%}") for name, share in shares.items()}, 1
        axes.set(title="Kept busy", xlabel="share of the device", xticks=(0, 0.5, 1))
        axes.xaxis.set_major_formatter(PercentFormatter(1))
    bars = axes.barh(list(rows), [min(value, top) for value, _ in rows.values()], 0.6, color=colours)
    axes.bar_label(bars, [text for _, text in rows.values()], padding=3)
    axes.set(xlim=(0, 1.25 * top), ylim=(max(len(rows), 3) - 0.5, -0.5))
    axes.tick_params(axis="y", length=0)


def draw(figure: SubFigure, *results: Occupancy) -> None:
    names = ", ".join(dict.fromkeys(found.name for found in results if found.name != "what if"))
    style.title(
        figure, f"Occupancy of {names}" if names else "Occupancy", *(found.device for found in results)
    )
    if len(results) == 1:
        axes, right = figure.subplots(1, 2, width_ratios=(5, 3), gridspec_kw={"wspace": 0.06})
        _curve(axes, results[0], style.BLUE, style.RED)
        _frame(axes, results)
        _marks(axes, results[0])
        _limits(right, results[0])
        axes.set_title(f"Modelled: {wording.headline(results[0])}")
    else:
        axes = figure.subplots()
        several = len({found.device.id for found in results}) > 1
        for index, found in enumerate(results):
            where = f" on {found.device.id}" * several + f", {found.registers} registers" * bool(
                found.registers
            )
            _curve(
                axes,
                found,
                style.colour(index),
                style.colour(index),
                f"{style.short(found.name, 24)}{where}: {wording.figure(found)}",
            )
        axes.set_title("Modelled; dots mark the current local sizes")
        _frame(axes, results)
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1))
