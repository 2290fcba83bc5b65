"""A device's ceilings."""

from ...core.analysis.peaks import Peaks
from .parts import Card, facts, sentence
from .plotted import plotted


def card(found: Peaks) -> Card:
    return Card(
        found.device.name,
        found.headline,
        f"measured on {found.device.id}",
        sentence(found.summary),
        facts(found.facts),
        sentence("wb.peaks(refresh=True) measures again.", dim=True),
        plotted(found),
        tone="warning" if found.warning else "plain",
    )
