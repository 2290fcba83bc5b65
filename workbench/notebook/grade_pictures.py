"""Shows where the output differs when a cell ends in a failed grading. An error itself can only be text."""

import sys

from IPython.core.interactiveshell import ExecutionResult, InteractiveShell
from IPython.display import publish_display_data


def _after_cell(result: ExecutionResult | None) -> None:
    error = result.error_in_exec if result else None
    # Until something has been graded, there is no reason to import the grader.
    grading = sys.modules.get("workbench.core.analysis.grading")
    if grading and isinstance(error, grading.Failure) and error.differences:
        from .cards.grade import failure_card

        publish_display_data({"text/html": str(failure_card(error).html)})


def register(shell: InteractiveShell) -> None:
    if _after_cell not in shell.events.callbacks["post_run_cell"]:
        shell.events.register("post_run_cell", _after_cell)
