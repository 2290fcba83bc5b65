"""An occupancy: how full the compute units are, what limits that, and what would raise it."""

from ...core.analysis.occupancy import Occupancy
from ...core.analysis.residency import wording
from ...core.devices.model import Device
from ...core.units import format_bytes, format_range, plural
from .parts import Card, facts, sentence
from .plotted import plotted


def cpu_use(cores: float | None, device: Device) -> str | None:
    return None if cores is None else f"{cores:.1f} of {plural(device.compute_units, 'core')} (measured)"


def _needs(found: Occupancy) -> str | None:
    if not found.unit.slots:
        return None
    usage = found.setting.usage
    spilled = f" ({format_bytes(usage.spilled)} spilled to memory)" * bool(usage.spilled)
    registers = (
        f"{usage.registers} registers a work-item{spilled}" if usage.registers else "registers unknown"
    )
    local = f"{format_bytes(usage.local_memory)} of local memory a work-group"
    return f"{registers}, {local if usage.local_memory else 'no local memory'}"


def card(found: Occupancy, *, plot: bool = True) -> Card:
    device, whole = found.device, found.setting.global_size
    limits = ", ".join(f"{count} by {resource}" for resource, count in found.limits.items())
    local = f"local {format_range(found.local_size)}{' (assumed)' * found.size_is_assumed}"
    return Card(
        found.name,
        wording.figure(found),
        f"occupancy, modelled, on {device.name} ({device.id})",
        sentence(found.summary),
        facts(
            {
                "range": f"global {format_range(whole)}, {local}" if whole else local,
                "needs": _needs(found),
                "in use": wording.filled(found) if found.groups_per_unit else None,
                "work-group limits": limits if found.unit.slots else None,
                "waves": wording.last_wave(found),
                "CPU use": cpu_use(found.cpu_use, device),
            }
        ),
        sentence(" ".join([f"Model: {found.unit.basis}.", *found.assumptions]), dim=True),
        plotted(found) if plot else None,
        tone="plain" if found.groups_per_unit else "error",
    )
