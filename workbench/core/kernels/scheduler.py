"""Submitted launches: each queue runs its own in order, and waits for others only where it must."""

import collections
import concurrent.futures
import itertools
import math
import os
import threading
import time
from collections.abc import Iterable
from concurrent.futures import CancelledError, Future
from typing import Any

from ..errors import LaunchError
from ..runtime.activity import backlog
from ..runtime.interrupts import interrupts_deferred
from ..runtime.process import GRACE_SECONDS
from ..runtime.queues import Queue
from .claims import Claim, Ledger, claim_on, claims_of
from .dispatch import Dispatcher, spared
from .launch import Runnable
from .submission import Failure, Submission

# A queue's thread outlives its work by this long, since more usually follows.
LINGER_SECONDS = 0.2
# A loop that only submits would keep the interpreter from the queue's thread, and the device idle.
YIELD_EVERY = 128
# Failures that nobody has looked at keep their arrays alive, so only the latest are remembered.
MOST_UNSEEN = 64


class _State:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.lines: dict[Queue, _Line] = {}
        # What failed launches left unwritten.
        self.unwritten: dict[Failure, Ledger[Failure]] = {}


_state = _State()


def _blocking_failure(claims: set[Claim], number: float) -> Failure | None:
    for failure, ledger in list(_state.unwritten.items()):
        if failure.number < number <= failure.seen_at and next(ledger.conflicting(claims), None):
            return failure
    return None


def _not_run(name: str, failure: Failure) -> LaunchError:
    error = LaunchError(f"{name} was not run: it depends on {failure.name}, which failed.\n{failure.error}")
    error.__cause__ = failure.error
    return error


class _Line(threading.Thread):
    """One queue's submissions that have not ended, and the thread that runs them."""

    def __init__(self, queue: Queue) -> None:
        super().__init__(name="workbench-queue", daemon=True)
        self.queue = queue
        self.waiting: collections.deque[Submission] = collections.deque()
        self.has_work = threading.Event()
        self._dispatcher = Dispatcher()
        self._ledger: Ledger[Submission] = Ledger()
        self._entered = -1

    def conflicting(self, claims: set[Claim]) -> Submission | None:
        """The last submission that would race with these claims. The caller holds the lock."""
        new = []
        for submission in reversed(self.waiting):
            if submission.number <= self._entered:
                break
            new.append(submission)
        for submission in reversed(new):
            self._ledger.add(submission.claims, submission)
            self._entered = submission.number
        return max(self._ledger.conflicting(claims), key=lambda submission: submission.number, default=None)

    def interrupt(self) -> None:
        """Drop what has not started, and stop what does not end by itself."""
        with _state.lock:
            submissions = list(self.waiting)
        running = [submission for submission in reversed(submissions) if not submission.cancel()]
        if concurrent.futures.wait(running, GRACE_SECONDS).not_done and (worker := self._dispatcher.worker):
            worker.stop("it was interrupted")
        concurrent.futures.wait(running, GRACE_SECONDS)
        # The interrupt has told the user.
        for submission in running:
            if submission.failure is not None:
                submission.failure.see()

    def run(self) -> None:
        while self._step():
            pass

    def _step(self) -> bool:
        with _state.lock:
            self.has_work.clear()
            batch = self._dispatcher.batch(self.waiting) if self.waiting else []
        if batch:
            if _state.unwritten:
                batch[1:] = itertools.takewhile(
                    lambda s: not _blocking_failure(s.claims, s.number), batch[1:]
                )
            self._run(batch)
        elif not self.has_work.wait(LINGER_SECONDS):
            with _state.lock:
                if not self.waiting:
                    del _state.lines[self.queue]
                    _forget_failures()
                    return False
        return True

    def _await_others(self, submission: Submission) -> Failure | None:
        """Wait for what comes first. Returns the failure, if any, that keeps it from running."""
        # One that is cancelled may be waiting for something that never comes.
        for other in submission.after:
            while not other.done() and not submission.cancelled():
                concurrent.futures.wait([other], LINGER_SECONDS)
        for earlier in submission.behind:
            earlier.wait(earlier.left_its_queue)
        for other in () if submission.cancelled() else submission.after:
            if isinstance(other, Submission) and other.failure is not None:
                return other.failure
            if error := CancelledError("It was cancelled.") if other.cancelled() else Future.exception(other):
                return Failure("a future in `after`", error, submission.number)
        return _blocking_failure(submission.claims, submission.number) if _state.unwritten else None

    def _run(self, batch: list[Submission]) -> None:
        cause = self._await_others(batch[0])
        if cause is not None:
            batch = batch[:1]
        started = [submission for submission in batch if submission.start()]
        if started and cause is not None:
            _fail(started, _not_run(started[0].runnable.name, cause), cause)
        elif started and not self._attempt(started):
            for submission in started:
                if cause := _blocking_failure(submission.claims, submission.number):
                    _fail([submission], _not_run(submission.runnable.name, cause), cause)
                else:
                    self._attempt([submission])
        with _state.lock:
            for submission in batch:
                self.waiting.popleft()
                if submission.number <= self._entered:
                    self._ledger.discard(submission.claims, submission)
                # A future that the user keeps must not keep its arrays, or a chain of earlier futures.
                del submission.runnable
                submission.after = submission.behind = ()
            self.queue.pending = len(self.waiting)

    def _attempt(self, batch: list[Submission]) -> bool:
        try:
            run = self._dispatcher.run(batch)
        except Exception as error:  # noqa: BLE001 - the futures raise it
            runs = spared(batch, error)
            failed = [submission for submission in batch if submission not in runs]
            _fail(failed, error, Failure(failed[0].runnable.name, error, failed[0].number))
            for submission, its_run in runs.items():
                submission.set_result(its_run)
            return True
        if run is None:
            return False
        for index, submission in enumerate(batch):
            submission.part = index if len(batch) > 1 else None
            submission.set_result(run)
        return True


