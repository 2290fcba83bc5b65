"""The future of a submitted launch."""

import itertools
import math
import os
import threading
from collections.abc import Callable
from concurrent.futures import Future
from concurrent.futures._base import CANCELLED_AND_NOTIFIED, FINISHED, PENDING
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from .claims import Claim, claims_of
from .run import Run

if TYPE_CHECKING:
    from .launch import Runnable

numbers = itertools.count()
# One for all submissions.
_changed = threading.Condition()
os.register_at_fork(after_in_child=_changed._at_fork_reinit)  # type: ignore[attr-defined]


@dataclass(eq=False)
class Failure:
    """A launch that failed, and those that could not run because of it.

    Whatever would use their outputs fails too, if it was submitted before anybody saw the failure:
    `seen_at` is the number that a submission made at that moment would have had.
    """

    name: str
    error: BaseException
    number: int
    seen_at: float = math.inf
    # Their arrays stay alive, so that no new array takes an address that is marked as unwritten.
    runnables: "list[Runnable]" = field(default_factory=list)

    def see(self) -> None:
        self.seen_at = min(self.seen_at, next(numbers))


class Submission(Future[Run]):
    """`after` are the futures that must succeed first, and `behind` those that need only have ended."""

    _state, _result, _exception = PENDING, None, None
    behind: "tuple[Submission, ...]" = ()
    # Its place in the batch whose run it holds.
    part: int | None = None
    failure: Failure | None = None
    known_claims: set[Claim] | None = None

    def __init__(
        self,
        runnable: "Runnable",
        after: "tuple[Future[Any], ...]",
        timeout: float | None,
        interrupt: Callable[[], None],
    ) -> None:
        # In place of Future's own initializer, whose new Condition costs as much as a small launch.
        self._condition, self._waiters, self._done_callbacks = _changed, [], []  # type: ignore[var-annotated]
        self.runnable, self.after, self.timeout, self._interrupt = runnable, after, timeout, interrupt
        self.number = next(numbers)

    @property
    def claims(self) -> set[Claim]:
        """Worked out only when there is something to compare them with, as one queue alone has not."""
        if self.known_claims is None:
            self.known_claims = claims_of(self.runnable)
        return self.known_claims

    def left_its_queue(self) -> bool:
        """Whether all before it have ended too, which being cancelled does not yet mean."""
        return self._state in (FINISHED, CANCELLED_AND_NOTIFIED)

    def start(self) -> bool:
        """False if it was cancelled."""
        if self.set_running_or_notify_cancel():
            return True
        with _changed:
            _changed.notify_all()
        return False

    def wait(self, condition: Callable[[], bool], timeout: float | None = None) -> None:
        """An interrupt stops the queue's work."""
        try:
            with _changed:
                _changed.wait_for(condition, timeout)
        except KeyboardInterrupt:
            self._interrupt()
            raise

    def exception(self, timeout: float | None = None) -> BaseException | None:
        self.wait(self.done, timeout)
        error = super().exception(0)
        if self.failure is not None:
            self.failure.see()
        return error

    def result(self, timeout: float | None = None) -> Run:
        self.exception(timeout)
        run = super().result()
        return run if self.part is None else run.of_part(self.part)
