"""A run of a SYCL program's `main()`: how long it took, and its kernels."""

from ...core.kernels.program import Program
from ...core.kernels.sycl import ProgramRun
from ...core.runtime import queues
from ...core.units import format_seconds
from .parts import Card, code, facts, folded, sentence, table
from .program import after_build, diagnostic_parts, where

# The rest are folded.
KERNELS_SHOWN = 8
_COLUMNS = ("kernel", "launches", "device time", "each")


def card(run: ProgramRun, program: Program | None = None) -> Card:
    """With `program`, it tells of the build too."""
    built = program.build() if program else None
    rows = [
        (k.name, f"{k.launches:,}", format_seconds(k.seconds), format_seconds(k.seconds / k.launches))
        for k in run.kernels
    ]
    shown, rest = rows[:KERNELS_SHOWN], rows[KERNELS_SHOWN:]
    place = (
        where(program, queues.resolve(program.queue))
        if program
        else f"on {run.device.name} ({run.device.id})"
    )
    after = after_build(program, built) if program and built else ""
    return Card(
        "main",
        format_seconds(run.seconds if rows else run.wall),
        f"{'in kernels' if rows else 'from start to exit'} {place}",
        sentence(run.note) if run.note else None,
        table(_COLUMNS, shown) if rows else sentence("The runtime reported no kernel times.", dim=True),
        folded(f"{len(rest)} more", table(_COLUMNS, rest)) if rest else None,
        facts({"wall time": f"{format_seconds(run.wall)}{after}"}),
        *(diagnostic_parts(program, built.diagnostics) if program and built else ()),
        tone="warning" if run.note else "plain",
    )


def failure_card(program: Program, message: str) -> Card:
    cause, _, said = message.partition("\n")
    return Card(
        "main",
        "failed",
        where(program, queues.resolve(program.queue)),
        sentence(cause),
        code(said),
        *diagnostic_parts(program, program.diagnostics),
        tone="error",
    )
