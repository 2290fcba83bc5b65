"""What `sweep` and `tune` share: making launches, and keeping, saving and showing their outcomes."""

import contextlib
import dataclasses
import inspect
import math
import numbers
import os
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence

from ...devices.model import Device
from ...errors import ArgumentError, BuildError, LaunchError, Mismatch, WorkbenchError
from ...kernels.launch import Runnable
from ...units import plural
from . import progress
from .candidate import Candidate, Holdings
from .journal import Journal
from .progress import Progress, Stage, Watcher
from .scheduler import TICK_SECONDS, Scheduler
from .space import Position, Space
from .trial import FAILURES, Outcome, Trial, failure

MakeLaunch = Callable[..., Runnable | None]
File = str | os.PathLike[str] | None

# Launches that are made ahead, so that their programs can be built together, and the time for that.
MOST_AHEAD, AHEAD_SECONDS = 2048, 2.0


def check_seconds(name: str, value: object) -> None:
    if value is not None and not (isinstance(value, numbers.Real) and 0 < float(value) < math.inf):
        raise ArgumentError(f"{name} must be a positive number of seconds, but is {value!r:.60}.")


def _check_function(make_launch: MakeLaunch, space: Space) -> None:
    if not callable(make_launch) or hasattr(make_launch, "bind"):
        raise ArgumentError(
            f"With a space, pass a function that makes each point's launch, but got {make_launch!r:.60}.\n"
            f"For example: lambda {', '.join(space.names)}: kernel.bind(...)"
        )
    try:
        inspect.signature(make_launch).bind(**dict.fromkeys(space.names))
    except TypeError as error:
        raise ArgumentError(
            f"The function must take the space's parameters by name ({', '.join(space.names)}), but: {error}."
        ) from None


