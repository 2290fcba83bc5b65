"""Choosing which points to try, when there is no time for all: Optuna's tree-structured Parzen estimator."""

import math
import numbers
import random
import time
import warnings
from collections.abc import Iterator

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, IntDistribution

from .space import Position, Space
from .trial import Trial

# Points drawn at random before the model has a say.
RANDOM_POINTS = 12
# The model's share of the wall time. Past it, neighbours of the best point are tried, which costs nothing.
MOST_SHARE = 0.3
# Steps around a point that is taken or skipped, before giving up on its neighbourhood.
MOST_STEPS = 30
# Points in a row that are taken or skipped, before the space is taken to have no more.
MOST_MISSES = 200_000


class Optimiser:
    """It never proposes a point twice."""

    def __init__(self, space: Space, seed: int) -> None:
        self._space, self._random = space, random.Random(seed)
        self._ordered = [all(isinstance(v, numbers.Real) for v in values) for values in space.values]
        # Each parameter's indices by rising value, where its values have an order.
        self._orders = [
            sorted(range(len(values)), key=values.__getitem__) if ordered else list(range(len(values)))
            for values, ordered in zip(space.values, self._ordered, strict=True)
        ]
        self._ranks = [{index: rank for rank, index in enumerate(order)} for order in self._orders]
        self._distributions: dict[str, BaseDistribution] = {
            name: IntDistribution(0, count - 1) if ordered else CategoricalDistribution(range(count))
            for name, count, ordered in zip(space.names, space.shape, self._ordered, strict=True)
        }
        verbosity = optuna.logging.get_verbosity()
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        with warnings.catch_warnings(action="ignore", category=optuna.exceptions.ExperimentalWarning):
            sampler = optuna.samplers.TPESampler(seed=seed, multivariate=True, n_startup_trials=0)
        self._study = optuna.create_study(sampler=sampler)
        optuna.logging.set_verbosity(verbosity)
        self._seen: set[Position] = set()
        self._told = 0
        self._best: tuple[float, list[int]] = (math.inf, [])
        self._started, self._spent = time.perf_counter(), 0.0
        self.exhausted = False

    def tell(self, trial: Trial) -> None:
        """A dropped point counts with its time scaled up to the whole range, and a failed one as the worst."""
        ranks = [rank[index] for rank, index in zip(self._ranks, trial.position, strict=True)]
        seconds = trial.estimate or trial.seconds
        value = math.inf if seconds is None else seconds
        self._best, self._told = min(self._best, (value, ranks)), self._told + 1
        self._seen.add(trial.position)
        parameters = dict(zip(self._space.names, ranks, strict=True))
        self._study.add_trial(
            optuna.trial.create_trial(params=parameters, distributions=self._distributions, value=value)
        )

    def _anywhere(self) -> list[int]:
        return [self._random.randrange(count) for count in self._space.shape]

    def _suggest(self) -> list[int]:
        if self._told < RANDOM_POINTS or not self._best[1]:
            return self._anywhere()
        start = time.perf_counter()
        if self._spent > MOST_SHARE * (start - self._started):
            return self._best[1].copy()
        asked = self._study.ask(self._distributions)
        # It is told with the others, as whichever point is tried in the end.
        self._study.tell(asked, state=optuna.trial.TrialState.FAIL)
        self._spent += time.perf_counter() - start
        return [asked.params[name] for name in self._space.names]

    def _step(self, ranks: list[int]) -> None:
        axis = self._random.randrange(len(ranks))
        count = self._space.shape[axis]
        if self._ordered[axis]:
            ranks[axis] = min(max(ranks[axis] + self._random.choice((-1, 1)), 0), count - 1)
        else:
            ranks[axis] = self._random.randrange(count)

    def walk(self) -> Iterator[Position]:
        """Untried points: the model's choice, then some around it, then any. Take the first that has a launch."""
        ranks = self._suggest()
        for misses in range(MOST_MISSES):
            if len(self._seen) == self._space.size:
                break
            position = tuple(order[rank] for order, rank in zip(self._orders, ranks, strict=True))
            if position not in self._seen:
                self._seen.add(position)
                yield position
            if misses < MOST_STEPS:
                self._step(ranks)
            else:
                ranks = self._anywhere()
        self.exhausted = True
