"""The future of a submitted launch."""

import itertools
import math
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from .claims import Claim, claims_of
from .run import Run

if TYPE_CHECKING:
    from .launch import Runnable

numbers = itertools.count()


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

    behind: "tuple[Future[Any], ...]" = ()
    failure: Failure | None = None
    known_claims: set[Claim] | None = None

    def __init__(
        self,
        runnable: "Runnable",
        after: "tuple[Future[Any], ...]",
        timeout: float | None,
        interrupt: Callable[[], None],
    ) -> None:
        super().__init__()
        self.runnable, self.after, self.timeout, self._interrupt = runnable, after, timeout, interrupt
        self.number = next(numbers)

    @property
    def claims(self) -> set[Claim]:
        """Worked out only when there is something to compare them with, as one queue alone has not."""
        if self.known_claims is None:
            self.known_claims = claims_of(self.runnable)
        return self.known_claims

    def wait(self, timeout: float | None = None) -> BaseException | None:
        """`exception`, without counting as having seen it. An interrupt stops the queue's work."""
        try:
            return super().exception(timeout)
        except KeyboardInterrupt:
            self._interrupt()
            raise

    def exception(self, timeout: float | None = None) -> BaseException | None:
        error = self.wait(timeout)
        if self.failure is not None:
            self.failure.see()
        return error

    def result(self, timeout: float | None = None) -> Run:
        self.exception(timeout)
        return super().result()
