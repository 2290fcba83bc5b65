"""A program: what was built, or why not."""

from collections.abc import Iterable, Mapping

from ...core.errors import BuildError, Diagnostic
from ...core.kernels.kernel import Kernel
from ...core.kernels.program import Built, Program
from ...core.runtime import queues
from ...core.units import format_seconds, plural
from ..cell import HOW_TO_DECLARE
from .parts import Card, Part, code, diagnostic, folded, sentence

# The rest are folded.
DIAGNOSTICS_SHOWN = 5
# Beyond these, one mistake is only repeating itself.
MOST_DIAGNOSTICS = 100


def diagnostic_parts(program: Program, diagnostics: Iterable[Diagnostic]) -> list[Part]:
    """A place in a file is marked with the file's name, since it is no place in the cell."""
    own_file = program.path.name if program.path else None
    parts = [diagnostic(found, own_file=own_file) for found in list(diagnostics)[:MOST_DIAGNOSTICS]]
    shown, rest = parts[:DIAGNOSTICS_SHOWN], parts[DIAGNOSTICS_SHOWN:]
    return [*shown, folded(f"{len(rest)} more", *rest)] if rest else shown


def where(program: Program, queue: queues.Queue) -> str:
    device = queue.device
    return f"on {device.name} ({device.id}{', pinned' if program.queue is not None else ''})"


def after_build(program: Program, built: Built) -> str:
    """What follows a wall time: the build that came before the run, if one did."""
    return "" if program.reused else f", after a build of {format_seconds(built.seconds)}"


def _title(program: Program) -> str:
    return program.path.name if program.path else "cell"


def card(program: Program, bound: Mapping[str, Kernel] | None = None) -> Card:
    """`bound` has the variables that a cell has just set."""
    queue = queues.resolve(program.queue)
    built = program.build(queue)
    when = "already" if program.reused else f"in {format_seconds(built.seconds)}"
    if program.form == "main":
        context = f"{when} {where(program, queue)}; run it with .main(*argv)"
        return Card("main", "built", context, *diagnostic_parts(program, built.diagnostics))
    kernels = program.kernels if bound is None else bound
    lines = [
        f"{built.signature(kernel.name)}" + (f"  as {name}" if name != kernel.name else "")
        for name, kernel in kernels.items()
    ]
    return Card(
        ", ".join(kernels) if 0 < len(kernels) <= 3 else plural(len(kernels), "kernel"),
        "built",
        f"{when} {where(program, queue)}",
        code("\n".join(lines)) or sentence(HOW_TO_DECLARE[program.lang], dim=True),
        *diagnostic_parts(program, built.diagnostics),
        tone="warning" if built.diagnostics or not kernels else "plain",
    )


def failure_card(program: Program, error: BuildError) -> Card:
    context = where(program, queues.resolve(program.queue))
    return Card(
        _title(program), "did not build", context, *diagnostic_parts(program, error.diagnostics), tone="error"
    )
