"""Running the submissions at the head of one queue."""

import functools
import itertools
import re
import weakref
from collections.abc import Iterable
from typing import Any

from ..errors import WorkbenchError
from ..runtime import queues
from ..runtime.device_array import DeviceArray
from ..runtime.queues import Queue
from ..runtime.worker import Worker
from . import job
from .claims import NOT_MEMORY
from .launch import Launch, Runnable, Sequence, show_output
from .program import Program
from .run import Run
from .submission import Submission

# Small launches go to the worker together, but for so short a time that futures still end promptly.
BATCH_SECONDS = 0.02
LARGEST_BATCH = 1024

_own_queues: "weakref.WeakKeyDictionary[Queue, Queue]" = weakref.WeakKeyDictionary()


@functools.lru_cache(maxsize=64)
def _prints(program: Program) -> bool:
    """Text that several launches print together cannot be told apart."""
    return re.search(r"printf|cout|stream", program.request.source.all_code()) is not None


def _resident_arrays(runnable: Runnable) -> frozenset[int] | None:
    """What launches must have in common to go together: the same device arrays, and no others.

    A fault in one of them then puts the results of all in doubt, so none fails for another's sake.
    """
    if type(runnable) is not Launch or 0 in runnable.global_size or _prints(runnable.kernel.program):
        return None
    arrays = []
    for value in runnable.given():
        if type(value) is DeviceArray and value.size:
            arrays.append(id(value))
        elif not isinstance(value, NOT_MEMORY) or isinstance(value, list | bytes):
            return None
    return frozenset(arrays) or None


def _placed(runnable: Runnable) -> Runnable:
    """A further queue has a worker of its own for all that needs no device array.

    That is what lets one device's queues overlap, and keeps a fault from reaching the others.
    """
    queue = runnable.queue
    values = (getattr(value, "array", value) for launch in runnable.launches for value in launch.given())
    if (
        queue.name == "default"
        or queues.workers().get(queue.device.id) is not queue.worker
        or any(isinstance(value, DeviceArray) for value in values)
    ):
        return runnable
    if queue not in _own_queues:
        _own_queues[queue] = Queue(Worker(queue.device), queue.name)
        _own_queues[queue].worker.activity = queue.worker.activity
    return runnable.replace(device=_own_queues[queue])


class Dispatcher:
    """`worker` is the one in use, for an interrupt to stop."""

    def __init__(self) -> None:
        self.worker: Worker | None = None
        # Of the last launch: its device arrays, and how many like it make a batch.
        self._arrays: frozenset[int] | None = None
        self._size = 1

    def batch(self, waiting: Iterable[Submission]) -> list[Submission]:
        """The first submission, and those after it that can go with it."""
        first, *rest = itertools.islice(waiting, self._size)
        batch, last = [first], first.runnable
        if rest and first.timeout is None and _resident_arrays(last) == self._arrays:
            for other in rest:
                if other.after or other.behind or other.timeout is not None:
                    break
                if other.runnable is not last and _resident_arrays(last := other.runnable) != self._arrays:
                    break
                batch.append(other)
        return batch

    def run(self, batch: list[Submission]) -> Run | None:
        """The run of them all. None means that nothing ran, and that they must be tried one by one."""
        first, count = batch[0], len(batch)
        launches: Any = tuple([submission.runnable for submission in batch])
        runnable = _placed(first.runnable) if count == 1 else Sequence(launches, 1)
        self.worker, self._size = runnable.queue.worker, 1
        asked = self.worker.activity.running_since
        try:
            run = job.run(runnable, first.timeout)
        except WorkbenchError:
            if count == 1 or self.worker.activity.running_since != asked:
                raise
            return None
        finally:
            self.worker = None
        show_output(run.output)
        self._arrays = _resident_arrays(first.runnable)
        if self._arrays is not None:
            self._size = max(1, min(int(BATCH_SECONDS * count / run.wall), 4 * count, LARGEST_BATCH))
        return run
