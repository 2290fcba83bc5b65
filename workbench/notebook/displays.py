"""Gives results their cards, importing neither until one is shown."""

import importlib
from typing import Any

from IPython.core.interactiveshell import InteractiveShell

# A class, by its module under `workbench.core`, and the module under `cards` that shows it.
_CARDS = {
    "kernels.run.Run": "run",
    "kernels.sycl.ProgramRun": "main",
    "kernels.program.Program": "program",
    "kernels.kernel.Kernel": "kernel",
    "analysis.bench.Timing": "timing",
    "analysis.profile.Profile": "profile",
    "analysis.occupancy.Occupancy": "occupancy",
    "analysis.tuning.results.Sweep": "sweep",
    "analysis.tuning.results.Tuning": "sweep",
    "analysis.grading.Grade": "grade",
    "compose.splitting.split.Split": "split",
    "compose.splitting.record.SplitRun": "split",
    "analysis.trace.Trace": "trace",
    "analysis.peaks.Peaks": "peaks",
    "analysis.roofline.Roofline": "roofline",
    "analysis.check.Report": "report",
    "analysis.assembly.Assembly": "assembly",
}


def register(shell: InteractiveShell) -> None:
    formatters: Any = shell.display_formatter
    for path, cards in _CARDS.items():
        module, _, name = f"workbench.core.{path}".rpartition(".")

        def card(result: Any, cards: str = cards) -> Any:
            return importlib.import_module(f".cards.{cards}", __package__).card(result)

        def html(result: Any, card: Any = card) -> str:
            return str(card(result).html)

        def text(result: Any, printer: Any, _cycle: bool, card: Any = card) -> None:
            # Inside a list, a result stays on one line.
            printer.text(card(result).text if len(printer.stack) == 1 else repr(result))

        formatters.formatters["text/html"].for_type_by_name(module, name, html)
        if formatters.active_types == ["text/plain"]:
            formatters.formatters["text/plain"].for_type_by_name(module, name, text)
