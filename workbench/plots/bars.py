"""Times as labelled horizontal bars."""

from collections.abc import Sequence

from matplotlib.axes import Axes

from ..core.units import format_seconds, time_unit
from . import style

# Room for the longest bar's label.
_MARGIN = 1.45


def time_bars(axes: Axes, times: Sequence[tuple[str, float]], colours: Sequence[str], label: str) -> None:
    longest = max((seconds for _, seconds in times), default=0.0) or 1e-6
    scale, unit = time_unit(longest)
    bars = axes.barh(range(len(times)), [seconds / scale for _, seconds in times], 0.62, color=colours)
    axes.bar_label(bars, [format_seconds(seconds) for _, seconds in times], padding=3)
    axes.set_yticks(range(len(times)), [style.short(name, 24) for name, _ in times])
    axes.tick_params(axis="y", length=0)
    axes.set(
        xlim=(0, _MARGIN * longest / scale), ylim=(max(len(times), 3) - 0.5, -0.5), xlabel=f"{label} ({unit})"
    )
    axes.locator_params(axis="x", nbins=5)