def _fail(batch: list[Submission], error: BaseException, failure: Failure) -> None:
    with _state.lock:
        ledger = _state.unwritten.setdefault(failure, Ledger())
        for submission in batch:
            ledger.add((claim for claim in submission.claims if claim.writes), failure)
            failure.runnables.append(submission.runnable)
            submission.failure = failure
    for submission in batch:
        submission.set_exception(error)


def _forget_failures() -> None:
    if _state.lines:
        return
    unseen = [failure for failure in _state.unwritten if failure.seen_at == math.inf][-MOST_UNSEEN:]
    for failure in _state.unwritten.keys() - unseen:
        del _state.unwritten[failure]
        failure.runnables.clear()
    if not unseen:
        backlog.settle = None


def _futures(after: "Future[Any] | Iterable[Future[Any]]") -> "tuple[Future[Any], ...]":
    futures = tuple(after) if isinstance(after, Iterable) else (after,)
    if not all(isinstance(future, Future) for future in futures):
        raise LaunchError(f"after takes futures, as from launch.submit(), but got {after!r:.80}.")
    return futures


def submit(
    runnable: Runnable, after: "Future[Any] | Iterable[Future[Any]]", timeout: float | None
) -> Submission:
    first, queue = () if after == () else _futures(after), runnable.queue
    with _state.lock:
        lines = _state.lines
        line = lines.get(queue)
        if line is None:
            with interrupts_deferred():
                (line := _Line(queue)).start()
                lines[queue], backlog.settle = line, _settle
        submission = Submission(runnable, first, timeout, line.interrupt)
        if len(lines) > 1:
            others = (
                other.conflicting(submission.claims)
                for other in lines.values()
                if other is not line and other.waiting
            )
            submission.behind = tuple(filter(None, others))
        line.waiting.append(submission)
        queue.pending += 1
    if not line.has_work.is_set():
        line.has_work.set()
    if not submission.number % YIELD_EVERY:
        time.sleep(0)
    return submission


def _wait_for(submissions: Iterable[Submission]) -> None:
    for submission in submissions:
        submission.wait(submission.left_its_queue)


def _settle(subject: Any, writes: bool) -> None:
    """Wait for the submissions that must come before a launch that is run, or a use of an array."""
    if isinstance(threading.current_thread(), _Line):
        return
    is_launch = isinstance(subject, Runnable)
    claims = claims_of(subject) if is_launch else set(filter(None, [claim_on(subject, writes)]))
    with _state.lock:
        earlier = [
            line.waiting[-1] if is_launch and queue is subject.queue else line.conflicting(claims)
            for queue, line in _state.lines.items()
            if line.waiting
        ]
    _wait_for(filter(None, earlier))
    if failure := _blocking_failure(claims, math.inf):
        failure.see()
        raise _not_run(subject.name if is_launch else "The transfer", failure)
    with _state.lock:
        _forget_failures()


def wait_for_submitted(since: int) -> None:
    """Wait for the submissions numbered above `since`. Their failures are left for their futures to raise."""
    with _state.lock:
        last = [line.waiting[-1] for line in _state.lines.values() if line.waiting]
    _wait_for(submission for submission in last if submission.number > since)


def _start_afresh() -> None:
    global _state
    _state, backlog.settle = _State(), None


os.register_at_fork(after_in_child=_start_afresh)
