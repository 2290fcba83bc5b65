"""A profile: totals for each kernel and transfer, and where the rest of the time went."""

from ...core.analysis.profile import Profile, Total
from ...core.units import format_bytes, format_seconds
from .parts import Card, facts, sentence, table
from .plotted import plotted

# The rest are in `Profile.kernels`.
MOST_ROWS = 20


def _row(total: Total, wall: float) -> tuple[str, ...]:
    return (
        f"{total.name} ({format_bytes(total.size)} in all)" if total.size else total.name,
        total.device.id,
        f"{total.count:,}",
        format_seconds(total.seconds / max(total.count, 1)),
        format_seconds(total.seconds),
        f"{total.seconds / wall:.0%}",
    )


def card(profile: Profile) -> Card:
    wall, calls = profile.wall, profile.calls
    if not calls:
        return Card("profile", format_seconds(wall), "", sentence(profile.summary))
    totals = sorted((*profile.kernels, *profile.transfers), key=lambda total: -total.seconds)
    rows = [_row(total, wall) for total in totals[:MOST_ROWS]]
    if rest := len(totals) - len(rows):
        rows.append((f"and {rest:,} quicker", *[""] * 5))
    phases = (f"{name} {format_seconds(seconds)}" for name, seconds in profile.phases.items() if seconds)
    return Card(
        "profile",
        format_seconds(wall),
        f"measured, with {format_seconds(profile.phases['kernels'])} in kernels",
        sentence(profile.summary),
        table(("kernel or transfer", "device", "count", "mean", "in all", "share"), rows),
        facts({"wall time": ", ".join(phases)}),
        plotted(profile),
    )
