"""Where to run what might crash a driver."""

import contextlib
from collections.abc import Iterator

from ..runtime import queues
from ..runtime.queues import Queue


@contextlib.contextmanager
def expendable(queue: Queue) -> Iterator[Queue]:
    """`queue` itself, locked, if its worker holds no device array to lose; else one with a new worker."""
    with queue.worker.lock:
        if not queue.worker.process().device_arrays:
            yield queue
            return
    with queues.disposable(queue.device, in_place=queue.worker.in_place) as private:
        yield private
