import itertools
import statistics

import workbench as wb
from workbench.core.analysis.tuning import optimiser as module
from workbench.core.analysis.tuning.optimiser import Optimiser
from workbench.core.analysis.tuning.space import Space
from workbench.core.analysis.tuning.trial import Trial

HUGE = dict.fromkeys("abcdefghijkl", range(10))


def test_it_homes_in_on_a_minimum(monkeypatch):
    monkeypatch.setattr(module, "MOST_SHARE", 1)
    space = Space({"a": range(100), "b": range(99, -1, -1), "c": ["u", "v", "w"]})
    optimiser, times = Optimiser(space, 0), []
    for _ in range(70):
        point = space.point(position := next(optimiser.walk()))
        times.append(1.0 + abs(point["a"] - 70) + abs(point["b"] - 20) + 30 * (point["c"] != "v"))
        optimiser.tell(Trial("ok", times[-1], point=point, position=position, device=None))
    assert min(times) < 8 and statistics.median(times[-20:]) < statistics.median(times[:12]) / 2


def test_it_proposes_every_point_once():
    optimiser = Optimiser(Space({"a": range(5), "b": ["x", "y", "z"]}), 0)
    assert sorted(optimiser.walk()) == list(itertools.product(range(5), range(3))) and optimiser.exhausted


def test_a_budget_in_points_leaves_skipped_ones_out_and_resumes(twice, tmp_path):
    def make(**point):
        return None if point["a"] % 2 else twice.make(spin=sum(point.values()))

    def search(points):
        return wb.tune(make, HUGE, expect=twice.expect, max_points=points, file=tmp_path / "r")

    first = search(21)
    assert len(first.trials) == 21 and first.skipped and first.best["a"] % 2 == 0
    more = search(25)
    assert len(more.trials) == 25 and {t.position for t in first.trials} < {t.position for t in more.trials}


def test_a_budget_in_time_ends_the_search(twice):
    result = wb.tune(lambda **point: twice.make(spin=point["a"]), HUGE, expect=twice.expect, max_seconds=1.5)
    assert result.trials and not result.interrupted


def test_a_budget_beyond_the_space_tries_all_of_it(twice):
    assert len(wb.tune(twice.make, {"spin": range(20)}, max_seconds=500).trials) == 20
