import gc
import weakref

import numpy as np
import pytest

import workbench as wb
from workbench.core.analysis import edits


@pytest.fixture
def edit(saxpy):
    """Records a new edit of one cell, as if it had taken these times, and returns the comparison."""
    cell, versions = object(), iter(range(100))

    def record(seconds, median=None, size=8):
        x = np.zeros(size, "f4")
        launch = saxpy.define(VERSION=next(versions)).bind(2, x, x, global_size=8)
        device = launch.queue.device
        timing = median and wb.Timing("saxpy", device, (median,) * 20)
        return edits.comparison(
            edits.record(cell, launch, wb.Run(name="saxpy", device=device, seconds=seconds), timing)
        )

    return record


def test_single_runs_give_a_ratio_only_when_far_apart(edit):
    assert edit(0.5) is None
    # The first run on these arrays may have paid for mapping them.
    assert edit(0.1) == "was 500 ms (single runs vary too much to tell; --plot compares medians)"
    assert edit(0.01) == "about 10.0× faster (was 100 ms; one run each)"
    assert "too much to tell" in edit(0.02)
    assert "×" in edit(10e-6) and "too much to tell" in edit(100e-6)


def test_medians_tell_small_changes_from_none(edit):
    edit(1, median=1.0)
    assert edit(1, median=1.02).startswith("no clear change")
    assert edit(1, median=1.224) == "1.20× slower (was 1.02 s; medians of 20 and 20 runs)"
    assert edit(1.3).startswith("was 1.22 s, a median (single runs")


def test_other_arguments_are_mentioned(edit):
    edit(1, median=1.0)
    assert "the arguments differ too" in edit(1, median=2.0, size=16)


def test_the_history_keeps_no_array_alive(saxpy):
    x = np.zeros(8, "f4")
    launch, watch = saxpy.bind(2, x, x, global_size=8), weakref.ref(x)
    edits.record(object(), launch, launch.run(), wb.bench(launch, budget=0))
    del x, launch
    gc.collect()
    assert watch() is None
