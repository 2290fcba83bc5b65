"""Running the submissions at the head of one queue."""

import functools
import itertools
import re
import weakref
from collections.abc import Hashable, Iterable
from typing import Any

from ..errors import KernelFault, WorkbenchError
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
# Binding a batch takes longer the more arrays it has.
MOST_KINDS = 32

# A program, a kernel, a local size, and then where each array lies.
_Kind = tuple[Hashable, ...]

_own_queues: "weakref.WeakKeyDictionary[Queue, Queue]" = weakref.WeakKeyDictionary()


@functools.lru_cache(maxsize=64)
def _prints(program: Program) -> bool:
    """Text that several launches print together cannot be told apart."""
    return re.search(r"printf|cout|stream", program.request.source.all_code()) is not None


def _kind(runnable: Runnable) -> _Kind | None:
    """Equal for launches that differ in their scalars and global size at most. None unless all arrays are resident."""
    if type(runnable) is not Launch or 0 in runnable.global_size:
        return None
    arrays = []
    for value in runnable.given():
        if type(value) is DeviceArray and value.size:
            # Not the allocation itself, which a kind would keep alive.
            arrays.append((value.allocation.id, value.offset, value.nbytes))
        elif not isinstance(value, NOT_MEMORY) or isinstance(value, list | bytes):
            return None
    return (runnable.kernel.program.key, runnable.name, runnable.local_size, *arrays) if arrays else None


def _company(launch: Launch, kind: _Kind) -> Hashable:
    """Equal for launches that can go to the worker together, and None for one that goes alone."""
    program, arrays = launch.kernel.program, [value for value in launch.given() if type(value) is DeviceArray]
    # Images and three-vectors go through a copy, which the next launch would not see.
    if _prints(program) or any(p.kind == "image" or p.lanes == 3 for p in launch.signature.info.parameters):
        return None
    # So do slices, and a host function can fail with no array to show for it.
    mixes = program.form == "kernels" and all(array.whole for array in arrays)
    return frozenset(() if mixes else kind[3:])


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
        # The company of each kind of launch that has run, and how many launches make a batch.
        self._known: dict[Hashable, Hashable] = {}
        self._size = 1

    def batch(self, waiting: Iterable[Submission]) -> list[Submission]:
        """The first submission, and those after it that can go with it."""
        first, *rest = itertools.islice(waiting, self._size)
        batch, last, known = [first], first.runnable, self._known
        if rest and first.timeout is None and (company := known.get(_kind(last))) is not None:
            for other in rest:
                if other.after or other.behind or other.timeout is not None:
                    break
                if other.runnable is not last and known.get(_kind(last := other.runnable)) != company:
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
        if (kind := _kind(first.runnable)) is not None:
            if kind not in self._known:
                if len(self._known) >= MOST_KINDS:
                    self._known.clear()
                self._known[kind] = _company(launches[0], kind)
            self._size = max(1, min(int(BATCH_SECONDS * count / run.wall), 4 * count, LARGEST_BATCH))
        return run


def spared(batch: list[Submission], error: Exception) -> dict[Submission, Run]:
    """The runs of those in a batch that its fault did not affect."""
    times = error.spared if isinstance(error, KernelFault) and len(batch) > 1 else {}
    runs = {}
    for index, seconds in times.items():
        name, queue = batch[index].runnable.name, batch[index].runnable.queue
        runs[batch[index]] = Run(
            name=name, device=queue.device, seconds=seconds, parts=((name, seconds),), queue=queue.name
        )
    return runs