class Session:
    """`context` is whatever else a stored outcome depends on. `fraction` says how much is done."""

    def __init__(
        self,
        make_launch: MakeLaunch,
        space: Space,
        team: Callable[[Device], Sequence[Device]],
        file: File,
        context: object,
        watch: Watcher | bool,
    ) -> None:
        _check_function(make_launch, space)
        self._make_launch, self.space, self._context = make_launch, space, context
        self._journal = None if file is None else Journal(file)
        self._watch = watch if callable(watch) else progress.default_watcher() if watch else None
        self.scheduler = Scheduler(team, self.tick)
        self.trials: dict[Position, Trial] = {}
        self.names: dict[str, None] = {}
        self.skipped = self._failed = 0
        self.leader: Trial | None = None
        self.stage: Stage = "searching"
        self.fraction: Callable[[], float] = lambda: (len(self.trials) + self.skipped) / space.size
        self._started, self._shown = time.perf_counter(), -math.inf

    @property
    def elapsed(self) -> float:
        return time.perf_counter() - self._started

    @property
    def name(self) -> str:
        names = list(self.names)
        return ", ".join(names if len(names) <= 3 else [*names[:2], "…"])

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        try:
            yield
        except BaseException as error:
            self.stage = "interrupted" if isinstance(error, KeyboardInterrupt) else "failed"
            raise
        finally:
            self.scheduler.close()
            self.stage = self.stage if self.stage in ("interrupted", "failed") else "done"
            self._shown = -math.inf
            self.tick()

    @contextlib.contextmanager
    def until_interrupted(self) -> Iterator[None]:
        """An interrupt ends the block, and goes no further if there is something to show."""
        try:
            yield
        except KeyboardInterrupt:
            if self.leader is None:
                raise
            self.stage = "interrupted"

    def tick(self) -> None:
        if self._watch is None or time.perf_counter() - self._shown < TICK_SECONDS:
            return
        self._shown, leader = time.perf_counter(), self.leader
        best = ("", None) if leader is None else (self.space.describe(leader.position), leader.seconds)
        fraction = 1.0 if self.stage == "done" else min(self.fraction(), 1.0)
        self._watch(
            Progress(self.name, self.stage, fraction, len(self.trials), self._failed, self.elapsed, *best)
        )

    def make(self, position: Position) -> Candidate | None:
        """None if the point is skipped, or fails before it has a launch."""
        try:
            launch = self._make_launch(**self.space.point(position))
        except (ArgumentError, BuildError, LaunchError) as error:
            self._keep(position, failure(error), None)
            return None
        if launch is None:
            self.skipped += 1
            return None
        if not isinstance(launch, Runnable):
            raise ArgumentError(
                f"For {self.space.describe(position)} the function returned {launch!r:.60}. It must return a "
                "launch, as from kernel.bind(...), or None to skip the point."
            )
        self.names[launch.name] = None
        return Candidate(position, launch)

    def batches(
        self, positions: Iterable[Position], usable: Callable[[Outcome], bool]
    ) -> Iterator[list[Candidate]]:
        """The points' candidates, but for those whose outcome in the results file is `usable`.

        A batch is emptied when the next is asked for.
        """
        batch: list[Candidate] = []
        holdings, deadline = Holdings(), self.elapsed + AHEAD_SECONDS
        for position in positions:
            self.tick()
            if (candidate := self.make(position)) is None:
                continue
            stored = self._journal and self._journal.entries.get(self._key(candidate))
            if stored and usable(stored.outcome):
                self._keep(position, stored.outcome, candidate.launch.queue.device, resumed=True)
                continue
            batch.append(candidate)
            holdings.add(candidate)
            if len(batch) == MOST_AHEAD or holdings.full or self.elapsed > deadline:
                yield batch
                batch.clear()
                holdings, deadline = Holdings(), self.elapsed + AHEAD_SECONDS
        yield batch

    def stored_positions(self) -> Iterator[Position]:
        """The points that the results file has for their launches as they are now, fastest first."""
        entries = self._journal.entries if self._journal else {}
        ordered = sorted(entries.values(), key=lambda stored: stored.outcome.seconds or math.inf)
        for position in dict.fromkeys(self.space.position_of(stored.point) for stored in ordered):
            with contextlib.suppress(ArgumentError, BuildError, LaunchError):
                launch = position and self._make_launch(**self.space.point(position))
                if (
                    position
                    and isinstance(launch, Runnable)
                    and self._key(Candidate(position, launch)) in entries
                ):
                    yield position

    def _key(self, candidate: Candidate) -> str:
        return candidate.fingerprint(self._context, sorted(self.space.labelled(candidate.position).items()))

    def record(self, candidate: Candidate, outcome: Outcome, device: Device) -> None:
        self._keep(candidate.position, outcome, device)
        if self._journal is not None:
            self._journal.add(self._key(candidate), self.space.labelled(candidate.position), outcome)

    def _keep(
        self, position: Position, outcome: Outcome, device: Device | None, resumed: bool = False
    ) -> None:
        fields = {field.name: getattr(outcome, field.name) for field in dataclasses.fields(Outcome)}
        trial = Trial(
            **fields, point=self.space.point(position), position=position, device=device, resumed=resumed
        )
        earlier, self.trials[position] = self.trials.get(position), trial
        self._failed += (trial.status in FAILURES) - (earlier is not None and earlier.status in FAILURES)
        rivals = self.trials.values() if earlier and earlier is self.leader else (self.leader, trial)
        timed = (rival for rival in rivals if rival and rival.seconds is not None)
        self.leader = min(timed, key=lambda rival: rival.seconds or 0.0, default=None)

    def nothing_worked(self) -> WorkbenchError:
        """The error for a search with no timed point, of the kind that most points had."""
        failed = [trial for trial in self.trials.values() if trial.status in FAILURES]
        if not failed:
            return ArgumentError(
                f"There is nothing to run: the function returned None for {plural(self.skipped, 'point')}."
            )
        counts = Counter(trial.status for trial in failed).most_common()
        examples = [next(trial for trial in failed if trial.status == status) for status, _ in counts]
        lines = [
            f"{count:,} {trial.status}, such as {self.space.describe(trial.position)}: {trial.reason}"
            for (_, count), trial in zip(counts, examples, strict=True)
        ]
        kind = Mismatch if "wrong" in dict(counts) else FAILURES[counts[0][0]]
        return kind("\n".join(["No point worked.", *lines]))
