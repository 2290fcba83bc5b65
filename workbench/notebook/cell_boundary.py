"""A device that is chosen with the mouse takes effect between cells, never inside a running one."""

import sys
import threading
import traceback
import weakref
from types import FrameType
from typing import Protocol

from IPython.core.getipython import get_ipython
from IPython.core.interactiveshell import InteractiveShell

from ..core.devices.model import Device
from ..core.runtime import queues

_RUN_CELL = InteractiveShell.run_cell_async.__code__


class Listener(Protocol):
    def cell_started(self) -> None: ...


start_listeners: "weakref.WeakSet[Listener]" = weakref.WeakSet()
_lock = threading.RLock()
_pending: Device | queues.Queue | None = None
_in_cell = False


def _depth(frame: FrameType) -> int:
    return sum(caller.f_code is _RUN_CELL for caller, _ in traceback.walk_stack(frame))


def _cells_on_stacks() -> int:
    """Cells that run now. Events cannot count them: %%capture nests cells, and we may start inside one."""
    return sum(map(_depth, sys._current_frames().values()))


def _apply() -> None:
    global _pending
    target, _pending = _pending, None
    if target is not None:
        queues.use(target)


def _before_cell(_info: object) -> None:
    global _in_cell
    with _lock:
        _in_cell = True
        if _pending is not None and _cells_on_stacks() <= 1:
            _apply()
    for listener in list(start_listeners):
        listener.cell_started()


def _after_cell(_result: object) -> None:
    global _in_cell
    with _lock:
        if not _depth(sys._getframe()):
            _in_cell = False
        if _pending is not None and not cell_is_running():
            _apply()


def watch_cells() -> None:
    """Follow the cells of the running IPython, if there is one. Calling it again does nothing."""
    shell = get_ipython()
    if shell is not None and _before_cell not in shell.events.callbacks["pre_run_cell"]:
        shell.events.register("pre_run_cell", _before_cell)
        shell.events.register("post_run_cell", _after_cell)


def cell_is_running() -> bool:
    # A cell that awaits is on no stack, which is what the flag is for.
    return _in_cell or _cells_on_stacks() > 0


def choose(target: Device | queues.Queue) -> None:
    """Make this the current device or queue: now if no cell is running, else when the cell ends."""
    global _pending
    with _lock:
        _pending = target
        if not cell_is_running():
            _apply()


def pending_queue() -> queues.Queue | None:
    """The choice that is waiting for the running cell to end."""
    return queues.resolve(target) if (target := _pending) else None


def pending() -> Device | None:
    return queue.device if (queue := pending_queue()) else None
