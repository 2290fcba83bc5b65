"""A disposable worker that need not wait for a driver to start."""

import contextlib
from collections.abc import Iterator

from ..devices.model import Device
from . import queues
from .worker import Worker


def _hand_over(giver: Worker, taker: Worker) -> bool:
    """Move a live process that holds no device array, if neither worker is busy and the taker has none."""
    with contextlib.ExitStack() as held:
        for worker in (giver, taker):
            if not worker.lock.acquire(blocking=False):
                return False
            held.callback(worker.lock.release)
        process = giver._process
        if process is None or process.death or process.device_arrays or taker.pid is not None:
            return False
        giver._process, taker._process = None, process
        return True


@contextlib.contextmanager
def borrowed(device: Device, *, in_place: bool | None = None) -> Iterator[queues.Queue]:
    """Like `queues.disposable`, but with the device's own process if losing that would cost nothing.

    Meanwhile the device's worker starts another if it needs one. Otherwise it gets its process back, with
    the programs that were built there, or a new one if the work left none alive.
    """
    worker, owner = Worker(device, in_place), queues.workers().get(device.id)
    if owner is None or owner.in_place != worker.in_place or not _hand_over(owner, worker):
        owner = None
    try:
        worker.warm()
        yield queues.Queue(worker)
    finally:
        if owner is not None:
            if (process := worker._process) is not None:
                process.unwanted += process.device_arrays.copy()
                process.device_arrays.clear()
            if not _hand_over(worker, owner):
                owner.warm()
        worker.close()
