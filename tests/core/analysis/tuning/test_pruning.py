import numpy as np

import workbench as wb

SLOW = range(60_000, 60_012)


def test_slow_points_are_dropped_with_a_bound_and_no_time(twice):
    result = wb.tune(twice.make, {"spin": [*range(12), *SLOW]}, expect=twice.expect, timeout=60)
    dropped = [trial for trial in result.trials[12:] if trial.status == "dropped"]
    assert result.best["spin"] < 12 and len(dropped) >= 6
    for trial in dropped:
        assert trial.seconds is None
        assert trial.at_least > result.seconds and trial.share <= 0.5 and "work-groups" in trial.reason


def test_without_a_reference_every_point_runs_in_full(twice):
    assert wb.tune(twice.make, {"spin": [0, 1, 2, 3, *SLOW[:2]]}, timeout=60).counts == {"ok": 6}


def test_a_kernel_that_sees_the_range_is_never_run_in_part(kernel):
    strided = kernel("""__kernel void k(__global float *y, int spin) {
        for (int i = get_global_id(0); i < 4096; i += get_global_size(0)) {
            float v = i;
            for (int k = 0; k < spin; k++) v = v * 0.999f + 1.0f;
            y[i] = 1 + (v < 0);
        } }""")
    y = np.zeros(4096, "f4")
    result = wb.tune(
        lambda spin: strided.bind(y, spin, global_size=4096, local_size=16),
        {"spin": [0, 1, 2, *range(50_000, 50_003)]},
        expect={"y": 1},
    )
    assert result.counts == {"ok": 6}


def test_a_slow_reference_sets_no_time_to_drop_points_by(twice):
    result = wb.tune(twice.make, {"spin": [SLOW[0]]}, expect=twice.make(SLOW[0]), timeout=60)
    assert result.counts == {"ok": 1}
