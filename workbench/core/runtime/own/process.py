"""An engine in the user's process. Nothing stands between a kernel and that process."""

import contextlib
import os
import sys
import threading
import weakref
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, wait
from typing import Any

import pyopencl as cl

from ...devices.model import Device
from ..engine import Engine
from ..mapping import libc
from ..memfd import memfd_create
from ..messages import Fatal
from ..opencl.context import explained
from ..process import Process, Stopped, TimedOut
from ..segments import Segment, block_ids
from . import ending
from .blocks import LentBlock
from .memory import Memory

_LAUNCHES = ("run", "call")
_STDOUT = 1
_READ = 1 << 16

_stdout_lock = threading.Lock()


class InProcess(Process):
    """`catch_up` waits for the work that the user has queued."""

    def __init__(
        self, device: Device, in_place: bool, queue: cl.CommandQueue, catch_up: Callable[[], None]
    ) -> None:
        super().__init__()
        self._engine = Engine(device, in_place, queue)
        self._catch_up = catch_up
        self._printing: set[str] = set()

    def alive(self) -> bool:
        return self.death is None

    def stop(self, reason: str) -> str:
        """Give up the engine. A kernel that is running cannot be ended."""
        self.death = self.death or reason
        return self.death

    def lend(self, memory: Memory, owner: object) -> int:
        """A block for the user's own memory, which lasts as long as `owner`."""
        block = next(block_ids)
        self._engine.blocks[block] = LentBlock(self._engine.context, block, memory)
        weakref.finalize(owner, self.unwanted.append, block).atexit = False
        return block

    def request(
        self, method: str, *arguments: Any, segments: Iterable[Segment] = (), timeout: float | None = None
    ) -> Any:
        if self.death is not None:
            raise Stopped(self.death)
        try:
            self._update([segment for segment in segments if segment.id not in self._attached])
            if method == "build" and "printf" in arguments[1].source.all_code():
                self._printing.add(arguments[0])
            if method in _LAUNCHES:
                self._catch_up()
                if self._printing and any(step[0] in self._printing for step in arguments[1]):
                    with self._capturing():
                        return self._call(method, arguments, timeout)
            return self._call(method, arguments, timeout)
        except (cl.Error, MemoryError, Fatal) as error:
            failure = explained(error) or error
            raise (Stopped(self.stop(str(failure))) if isinstance(failure, Fatal) else failure) from None
        except KeyboardInterrupt:
            # What is queued works on staging memory, which the next launch may get.
            if self.death is None:
                self._engine.context.finish()
            raise

    def _update(self, new: list[Segment]) -> None:
        if unwanted := self.unwanted[:]:
            self._engine.update(unwanted, [])
            self._printing.difference_update(unwanted)
            del self.unwanted[: len(unwanted)]
        for segment in new:
            self._engine.update([], [(segment.id, segment.length, os.dup(segment.fd))])
            self._note_attached(segment)

    def _call(self, method: str, arguments: tuple[Any, ...], timeout: float | None) -> Any:
        work = getattr(self._engine, method)
        if timeout is None:
            return work(*arguments)
        answer: Future[Any] = Future()

        def attempt() -> None:
            try:
                answer.set_result(work(*arguments))
            except Exception as error:  # noqa: BLE001 - the waiting thread raises it
                answer.set_exception(error)

        # The thread holds the engine, so a kernel that is left running keeps its memory.
        (thread := threading.Thread(target=attempt, name="workbench-launch", daemon=True)).start()
        ending.launches.add(thread)
        going_on = "and is still running, since nothing can stop a kernel on your own queue"
        try:
            done = wait([answer], min(timeout, threading.TIMEOUT_MAX)).done
        except KeyboardInterrupt:
            self.stop(f"it was interrupted, {going_on}")
            raise
        if not done:
            raise TimedOut(self.stop(f"it ran past its time limit of {timeout:g} s, {going_on}"))
        return answer.result()

    @contextlib.contextmanager
    def _capturing(self) -> Iterator[None]:
        """Drivers print to the process's file descriptor 1, which is not where a notebook shows output."""
        with _stdout_lock, open(memfd_create("printf"), "rb") as file:
            sys.stdout.flush()
            libc.fflush(None)
            saved = os.dup(_STDOUT)
            try:
                os.dup2(file.fileno(), _STDOUT)
                yield
            finally:
                libc.fflush(None)
                os.dup2(saved, _STDOUT)
                os.close(saved)
                file.seek(0)
                while data := file.read(_READ):
                    self.output.add(data)
