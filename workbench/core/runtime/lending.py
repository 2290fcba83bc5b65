"""A disposable worker that need not wait for a driver to start."""

import contextlib
from collections.abc import Iterator

from ..devices.model import Device
from . import queues
from .worker import Worker


@contextlib.contextmanager
def borrowed(device: Device, *, in_place: bool | None = None) -> Iterator[queues.Queue]:
    """Like `queues.disposable`, but with the device's own process if losing that would cost nothing.

    Meanwhile the device's worker starts another if it needs one. Otherwise it gets its process back, with
    the programs that were built there, or a new one if the work left none alive.
    """
    worker, owner = Worker(device, in_place), queues.workers().get(device.id)
    if owner is None or owner.in_place != worker.in_place or not owner.hand_over(worker):
        owner = None
    try:
        worker.warm()
        yield queues.Queue(worker)
    finally:
        if owner is not None:
            worker.drop_device_arrays()
            if not worker.hand_over(owner):
                owner.warm()
        worker.close()
