"""One worker process, as the user's process sees it."""

import abc
import collections
import contextlib
import math
import os
import pickle
import select
import socket
import subprocess
import threading
import time
from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

from ..devices.model import Device
from . import channel, drivers
from .child import Child, describe_exit, python_command
from .interrupts import interrupts_deferred, when_freed
from .messages import Fatal
from .output import Capture
from .segments import Segment

# After an interrupt, a request that ends this soon costs the worker and its arrays nothing.
GRACE_SECONDS = 0.3
# A process that has closed its pipes is about to have an exit status.
EXIT_SECONDS = 0.3
# Drivers explain a crash in their last lines on standard error.
LAST_WORDS = 1000
# Signals can reach any thread, and then only a wait that ends lets the main one notice them.
LONGEST_WAIT = 0.1

_READ = 1 << 16


class Stopped(Exception):
    """The process is gone, with all that it held. Its text says why."""


class TimedOut(Stopped):
    """It was killed for taking too long."""


class Process(abc.ABC):
    """An engine, wherever it runs. It answers one request at a time; `Worker` sees to that."""

    def __init__(self) -> None:
        self.pid: int | None = None
        self.death: str | None = None
        self.output = Capture()
        self.programs: collections.OrderedDict[str, Any] = collections.OrderedDict()
        # Blocks and programs to free at the next request. Finalizers add to it from any thread.
        self.unwanted: list[int | str] = []
        self.device_arrays: dict[int, int] = {}
        self._attached: set[int] = set()

    @abc.abstractmethod
    def alive(self) -> bool: ...

    @abc.abstractmethod
    def request(
        self, method: str, *arguments: object, segments: Iterable[Segment] = (), timeout: float | None = None
    ) -> Any: ...

    @abc.abstractmethod
    def stop(self, reason: str) -> str: ...

    def _note_attached(self, segment: Segment) -> None:
        """The engine keeps a segment for as long as this process does."""
        self._attached.add(segment.id)
        when_freed(
            segment, partial(self._attached.discard, segment.id), partial(self.unwanted.append, segment.id)
        )


