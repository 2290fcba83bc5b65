"""One timing's distribution and where its wall time goes, or several timings side by side."""

import collections

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import SubFigure

from ..core.analysis.bench import Timing, numbered
from ..core.units import format_seconds, plural, time_unit
from . import style
from .bars import time_bars

# Samples this many interquartile ranges above the upper quartile would squash the rest.
FAR_OUT = 4
MOST_BINS, MOST_DOTS, MOST_PARTS = 40, 150, 5
# Medians further apart than this factor go on a logarithmic axis.
LINEAR_SPAN = 25
ROW_HEIGHT = 0.32


def height(*timings: Timing) -> float:
    return 2.3 if len(timings) == 1 else 1.1 + ROW_HEIGHT * len(timings)


def _usual(timing: Timing) -> "np.typing.NDArray[np.float64]":
    samples = np.array(timing.samples)
    low, high = np.percentile(samples, (25, 75))
    return np.extract(samples <= high + max(FAR_OUT * (high - low), 0.1 * high), samples)


def _distribution(axes: Axes, timing: Timing) -> None:
    scale, unit = time_unit(timing.median)
    usual = _usual(timing) / scale
    # Bins finer than the device's clock would show gaps that are not there.
    bins = min(MOST_BINS, len(np.unique(usual.round(6))), max(len(usual) // 3, 5))
    middle = timing.median / scale or 1.0
    span = (min(usual.min(), 0.99 * middle), max(usual.max(), 1.01 * middle))
    axes.hist(usual, max(bins, 5), range=span, color=style.BLUE, rwidth=0.9)
    low, high = timing.interval
    axes.axvspan(
        low / scale, min(high / scale, span[1]), color=style.ORANGE, alpha=0.25, linewidth=0, zorder=0
    )
    axes.axvline(timing.median / scale, color=style.ORANGE)
    hidden = len(timing.samples) - len(usual)
    beyond = f"; {plural(hidden, 'run')} of up to {format_seconds(max(timing.samples))} not shown" * bool(
        hidden
    )
    axes.set(
        xlabel=f"device time ({unit}){beyond}", ylabel="runs", title=f"Median {timing.estimate}, measured"
    )
    axes.locator_params(axis="y", integer=True, nbins=4)
    axes.locator_params(axis="x", nbins=6)


def _phases(axes: Axes, timing: Timing) -> None:
    phases = timing.phases
    once = ", ".join(f"{name} {format_seconds(phases.pop(name))}" for name in ("build", "first launch"))
    kernels = [("kernel", phases.pop("kernel"))]
    if len(timing.parts) > 1:
        kernels = [(part.name, part.median) for part in timing.slowest_parts(MOST_PARTS)]
        if rest := len(timing.parts) - len(kernels):
            kernels.append(
                (f"{rest:,} more", sum(p.median for p in timing.parts) - sum(t for _, t in kernels))
            )
    others = [(name, seconds) for name, seconds in phases.items() if seconds]
    time_bars(
        axes, kernels + others, [style.BLUE] * len(kernels) + [style.INK] * len(others), "time in each run"
    )
    axes.set_title(f"Once: {once}")


def labels(timings: tuple[Timing, ...]) -> list[str]:
    """Each timing's own label, or else what sets it apart from the others."""
    if (
        len({timing.name for timing in timings}) == len(timings)
        and len({(t.device, t.cold) for t in timings}) == 1
    ):
        return numbered([timing.label or timing.name for timing in timings])
    traits = [dict.fromkeys((t.name, t.device.id, *t.variant, "cold" if t.cold else "warm")) for t in timings]
    seen = collections.Counter(trait for own in traits for trait in own)
    names = [
        timing.label or ", ".join(trait for trait in own if seen[trait] < len(timings)) or timing.name
        for timing, own in zip(timings, traits, strict=True)
    ]
    return numbered(names)


def _comparison(axes: Axes, timings: tuple[Timing, ...]) -> None:
    medians = [timing.median for timing in timings]
    scale, unit = time_unit(max(medians))
    is_log = 0 < LINEAR_SPAN * min(medians) < max(medians)
    scale = 1.0 if is_log else scale
    jitter, best = np.random.default_rng(0), min(timings, key=lambda timing: timing.median)
    for row, timing in enumerate(timings):
        dots = _usual(timing) / scale
        dots = dots[:: len(dots) // MOST_DOTS + 1]
        axes.scatter(
            dots, row + jitter.uniform(-0.25, 0.25, len(dots)), 9, style.BLUE, alpha=0.4, linewidths=0
        )
        axes.plot(np.divide(timing.interval, scale), (row, row), color=style.ORANGE, solid_capstyle="butt")
        axes.plot(timing.median / scale, row, "|", color=style.ORANGE, markersize=15, markeredgewidth=2)
        ratio = f"   {float(f'{timing.median / best.median:.3g}'):g}×" if best.median else ""
        axes.text(1.02, row, f"{timing.estimate}{ratio}", va="center", transform=axes.get_yaxis_transform())
    axes.set_yticks(range(len(timings)), [style.short(label, 36) for label in labels(timings)])
    axes.tick_params(axis="y", length=0)
    axes.set_ylim(len(timings) - 0.5, -0.5)
    axes.set_title("Measured runs, medians with their 95% intervals, and ratios to the fastest")
    axes.grid(axis="x")
    if is_log:
        axes.set(xscale="log", xlabel="device time (logarithmic)")
        style.log_ticks(axes.xaxis, style.seconds_formatter())
    else:
        axes.set(xlim=(0, 1.03 * axes.get_xlim()[1]), xlabel=f"device time ({unit})")


def draw(figure: SubFigure, *timings: Timing) -> None:
    names = ", ".join(dict.fromkeys(timing.name for timing in timings))
    style.title(figure, f"Time of {names}", *(timing.device for timing in timings))
    if len(timings) > 1:
        _comparison(figure.subplots(), timings)
    else:
        left, right = figure.subplots(1, 2, width_ratios=(5, 4), gridspec_kw={"wspace": 0.06})
        _distribution(left, timings[0])
        _phases(right, timings[0])
