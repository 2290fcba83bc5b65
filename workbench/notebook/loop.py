"""One turn of the loop: build a cell, bind its kernels, run one, and show a card."""

from collections import ChainMap
from pathlib import Path
from typing import Any

from IPython.core.interactiveshell import InteractiveShell
from IPython.display import display

from ..core.analysis.verify import verify
from ..core.errors import BuildError, KernelFault, Mismatch, show_as
from ..core.kernels import includes, job
from ..core.kernels.kernel import Kernel
from ..core.kernels.launch import Launch, show_output
from ..core.kernels.program import Program
from ..core.units import plural
from .cards import program as program_cards
from .cards.cell import Outcome, cell_card
from .cards.parts import Card
from .cell import Cell, variable_name
from .flags import Line, UsageError


def show(card: Card) -> None:
    display(card)


def _build(program: Program) -> None:
    try:
        program.build()
    except BuildError as error:
        if error.diagnostics:
            show(program_cards.failure_card(program, error))
            count = sum(diagnostic.severity == "error" for diagnostic in error.diagnostics)
            show_as(error, f"{plural(count, 'error')}, shown above.")
        raise


def _check(launch: Launch, timeout: float | None) -> None:
    from ..core.analysis.check import check
    from .cards.report import card

    report, path = check(launch, timeout=timeout), launch.kernel.program.path
    show(card(report, path.name if path else None))
    # On a real device these crash or hang, at the cost of its device arrays.
    if any(finding.kind in ("out-of-bounds", "barrier-divergence") for finding in report.findings):
        fault = KernelFault(str(report))
        show_as(fault, f"{launch.name} was not run, because of what is shown above. No array was changed.")
        raise fault


def _run(cell: Cell, launch: Launch) -> None:
    timeout, expected = cell.value("--timeout"), cell.expectations(launch)
    mismatch = timing = None
    # These work on copies, and come first so that they see the arrays as the run does.
    if "--check" in cell.line:
        _check(launch, timeout)
    if expected:
        try:
            verify(launch, expected, timeout=timeout, every_element=True)
        except Mismatch as error:
            mismatch = error
    if "--plot" in cell.line and mismatch is None:
        from ..core.analysis.bench import bench

        timing = bench(launch, timeout=timeout)
    run = job.run(launch, timeout)
    show(cell_card(Outcome(launch, run, timing, verified=tuple(expected), wrong=mismatch is not None)))
    if mismatch is not None:
        raise mismatch


def _run_main(shell: InteractiveShell, cell: Cell, program: Program) -> None:
    from .cards import main as main_cards

    if (alias := cell.word("--as")) is not None:
        shell.user_ns[alias] = program
    try:
        run = program.main(*cell.argv(), timeout=cell.value("--timeout"))
    except KernelFault as fault:
        show(main_cards.failure_card(program, str(fault)))
        show_as(fault, "main() failed, as shown above.")
        raise
    show(main_cards.card(run, program))


def _define_header(cell: Cell, name: str, source: str | Path) -> None:
    if others := [flag for flag in cell.line.values if flag not in ("--header", "--lang")]:
        raise UsageError(f"A header is built with the cells that include it, so {others[0]} belongs there.")
    includes.cell_headers.define(name, source if isinstance(source, str) else includes.read_file(source))
    show(Card(name, "header", f'for #include "{name}"; kernels that use it rebuild at their next use'))


def _bind(
    shell: InteractiveShell, program: Program, chosen: Kernel | None, alias: str | None
) -> dict[str, Kernel]:
    kernels = {variable_name(name): kernel for name, kernel in program.kernels.items() if kernel != chosen}
    if chosen is not None:
        # A new object, so that it and its launch form no cycle that would keep old arrays alive.
        kernels[alias or variable_name(chosen.name)] = Kernel(program, chosen.name)
    shell.user_ns.update(kernels)
    return kernels


def run_magic(shell: InteractiveShell, line: Line, text: str | None, local_ns: dict[str, Any] | None) -> None:
    # A copy: a kernel may take the name of one of its own arguments.
    cell = Cell(line, dict(ChainMap(local_ns or {}, shell.user_ns)))
    if text is not None and line.files:
        raise UsageError(
            f"{line.files[0]!r} belongs to no flag. Quote a value that has spaces; for a file, use %clkernel."
        )
    source = cell.file() if text is None else text
    if (header := cell.word("--header")) is not None:
        _define_header(cell, header, source)
        return
    program = cell.program(source)
    cell.check_flags(program)
    _build(program)
    if program.form == "main":
        _run_main(shell, cell, program)
        return
    chosen, alias = cell.chosen(program), cell.word("--as")
    bound = _bind(shell, program, chosen, alias)
    if chosen is None or not cell.runs(program):
        show(program_cards.card(program, bound))
        return
    launch = bound[alias or variable_name(chosen.name)].launch = cell.launch(chosen)
    try:
        _run(cell, launch)
    except KernelFault as fault:
        show_output(fault.output)
        raise
