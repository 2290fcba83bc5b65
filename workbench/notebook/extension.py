"""`%load_ext workbench`: register the magics and displays, and warm up in the background."""

import contextlib
import importlib
import threading

from IPython.core.interactiveshell import InteractiveShell

from ..core.errors import WorkbenchError
from . import displays, editor, grade_pictures, tuning_progress
from .magics import KernelMagics


def _warm_up(has_widgets: bool) -> None:
    from ..core.runtime import queues

    # A missing driver is reported by whatever first needs a device.
    with contextlib.suppress(WorkbenchError):
        queues.current().worker.warm()
    importlib.import_module(".loop", __package__)
    if has_widgets:
        importlib.import_module(".explorer", __package__)


def load(shell: InteractiveShell) -> None:
    magics = KernelMagics(shell)
    shell.register_magics(magics)
    shell.events.register("pre_run_cell", magics.note_cell)
    displays.register(shell)
    editor.register(shell)
    grade_pictures.register(shell)
    tuning_progress.register()
    threading.Thread(
        target=_warm_up, args=(hasattr(shell, "kernel"),), name="workbench-warm-up", daemon=True
    ).start()
