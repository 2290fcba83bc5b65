"""The card of a `%%clkernel` cell that ran its kernel."""

from dataclasses import dataclass
from typing import Any

from ...core.kernels.launch import Launch
from ...core.kernels.run import Run
from ...core.units import format_range, format_seconds
from .parts import Card, code, facts
from .program import diagnostic_parts, where
from .run import changes, wall_time


@dataclass(frozen=True)
class Outcome:
    """`timing` is there with `--plot`. `verified` names the outputs of `--expect`."""

    launch: Launch
    run: Run
    timing: Any = None
    verified: tuple[str, ...] = ()
    wrong: bool = False


def cell_card(outcome: Outcome) -> Card:
    launch, run = outcome.launch, outcome.run
    program = launch.kernel.program
    built = program.build(launch.queue)
    local = f", local {format_range(launch.local_size)}" if launch.local_size else ""
    names = ", ".join(outcome.verified)
    return Card(
        run.name,
        format_seconds(run.seconds),
        f"in one run {where(program, launch.queue)}",
        facts(
            {
                "result": names and ("not as expected" if outcome.wrong else f"{names} as expected"),
                "range": f"global {format_range(launch.global_size)}{local}",
                "wall time": f"{wall_time(run)}, after a build of {format_seconds(built.seconds)}",
                "changed": changes(run),
            }
        ),
        code(run.output),
        *diagnostic_parts(program, built.diagnostics),
        tone="error" if outcome.wrong else "good" if names else "plain",
    )
