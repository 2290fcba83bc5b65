"""A timing: the median, how far it can be trusted, and the costs that it leaves out."""

from ...core.analysis.bench import Timing
from ...core.units import format_seconds, plural
from .occupancy import cpu_use
from .parts import Card, Part, facts, sentence, table
from .plotted import plotted

# The rest are in `Timing.parts`.
MOST_PARTS = 20


def _parts(timing: Timing) -> Part | None:
    if timing.launches < 2:
        return None
    total = sum(part.median for part in timing.parts) or 1.0
    rows = [
        (
            part.name,
            f"{part.launches:,}",
            format_seconds(part.median / part.launches),
            str(part.estimate),
            f"{part.median / total:.0%}",
        )
        for part in timing.slowest_parts(MOST_PARTS)
    ]
    if rest := len(timing.parts) - len(rows):
        rows.append((f"and {rest:,} quicker", "", "", "", ""))
    return table(("kernel", "launches", "each", "in all", "share"), rows)


def card(timing: Timing) -> Card:
    device, samples, warning = timing.device, timing.samples, timing.clock_warning
    where = f"on {device.name} ({device.id})"
    if timing.stopped == "nothing to run":
        return Card(timing.name, "0 s", where, sentence(timing.summary))
    runs = plural(len(samples), "cold-cache run" if timing.cold else "run")
    first = f"{format_seconds(timing.first)} on the device, {format_seconds(timing.first_wall)} in all"
    apart = {"build": timing.build, "staging": timing.staging, "transfers": timing.transfers}
    clock = "" if timing.by_events else " by the host's clock"
    return Card(
        timing.name,
        str(timing.estimate),
        f"{'median of' if len(samples) > 1 else 'in'} {runs}, measured{clock} {where}",
        sentence(timing.summary),
        sentence(warning) if warning else None,
        facts(
            {
                "spread": f"{format_seconds(min(samples))} to {format_seconds(max(samples))}"
                * (len(samples) > 1),
                "by the host's clock": f"{format_seconds(timing.wall_median)}, from queuing to the end",
                "first launch": first,
                "CPU use": cpu_use(timing.cpu_use, device),
                "not included": ", ".join(
                    f"{name} {format_seconds(each)}" for name, each in apart.items() if each
                ),
            }
        ),
        _parts(timing),
        plotted(timing),
        tone="warning" if warning else "plain",
    )
