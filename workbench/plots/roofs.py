"""A device's ceilings on logarithmic axes of intensity and rate."""

from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter

from ..core.analysis.peaks import Peaks
from ..core.analysis.rates import format_rate
from . import style

# The axes reach this many times beyond the ridges and the points.
ROOM = 8


def draw_roofs(axes: Axes, devices: Sequence[Peaks], points: Sequence[tuple[float, float]] = ()) -> None:
    """`points` are intensities and rates that must fit too."""
    intensities = [*(found.ridge for found in devices), *(intensity for intensity, _ in points)]
    left, right = min(min(intensities) / ROOM**0.5, 1 / ROOM), max(intensities) * ROOM
    for index, found in enumerate(devices):
        colour = style.INK if len(devices) == 1 else style.colour(index)
        where = f"{found.device.id}: " * (len(devices) > 1)
        memory = f"{where}{format_rate(found.bandwidth, 'B')}, "
        for name, rate, dashes, prefix in (
            ("fp32", found.flops, "-", memory),
            ("fp64", found.flops64, "--", ""),
        ):
            if rate:
                ridge = rate / found.bandwidth
                start = min(left, ridge)
                label = f"{prefix}{format_rate(rate, 'FLOP')} {name}"
                rates = (start * found.bandwidth, rate, rate)
                axes.plot((start, ridge, right), rates, dashes, color=colour, label=label)
    rates_shown = [*(found.flops for found in devices), *(rate for _, rate in points)]
    bottom = min([*(left * found.bandwidth for found in devices), *(rate / 2 for rate in rates_shown)])
    axes.set(xscale="log", yscale="log", xlim=(left, right), ylim=(bottom, 2.5 * max(rates_shown)))
    axes.set(xlabel="intensity (FLOP for each byte requested)", ylabel="rate (GFLOP/s)")
    style.log_ticks(axes.xaxis)
    style.log_ticks(axes.yaxis, FuncFormatter(lambda value, _: f"{value / 1e9:,.10g}"))
    axes.grid()
    # No kernel reaches the corner above the sloping roof.
    axes.legend(loc="upper left")
