"""A run: its time on the device, where the wall time went, and what it changed."""

from ...core.kernels.run import Run
from ...core.units import format_seconds
from .parts import Card, facts

# Smaller phases are left out.
LEAST_SHARE = 0.02


def wall_time(run: Run) -> str:
    phases = sorted(run.phases.items(), key=lambda phase: -phase[1])
    shown = (
        f"{name} {format_seconds(seconds)}" for name, seconds in phases if seconds >= LEAST_SHARE * run.wall
    )
    return f"{format_seconds(run.wall)} ({', '.join(shown)})"


def changes(run: Run) -> str:
    perhaps = [f"{name} (writable in place, so not compared)" for name in run.maybe_changed]
    return ", ".join([*run.changed, *perhaps]) or "no array"


def card(run: Run) -> Card:
    return Card(
        run.name,
        format_seconds(run.seconds),
        f"on {run.device.name} ({run.device.id})",
        facts({"wall time": wall_time(run), "changed": changes(run)}),
    )
