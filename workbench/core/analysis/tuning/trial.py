"""What became of one point."""

from dataclasses import dataclass, field
from typing import Any, Literal

from ...devices.model import Device
from ...errors import ArgumentError, BuildError, KernelFault, LaunchError, Mismatch, WorkbenchError
from ...units import format_seconds
from .space import Position

Status = Literal["ok", "dropped", "wrong", "build failed", "bad argument", "refused", "crashed", "timed out"]
# The statuses of points that failed, and the error that each stands for.
FAILURES: dict[Status, type[WorkbenchError]] = {
    "wrong": Mismatch,
    "build failed": BuildError,
    "bad argument": ArgumentError,
    "refused": LaunchError,
    "crashed": KernelFault,
    "timed out": KernelFault,
}

# These bound the size of a result, and of a line in a results file.
LONGEST_REASON, MOST_SAMPLES = 400, 100


@dataclass(frozen=True)
class Outcome:
    """`seconds` is a median, and None unless the status is "ok".

    `samples` are the runs behind it, evenly thinned if there were many. `transfers` is what moving the
    arrays adds to one run; only `sweep` measures it. A "dropped" point was stopped after the `share` of
    its work-groups that took `at_least` seconds.
    """

    status: Status
    seconds: float | None = None
    samples: tuple[float, ...] = field(default=(), repr=False)
    runs: int = 0
    interval: tuple[float, float] | None = None
    transfers: float | None = None
    at_least: float | None = None
    share: float | None = None
    reason: str = ""

    @property
    def estimate(self) -> float | None:
        """A dropped point's time, scaled up to its whole range. It is no measurement."""
        return self.at_least / self.share if self.at_least and self.share else None


@dataclass(frozen=True, kw_only=True)
class Trial(Outcome):
    """A point with its outcome. `device` is None if it has no launch, and `resumed` if a file supplied it."""

    point: dict[str, Any]
    position: Position
    device: Device | None
    resumed: bool = False

    def __repr__(self) -> str:
        what = self.status if self.seconds is None else format_seconds(self.seconds)
        return f"<Trial {self.point}: {what}>"


def thinned(samples: tuple[float, ...]) -> tuple[float, ...]:
    return samples[:: -(-len(samples) // MOST_SAMPLES)]


def failure(error: WorkbenchError) -> Outcome:
    kinds = (status for status, kind in FAILURES.items() if isinstance(error, kind))
    status: Status = next(kinds, "refused")
    lines = str(error).splitlines()
    if isinstance(error, BuildError) and error.diagnostics:
        lines = str(error.diagnostics[0]).splitlines()[:1]
    elif isinstance(error, KernelFault):
        # The rest is about the arrays that it destroyed, which here are only copies.
        lines = lines[:1]
        status = "timed out" if "past its time limit" in lines[0] else "crashed"
    return Outcome(status, reason=" ".join(lines)[:LONGEST_REASON])
