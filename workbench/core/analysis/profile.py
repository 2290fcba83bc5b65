"""Every launch and transfer in a block of the user's code, added up."""

import threading
from collections.abc import Iterable
from dataclasses import dataclass, replace
from time import perf_counter
from typing import NamedTuple, Self

from ..devices.model import Device
from ..errors import LaunchError
from ..kernels import scheduler, submission
from ..kernels.run import Run
from ..runtime import activity
from ..runtime.activity import Transfer
from ..units import format_seconds

# Totals cover everything, but the timeline only this many calls.
MOST_SPANS = 20_000
# Calls are added up in batches, which costs a short launch less than one at a time.
BATCH = 1024
# What would cut each phase, where it is the largest.
_REMEDIES = {
    "kernels": "to kernels, so they are what to tune",
    "build": "to building, which later runs will not repeat",
    "copies": "to copying NumPy arrays in and out: keep them on the device with wb.to_device",
    "transfers": "to transfers: move less data, or move it less often",
    "overhead": "to overhead: make fewer, larger launches, or loop in the worker with wb.sequence",
    "host code": "to host code, outside launches and transfers",
}
_PHASES = {"kernel": "kernels", "staging": "copies", "write-back": "copies"}


@dataclass
class Total:
    """All the launches of one kernel on one device, or all its transfers of one kind and their `size`."""

    name: str
    device: Device
    count: int = 0
    seconds: float = 0.0
    size: int = 0


class Span(NamedTuple):
    """A call, from `start` seconds into the block. Its kernels ran for `seconds`, after `lead` at the soonest."""

    name: str
    device: Device
    start: float
    wall: float
    lead: float
    seconds: float
    queue: str | None

    @property
    def is_transfer(self) -> bool:
        return self.queue is None