class LocalProcess(Process):
    """An engine in a child process, which starts and warms up in the background."""

    @interrupts_deferred()
    def __init__(self, device: Device, in_place: bool, variables: Mapping[str, str]) -> None:
        super().__init__()
        their_requests, self._requests = os.pipe()
        self._replies, their_replies = os.pipe()
        self._stdout, their_stdout = os.pipe()
        self._stderr, their_stderr = os.pipe()
        self._files, their_files = socket.socketpair()
        theirs = (their_requests, their_replies, their_files.detach())
        ours = (self._requests, self._replies, self._stdout, self._stderr)
        when_freed(
            self, *(partial(os.close, fd) for fd in ours), partial(socket.SocketType.close, self._files)
        )
        try:
            self._child = Child(
                python_command(f"{__package__}.serve", *map(str, theirs)),
                env={**drivers.environment(device), "OPENBLAS_NUM_THREADS": "1", **variables},
                pass_fds=theirs,
                stdout=their_stdout,
                stderr=their_stderr,
                cwd="/",
            )
        finally:
            for fd in (*theirs, their_stdout, their_stderr):
                os.close(fd)
        self.pid = self._child.pid
        self._last_words = b""
        self._was_quick = True
        self._receive = channel.receiver(self._replies)
        self._poll = select.poll()
        # Replies first: whatever was printed before a reply is then seen together with it.
        for fd in (self._replies, self._stdout, self._stderr):
            self._poll.register(fd, select.POLLIN)
        channel.send(self._requests, (device, in_place))

    def alive(self) -> bool:
        """Whether it can take a request. Drops what was printed since the last one."""
        if self.death is None and self._poll.poll(0):
            if self._child.poll() is not None or self._wait(0):
                self._bury()
            self.output.take()
        return self.death is None

    def request(
        self, method: str, *arguments: object, segments: Iterable[Segment] = (), timeout: float | None = None
    ) -> Any:
        """Call a method of the engine, which is given `segments` first if it lacks them."""
        if self.death is not None:
            raise Stopped(self.death)
        new = [segment for segment in segments if segment.id not in self._attached]
        unwanted = self.unwanted[:]
        try:
            channel.send(self._requests, (method, arguments, unwanted, [(s.id, s.length) for s in new]))
            for segment in new:
                socket.send_fds(self._files, [b"."], [segment.fd])
                self._note_attached(segment)
            answered = self._wait(timeout)
            result, error = self._receive() if answered else (None, None)
        except (EOFError, ConnectionError, pickle.UnpicklingError):
            raise Stopped(self._bury()) from None
        except BaseException:
            self._settle()
            raise
        if not answered:
            raise TimedOut(self.stop(f"it ran past its time limit of {timeout:g} s"))
        del self.unwanted[: len(unwanted)]
        if isinstance(error, Fatal):
            raise Stopped(self.stop(str(error)))
        if error is not None:
            # It may have been for want of memory to map them.
            self._attached.difference_update(segment.id for segment in new)
            raise error
        return result

    def stop(self, reason: str) -> str:
        """Kill the process. Returns the first reason given for its end."""
        if self.death is None:
            self.death = reason
            self._child.kill()
            # A GPU driver can take a second to let go.
            threading.Thread(target=self._child.wait, name="workbench-reap", daemon=True).start()
        return self.death

    def _wait(self, timeout: float | None) -> bool:
        """Collect what is printed until a reply or the end of the process; False if time runs out."""
        start = time.perf_counter()
        deadline = math.inf if timeout is None else start + timeout
        events = channel.spin(self._poll) if self._was_quick else self._poll.poll(0)
        while True:
            if len(events) == 1 and events[0][0] == self._replies:
                self._was_quick = time.perf_counter() - start < 2 * channel.SPIN_SECONDS
                return True
            self._collect(events)
            left = deadline - time.perf_counter()
            if left <= 0 and not (events and events[0][0] == self._replies):
                return False
            events = self._poll.poll(1e3 * min(max(left, 0), LONGEST_WAIT))

    def _collect(self, events: list[tuple[int, int]]) -> None:
        for fd, _ in events:
            if fd == self._replies:
                continue
            data = os.read(fd, _READ)
            if not data:
                self._poll.unregister(fd)
            elif fd == self._stdout:
                self.output.add(data)
            else:
                self._last_words = (self._last_words + data)[-LAST_WORDS:]

    def _bury(self) -> str:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._child.wait(EXIT_SECONDS)
        self._collect(self._poll.poll(0))
        status = self._child.returncode
        reason = (
            "its worker stopped answering"
            if status is None
            else f"its worker ended with {describe_exit(status)}"
        )
        # Intel's driver ends every crash by asking for a bug report, which hides a failed assertion.
        said = self._last_words.decode(errors="replace").partition("PLEASE submit a bug report")[0]
        last_line = said.strip().rpartition("\n")[2]
        # Compilers count their warnings there, which explains nothing.
        if last_line and not last_line.endswith("generated."):
            reason += f", saying: {last_line}"
        return self.stop(reason)

    def _settle(self) -> None:
        """After an interrupt at any point of a request, get back in step, or else kill the process."""
        token, heard = os.urandom(16), b""
        deadline = time.perf_counter() + GRACE_SECONDS
        try:
            self._receive = channel.receiver(self._replies)
            os.set_blocking(self._requests, False)
            channel.send(self._requests, ("echo", (token,), [], []))
            os.set_blocking(self._requests, True)
            while token not in heard and self._wait(deadline - time.perf_counter()):
                heard += (data := os.read(self._replies, _READ))
                if not data:
                    break
        except OSError:
            heard = b""
        finally:
            if token not in heard:
                self.stop("it was interrupted")
