"""A split launch, or one run of it: each device's share and time."""

from ...core.compose.splitting.record import SplitRun
from ...core.compose.splitting.split import Split
from ...core.units import format_seconds, plural
from .parts import Card, facts, sentence, table
from .plotted import plotted


def _row(run: SplitRun, index: int) -> tuple[str, ...]:
    device, pieces = run.devices[index], [piece for piece in run.pieces if piece.member == index]
    return (
        device.id,
        f"{device.compute_units:,}",
        f"{run.shares[index]:.1%}",
        f"{sum(bool(piece.share) for piece in pieces):,}",
        format_seconds(sum(piece.seconds for piece in pieces)) if pieces else "",
    )


def card(result: Split | SplitRun) -> Card:
    where = f"on {plural(len(result.devices), 'device')}"
    if isinstance(result, Split) and not result.history:
        ids = ", ".join(device.id for device in result.devices)
        return Card(result.name, "not run yet", where, facts({"devices": ids}))
    run = result.history[-1] if isinstance(result, Split) else result
    alone = len(run.devices) > 1 and max(run.shares) == 1
    return Card(
        run.name,
        format_seconds(run.wall),
        f"in all, {where}" + (f", in run {result.runs:,}" if isinstance(result, Split) else ""),
        sentence(f"{run.device.id} ran all of it.", dim=True) if alone else None,
        table(
            ("device", "compute units", "share", "chunks", "kernel time"),
            [_row(run, n) for n in range(len(run.devices))],
        ),
        facts({"changed": ", ".join(run.changed), "may have changed": ", ".join(run.maybe_changed)}),
        plotted(result) if isinstance(result, Split) else None,
    )
