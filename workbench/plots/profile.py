"""A profile's timeline, and where its wall time went."""

import collections

from matplotlib.axes import Axes
from matplotlib.figure import SubFigure
from matplotlib.patches import Patch

from ..core.analysis.profile import Profile, Span
from ..core.units import time_unit
from . import style
from .bars import time_bars

MOST_LANES = 16
LANE_HEIGHT = 0.26
# The gaps between more calls than this are too narrow to see, so a closer look is added.
MOST_VISIBLE, CLOSE_UP = 120, 24


def _has_queues(spans: tuple[Span, ...]) -> bool:
    """Whether there is more than one queue or device, whose calls could overlap."""
    queues = {span.queue for span in spans if not span.is_transfer}
    return len(queues) > 1 or len({span.device.id for span in spans}) > 1


def _lanes(spans: tuple[Span, ...]) -> dict[str, list[Span]]:
    """One for each queue, or where there is only one, for each kernel."""
    lanes = collections.defaultdict(list)
    if _has_queues(spans):
        for span in sorted(spans, key=lambda span: (span.device.id, span.is_transfer)):
            lanes[f"{style.short(span.device.id, 28)} {span.queue or 'transfers'}"].append(span)
    else:
        for span in spans:
            lanes[style.short(span.name, 28)].append(span)
    longest = sorted(lanes, key=lambda name: -sum(span.wall for span in lanes[name]))
    if len(longest) > MOST_LANES:
        lanes["others"] = [span for name in longest[MOST_LANES - 1 :] for span in lanes.pop(name)]
    return lanes


def _rows(profile: Profile) -> list[float]:
    timeline = 0.9 + LANE_HEIGHT * (max(len(_lanes(profile.timeline)), 2) + _has_queues(profile.timeline))
    return [timeline, timeline] if profile.calls > MOST_VISIBLE else [max(timeline, 2.0)]


def height(*profiles: Profile) -> float:
    return 0.25 + sum(sum(_rows(profile)) for profile in profiles)


def _colours(spans: tuple[Span, ...]) -> dict[str, str]:
    """For the first few kernels, where lanes do not name them."""
    names = dict.fromkeys(span.name for span in spans if not span.is_transfer) if _has_queues(spans) else {}
    return dict(zip(names, (style.BLUE, style.ORANGE, style.PURPLE, style.RED), strict=False))


def _timeline(
    axes: Axes, lanes: dict[str, list[Span]], colours: dict[str, str], start: float, end: float
) -> None:
    scale, unit = time_unit(end or 1e-3)
    for row, lane in enumerate(lanes.values()):
        spans = [span for span in lane if start <= span.start + span.wall and span.start <= end]
        calls = [(span.start / scale, span.wall / scale) for span in spans]
        # The device's clock is not the host's, so the place of a kernel within its call is not known.
        inner = [((span.start + span.lead) / scale, span.seconds / scale) for span in spans]
        other = style.SKY if colours else style.BLUE
        colour = [style.GREEN if span.is_transfer else colours.get(span.name, other) for span in spans]
        axes.broken_barh(calls, (row - 0.35, 0.7), facecolor=style.INK, alpha=0.35, linewidth=0, snap=False)
        axes.broken_barh(inner, (row - 0.35, 0.7), facecolor=colour, linewidth=0, snap=False)
    axes.set_yticks(range(len(lanes)), list(lanes))
    axes.tick_params(axis="y", length=0)
    axes.set(xlim=(start / scale, end / scale or 1), ylim=(max(len(lanes), 2) - 0.5, -0.5))
    axes.set_xlabel(f"time into the block ({unit})")
    axes.locator_params(axis="x", nbins=6)


def draw(figure: SubFigure, *profiles: Profile) -> None:
    style.title(figure, "Profile", *(total.device for p in profiles for total in (*p.kernels, *p.transfers)))
    heights = [row for profile in profiles for row in _rows(profile)]
    grid, row = figure.add_gridspec(len(heights), 2, width_ratios=(5, 2), height_ratios=heights), 0
    for profile in profiles:
        spans, rows = profile.timeline, len(_rows(profile))
        lanes, is_whole = _lanes(spans), len(spans) == profile.calls
        whole = figure.add_subplot(grid[row, 0])
        _timeline(
            whole,
            lanes,
            named := _colours(spans),
            0.0,
            profile.wall if is_whole else spans[-1].start + spans[-1].wall,
        )
        calls = "Calls" if is_whole else f"The first {len(spans):,} calls"
        whole.set_title(f"{calls} in grey, their device time in colour")
        if named:
            keys = [Patch(color=colour, label=style.short(name, 16)) for name, colour in named.items()]
            whole.legend(handles=keys, loc="upper left", ncols=len(keys), borderpad=0, handlelength=0.9)
            whole.set_ylim(top=-1.3)
        if rows > 1:
            first, last = spans[len(spans) // 2], spans[len(spans) // 2 + CLOSE_UP]
            close = figure.add_subplot(grid[row + 1, 0], title=f"{CLOSE_UP} calls from the middle")
            _timeline(close, lanes, named, first.start, last.start)
        phases = [(name, seconds) for name, seconds in profile.phases.items() if seconds]
        colours = [
            {"kernels": style.BLUE, "transfers": style.GREEN}.get(name, style.INK) for name, _ in phases
        ]
        time_bars(
            figure.add_subplot(grid[row : row + rows, 1], title="Measured totals"), phases, colours, "time"
        )
        row += rows
