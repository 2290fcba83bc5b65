"""The card of a `%%clkernel` cell that ran its kernel."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from IPython.core.getipython import get_ipython

from ...core.analysis import edits
from ...core.analysis.occupancy import Occupancy, modelled
from ...core.analysis.residency import wording
from ...core.errors import DeviceError
from ...core.kernels.launch import Launch
from ...core.kernels.run import Run
from ...core.units import format_range, format_seconds, plural
from .occupancy import cpu_use
from .parts import Card, code, facts, sentence
from .plotted import plotted
from .program import after_build, diagnostic_parts, where
from .run import changes, wall_time

if TYPE_CHECKING:
    from ...core.analysis.bench import Timing


@dataclass(frozen=True)
class Outcome:
    """`timing` is there with `--plot`. `verified` names the outputs of `--expect`."""

    launch: Launch
    run: Run
    timing: "Timing | None" = None
    verified: tuple[str, ...] = ()
    wrong: bool = False


def _cell_id() -> object:
    """None in a terminal, where the kernel's name alone tells cells apart."""
    request = getattr(get_ipython(), "parent_header", None) or {}
    return request.get("metadata", {}).get("cellId")


def _occupancy(outcome: Outcome) -> Occupancy | None:
    if not outcome.run.parts:
        return None
    try:
        found = modelled(outcome.launch)
    except DeviceError:
        return None  # A host function, or a device without a model.
    return replace(found, cpu_use=outcome.timing.cpu_use) if outcome.timing else found


def _occupancy_line(found: Occupancy) -> str:
    likely = f", probably {format_range(found.local_size)}" * (found.size_from == "driver's habit")
    basis = "modelled" + f"; the driver chooses the local size{likely}" * found.size_is_assumed
    line = f"{wording.headline(found)}: {wording.filled(found)} ({basis})"
    return ". ".join(filter(None, (line, wording.suggestion(found))))


def cell_card(outcome: Outcome) -> Card:
    launch, run, timing = outcome.launch, outcome.run, outcome.timing
    program = launch.kernel.program
    built = program.build(launch.queue)
    local = f", local {format_range(launch.local_size)}" if launch.local_size else ""
    names = ", ".join(outcome.verified)
    occupancy = _occupancy(outcome)
    # A wrong answer's time is nothing to beat.
    history = [] if outcome.wrong else edits.record(_cell_id(), launch, run, timing)
    answer, basis, notes, picture = format_seconds(run.seconds), "in one run", [], None
    if timing is not None and run.parts:
        answer = str(timing.estimate)
        basis = f"median of {plural(len(timing.samples), 'run')}" if len(timing.samples) > 1 else basis
        notes = [timing.summary if timing.stopped != "precision" else None, timing.clock_warning]
        timings = [edit.timing for edit in history if edit.timing] or [timing]
        picture = plotted(*timings, *filter(None, [occupancy]))
    return Card(
        run.name,
        answer,
        f"{basis} {where(program, launch.queue)}",
        facts(
            {
                "result": names and ("not as expected" if outcome.wrong else f"{names} as expected"),
                "previous edit": edits.comparison(history),
                "range": f"global {format_range(launch.global_size)}{local}" * (program.form == "kernels"),
                "occupancy": _occupancy_line(occupancy) if occupancy else None,
                "CPU use": cpu_use(timing.cpu_use, run.device) if timing else None,
                "wall time": wall_time(run) + after_build(program, built),
                "changed": changes(run),
            }
        ),
        *(sentence(note) for note in notes if note),
        code(run.output),
        *diagnostic_parts(program, built.diagnostics),
        picture,
        tone="error" if outcome.wrong else "good" if names else "plain",
    )