class Profile:
    """Filled in while its `with` block runs, by calls from any thread. Every figure is measured."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._pending: list[tuple[int, Run | Transfer]] = []
        self._totals: dict[tuple[bool, str, str], Total] = {}
        self._phases = dict.fromkeys(list(_REMEDIES)[:-1], 0.0)
        self._spans: list[Span] = []
        self._calls = 0
        self._started: float | None = None
        self._ended: float | None = None
        self._in_calls = self._covered_until = 0.0

    @classmethod
    def of(cls, runs: Iterable[Run]) -> Self:
        """A profile of the time from the first of these runs to the last."""
        calls: dict[tuple[str, str, float], list[Run]] = {}
        for run in {id(run): run for run in runs}.values():
            calls.setdefault((run.device.id, run.queue, run.started), []).append(run)
        found = cls()
        # Small submitted launches go to the worker together, and share one call's wall time.
        for first, *others in calls.values():
            parts = tuple(part for run in (first, *others) for part in run.parts)
            whole = vars(first) | {"parts": parts, "seconds": sum(seconds for _, seconds in parts)}
            found._pending.append((0, Run(**whole)))
        found._started = found._covered_until = min(run.started for _, run in found._pending)
        found._ended = max(run.started + run.wall for _, run in found._pending)
        return found

    def __enter__(self) -> Self:
        if self._started is not None:
            raise LaunchError("A profile covers one block. Call wb.profile() again for another.")
        self._started = self._covered_until = perf_counter()
        self._last_submitted = next(submission.numbers)
        activity.observers.append(self._observe)
        return self

    def __exit__(self, error: object, *_: object) -> None:
        try:
            if error is None:
                scheduler.wait_for_submitted(self._last_submitted)
        finally:
            activity.observers.remove(self._observe)
            self._ended = perf_counter()

    def _observe(self, call: object) -> None:
        # One that was submitted earlier may end inside the block.
        if not isinstance(call, Run | Transfer) or call.started < (self._started or 0.0):
            return
        thread, pending = threading.get_ident(), self._pending
        with self._lock:
            if isinstance(call, Run):
                # Copies that the run made of device arrays ended before it did, and are part of its time.
                index = len(pending)
                while index and (last := pending[index - 1][1]).started + last.wall >= call.started:
                    index -= 1
                    if pending[index][0] == thread and isinstance(last, Transfer):
                        del pending[index]
            pending.append((thread, call))
        if len(pending) >= (BATCH if isinstance(call, Run) else 2 * BATCH):
            self._add_up()

    def _add_up(self) -> None:
        with self._lock:
            for call in sorted((call for _, call in self._pending), key=lambda call: call.started):
                span = self._add_run(call) if isinstance(call, Run) else self._add_transfer(call)
                self._calls += 1
                if self._calls <= MOST_SPANS:
                    self._spans.append(span)
                # Calls on several threads overlap.
                end = call.started + call.wall
                self._in_calls += max(end - max(call.started, self._covered_until), 0.0)
                self._covered_until = max(end, self._covered_until)
            self._pending.clear()

    def _total(self, is_transfer: bool, name: str, device: Device) -> Total:
        key = (is_transfer, name, device.id)
        return self._totals.get(key) or self._totals.setdefault(key, Total(name, device))

    def _add_run(self, run: Run) -> Span:
        for name, seconds in run.parts:
            total = self._total(False, name, run.device)
            total.count += run.repeat
            total.seconds += seconds
        for phase, seconds in run.phases.items():
            self._phases[_PHASES.get(phase, phase)] += seconds
        start = run.started - (self._started or 0.0)
        return Span(run.name, run.device, start, run.wall, run.build + run.staging, run.seconds, run.queue)

    def _add_transfer(self, transfer: Transfer) -> Span:
        total = self._total(True, transfer.operation, transfer.device)
        total.count += 1
        total.seconds += transfer.wall
        total.size += transfer.size
        self._phases["transfers"] += transfer.wall
        start = transfer.started - (self._started or 0.0)
        return Span(transfer.operation, transfer.device, start, transfer.wall, 0.0, transfer.wall, None)

    def _totals_of(self, *, transfers: bool) -> tuple[Total, ...]:
        self._add_up()
        with self._lock:
            found = [replace(total) for key, total in self._totals.items() if key[0] == transfers]
        return tuple(sorted(found, key=lambda total: -total.seconds))

    @property
    def kernels(self) -> tuple[Total, ...]:
        """Each kernel's launches and device time, the longest first."""
        return self._totals_of(transfers=False)

    @property
    def transfers(self) -> tuple[Total, ...]:
        """The same for each operation on device arrays: set, get, fill and copy."""
        return self._totals_of(transfers=True)

    @property
    def timeline(self) -> tuple[Span, ...]:
        """The first `MOST_SPANS` of the `calls`."""
        self._add_up()
        return tuple(self._spans)

    @property
    def calls(self) -> int:
        self._add_up()
        return self._calls

    @property
    def launches(self) -> int:
        return sum(total.count for total in self.kernels)

    @property
    def wall(self) -> float:
        """The block's time, so far."""
        return 0.0 if self._started is None else (self._ended or perf_counter()) - self._started

    @property
    def phases(self) -> dict[str, float]:
        """Where `wall` went; with calls on several threads at once, they add up to more.

        "copies" are of NumPy arrays, into shared memory and back. "overhead" is the workbench's and the
        driver's own time, and "host code" is all the time outside calls.
        """
        self._add_up()
        return self._phases | {"host code": max(self.wall - self._in_calls, 0.0)}

    @property
    def overhead(self) -> float:
        return self.phases["overhead"]

    @property
    def summary(self) -> str:
        if not self.calls:
            return "Nothing ran in the block." if self._started else "Use it as `with wb.profile() as p:`."
        phases = self.phases
        largest = max(phases, key=phases.__getitem__)
        return f"The largest share, {phases[largest] / sum(phases.values()):.0%}, went {_REMEDIES[largest]}."

    def __repr__(self) -> str:
        launches = f"{self.launches:,} launch{'' if self.launches == 1 else 'es'}"
        kernels = format_seconds(self.phases["kernels"])
        return f"<Profile: {launches}, {kernels} in kernels of {format_seconds(self.wall)}>"


def profile() -> Profile:
    """`with wb.profile() as p:` records the block's launches and transfers. It changes nothing that runs."""
    return Profile()
