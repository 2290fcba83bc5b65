"""Kernels under their device's ceilings."""

from ...core.analysis.rates import format_amount
from ...core.analysis.roofline import Point, Roofline
from ...core.units import format_seconds, plural
from .parts import Card, sentence, table
from .plotted import plotted

_BASIS = (
    "Times and ceilings are measured, and the roof between them is a model. Counted bytes are those that a kernel "
    "requests from global memory, not DRAM traffic."
)


def _row(point: Point) -> tuple[str, ...]:
    return (
        point.name,
        format_seconds(point.seconds),
        f"{format_amount(point.flops, 'FLOP')} ({point.flops_from})",
        f"{format_amount(point.bytes, 'B')} ({point.bytes_from})",
        f"{point.intensity:.3g}",
        point.headline,
    )


def card(found: Roofline) -> Card:
    points = found.points
    notes = [f"For {point.name}, {note}" for point in points for note in point.notes]
    return Card(
        points[0].name if len(points) == 1 else "Roofline",
        points[0].headline if len(points) == 1 else plural(len(points), "kernel"),
        f"on {', '.join(dict.fromkeys(each.device.name for each in found.peaks))}",
        *(sentence(point.summary) for point in points),
        *(sentence(each.warning) for each in found.peaks if each.warning),
        table(("kernel", "time", "operations", "bytes", "FLOP/B", "reaches"), map(_row, points)),
        sentence(" ".join([_BASIS, *notes]), dim=True),
        plotted(found),
    )
