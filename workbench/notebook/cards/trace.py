"""A trace: how full the device really was."""

import numpy as np

from ...core.analysis.trace import Trace
from ...core.units import format_range, format_seconds
from .parts import Card, facts, sentence
from .plotted import plotted


def card(found: Trace) -> Card:
    durations = found.ends - found.starts
    shortest, typical, longest = (format_seconds(float(t)) for t in np.quantile(durations, (0, 0.5, 1)))
    resident = (
        f"at most {found.peak} at once, on {found.device.compute_units} cores"
        if found.units is None
        else f"at most {found.peak_per_unit} on a compute unit; the model says {found.groups_per_unit}"
    )
    how = "recorded earlier" if found.recorded else "measured"
    return Card(
        found.name,
        f"{found.achieved:.0%}",
        f"achieved occupancy, {how}, on {found.device.name}",
        sentence(found.summary),
        facts(
            {
                "range": f"global {format_range(found.global_size)}, local {format_range(found.local_size)}",
                "work-groups": f"{len(durations):,}, lasting {shortest} to {longest} (median {typical})",
                "resident": resident,
                "theoretical": f"{found.theoretical:.0%} (modelled)",
                "overhead": f"{found.overhead:+.0%}: {format_seconds(found.seconds)} traced, "
                f"{format_seconds(found.plain_seconds)} plain",
            }
        ),
        plotted(found),
    )
