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
    formatter = shell.display_formatter.formatters["text/html"]  # type: ignore[union-attr]
    for path, cards in _CARDS.items():
        module, _, name = f"workbench.core.{path}".rpartition(".")

        def html(result: Any, cards: str = cards) -> str:
            return str(importlib.import_module(f".cards.{cards}", __package__).card(result).html)

        formatter.for_type_by_name(module, name, html)
