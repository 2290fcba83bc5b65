"""The course of one tuning: screen the points, time the finalists, verify the winner."""

import itertools
import math
import random
import sys
from collections.abc import Callable, Iterable, Iterator

from ...devices.model import Device
from ...errors import Mismatch
from ...kernels.job import on_copies
from ...kernels.launch import Runnable
from ..verify import verify
from .candidate import Candidate, Holdings
from .finals import MOST_FINALISTS, Finals
from .lanes import Lane
from .screening import CLOSE, Screen
from .session import Session
from .space import Position
from .trial import FAILURES, Outcome, Trial

# The finals get this share of the time that the search took, or of a time budget.
FINALS_SHARE, LEAST_FINALS_SECONDS = 0.15, 0.3
# Points that the optimiser chooses between two looks at the results, so that they are built together.
CHOSEN_AT_ONCE = 8
# A time budget is overrun for this many points, if none has worked yet.
FEWEST_TRIES = 16
# One lucky run must not decide, so this many points within a factor of `FAR` are finalists in any case.
FEWEST_FINALISTS, FAR = 4, 5


def _least(trial: Trial) -> float:
    """The least time that a point is known to take."""
    return min(trial.samples) if trial.status == "ok" else trial.at_least or math.inf


class Search:
    """It keeps the launches of the leading points, as far as their arrays are shared or small."""

    def __init__(self, session: Session, screen: Screen, seed: int) -> None:
        self._session, self._screen, self._seed = session, screen, seed
        self._held: dict[Position, Candidate] = {}
        self._replayed = screen.judge.trusted
        self.ranking: list[Position] = []

    def _record(self, candidate: Candidate, outcome: Outcome, device: Device) -> None:
        session = self._session
        session.record(candidate, outcome, device)
        self._held[candidate.position] = candidate
        right = [position for position in self._held if session.trials[position].status == "ok"]
        leaders = sorted(right, key=lambda position: _least(session.trials[position]))[:MOST_FINALISTS]
        held, holdings = {}, Holdings()
        for position in leaders:
            holdings.add(self._held[position])
            if holdings.full:
                break
            held[position] = self._held[position]
        self._held = held

    def _usable(self, stored: Outcome) -> bool:
        """The reference may have changed since. With none, a stored point is run to compare new ones with."""
        if stored.status == "ok" and not self._replayed:
            self._replayed = True
            return False
        if stored.status == "ok":
            self._screen.best = min(self._screen.best, *stored.samples)
        return stored.status != "wrong" and (stored.status != "dropped" or self._screen.prune)

    def _try(self, positions: Iterable[Position], enough: Callable[[], bool] = bool) -> None:
        session = self._session
        for batch in session.batches(positions, self._usable):
            # In a random order, a good time to drop others by turns up early.
            random.Random(self._seed).shuffle(batch)
            session.scheduler.run(batch, self._screen, self._record, enough=enough)

    def try_all(self, positions: Iterable[Position]) -> None:
        self._try(positions)

    def try_in_turn(self, start: Position) -> None:
        """Vary one parameter at a time, each from the best point so far. That suits independent ones."""
        session, best = self._session, start
        shape = session.space.shape
        session.fraction = lambda: len(session.trials) / (sum(shape) - len(shape) + 1)
        for axis, count in enumerate(shape):
            line = [(*best[:axis], index, *best[axis + 1 :]) for index in range(count)]
            self._try([position for position in line if position not in session.trials])
            best = session.leader.position if session.leader else best

    def try_some(self, most_points: float, most_seconds: float) -> None:
        from .optimiser import Optimiser

        session, trials = self._session, self._session.trials
        optimiser = Optimiser(session.space, self._seed)
        deadline = most_seconds * (1 - FINALS_SHARE)
        listed = session.fraction
        session.fraction = lambda: max(listed(), len(trials) / most_points, session.elapsed / most_seconds)

        def out_of_time() -> bool:
            tried = session.leader is not None or max(len(trials), session.skipped / 1000) >= FEWEST_TRIES
            return tried and session.elapsed > deadline

        def choose(count: float, chosen: list[Position]) -> Iterator[Position]:
            while len(chosen) < count and not optimiser.exhausted and not out_of_time():
                for position in optimiser.walk():
                    skipped = session.skipped
                    yield position
                    if session.skipped == skipped:
                        chosen.append(position)
                        break
                    if out_of_time():
                        break

        self._try(
            itertools.islice(
                session.stored_positions(), int(min(most_points, session.space.size, sys.maxsize))
            )
        )
        for trial in trials.values():
            optimiser.tell(trial)
        while len(trials) < most_points and not optimiser.exhausted and not out_of_time():
            chosen: list[Position] = []
            self._try(choose(min(CHOSEN_AT_ONCE, most_points - len(trials)), chosen), out_of_time)
            for position in chosen:
                if position in trials:
                    optimiser.tell(trials[position])

    def _candidate(self, position: Position) -> Candidate | None:
        candidate = self._held.get(position) or self._session.make(position)
        if candidate is None and self._session.trials[position].status in ("ok", "dropped"):
            del self._session.trials[position]
        return candidate

    def _finalists(self, most: int) -> list[Candidate]:
        """The leading points. Those known only from the file or from a part of their range are screened."""
        session, trials = self._session, self._session.trials
        while True:
            known = sorted((t for t in trials.values() if t.status in ("ok", "dropped")), key=_least)
            best = min((_least(trial) for trial in known if trial.status == "ok"), default=math.inf)
            self._screen.best = best
            finalists: list[Candidate] = []
            holdings = Holdings()
            for trial in known[:most]:
                few = len(finalists) < FEWEST_FINALISTS
                reach = FAR if few and trial.status == "ok" else CLOSE
                if _least(trial) > reach * best or (holdings.full and not few):
                    break
                if candidate := self._candidate(trial.position):
                    finalists.append(candidate)
                    holdings.add(candidate)
            unsure = [c for c in finalists if trials[c.position].resumed or trials[c.position].status != "ok"]
            if not known or (finalists and not unsure):
                return finalists
            self._screen.prune = False
            session.scheduler.run(unsure, self._screen, self._record)

    def _verify(self, lane: Lane, candidate: Candidate) -> Outcome:
        judge, launch = self._screen.judge, candidate.launch
        timeout = self._screen.timeout(launch)
        try:
            moved = launch.replace(device=lane.queue)
            if judge.expect is not None:
                verify(moved, judge.expect, rtol=judge.rtol, atol=judge.atol, timeout=timeout)
            else:
                # The baseline may leave elements unwritten, and screening has compared how many.
                with on_copies(moved) as job:
                    job.execute(timeout)
                    outputs = job.outputs()
                judge.check(launch.name, outputs)
        except Mismatch as error:
            raise judge.reject(self._session.space.describe(candidate.position), str(error)) from None
        return Outcome("ok")

    def _passes(self, candidate: Candidate) -> bool:
        def report(candidate: Candidate, outcome: Outcome, device: Device) -> None:
            if outcome.status != "ok":
                self._record(candidate, outcome, device)

        self._session.scheduler.run([candidate], self._verify, report, spread=False)
        return self._session.trials[candidate.position].status == "ok"

    def decide(self, most_seconds: float) -> Runnable | None:
        """Hold the finals, and return the launch of the best point that passes `verify`."""
        session = self._session
        session.stage = "timing the finalists"
        budget = min(max(FINALS_SHARE * session.elapsed, LEAST_FINALS_SECONDS), FINALS_SHARE * most_seconds)
        finals = Finals(session.scheduler, self._record, self._screen.timeout)
        while finalists := self._finalists(MOST_FINALISTS):
            ranked = finals.rank(finalists, budget)
            for place, candidate in enumerate(ranked):
                if self._passes(candidate):
                    self.ranking = [finalist.position for finalist in ranked[place:]]
                    return candidate.launch
        return None

    def settle(self) -> Runnable | None:
        """After an interrupt: the leading point, whose outputs were checked when it ran."""
        finalists = self._finalists(1)
        self.ranking = [candidate.position for candidate in finalists]
        return finalists[0].launch if finalists else None


def run_reference(session: Session, screen: Screen, launch: Runnable) -> None:
    """Make a launch's outputs the baseline. If it fails, so does the search."""
    outcomes: list[Outcome] = []
    session.scheduler.run(
        [Candidate((), launch)], screen, lambda _, outcome, __: outcomes.append(outcome), spread=False
    )
    if (outcome := outcomes[0]).status != "ok":
        raise FAILURES[outcome.status](f"The reference launch failed ({outcome.status}): {outcome.reason}")
    screen.judge.trusted, screen.best = True, math.inf
