import numpy as np
import pytest

import workbench as wb

LAZY = {"MODE": ["nothing", "half_of_it", "right"]}


def test_without_a_reference_points_that_agree_pass(twice):
    result = wb.tune(twice.make, {"spin": [3000, 0]})
    assert result.best == {"spin": 0} and result.checked_by == "each other"


@pytest.mark.parametrize("stale", [False, True])
@pytest.mark.parametrize("mode", ["wrong", "half_of_it"])
def test_without_a_reference_disagreement_asks_for_one(twice, mode, stale):
    twice.y += stale * 2 * twice.x
    with pytest.raises(wb.Mismatch, match=r"(?s)disagree.*MODE=.*MODE=.*expect="):
        wb.tune(twice.make, {"MODE": ["right", mode]})


@pytest.mark.parametrize("kind", ["arrays", "function", "launch"])
@pytest.mark.parametrize("left", [0, 2, 2.000002], ids=["zeros", "right", "nearly right"])
def test_points_that_leave_outputs_unwritten_cannot_pass(twice, statuses, kind, left):
    twice.y += left * twice.x
    expect = {
        "arrays": twice.expect,
        "function": lambda y: np.allclose(y, 2 * twice.x),
        "launch": twice.make(),
    }
    result = wb.tune(twice.make, LAZY, expect=expect[kind])
    assert statuses(result) == {"nothing": "wrong", "half_of_it": "wrong", "right": "ok"}


@pytest.mark.parametrize("as_function", [False, True])
def test_a_leftover_that_is_right_only_within_a_loose_tolerance_cannot_pass(twice, statuses, as_function):
    twice.y += 2.02 * twice.x
    expect = (lambda y: np.allclose(y, 2 * twice.x, 0.05)) if as_function else twice.expect
    result = wb.tune(twice.make, LAZY, expect=expect, rtol=0.05)
    assert statuses(result) == {"nothing": "wrong", "half_of_it": "wrong", "right": "ok"}


def test_points_that_all_write_nothing_do_not_pass_by_agreeing(twice):
    with pytest.raises(wb.Mismatch, match="writes nothing to y"):
        wb.tune(lambda local: twice.make(local=local, MODE="nothing"), {"local": [32, 64]})


def test_a_border_that_the_reference_leaves_may_stay(kernel):
    inner = kernel("""__kernel void inner(__global float *x, __global int *at, __global float *y) {
        int i = get_global_id(0); if (i > 0) y[i] = 2 * x[at[i]]; }""")
    x, at = np.arange(1, 17, dtype="f4"), np.arange(16, dtype="i4")
    launch = inner.bind(x, at, x.copy(), global_size=16)
    launch.run()
    result = wb.tune(lambda local: launch.replace(local_size=local), {"local": [4, 8]}, expect=launch)
    assert result.counts == {"ok": 2}


def test_kernels_with_other_names_for_their_outputs_are_compared(twice, kernel, statuses):
    other = kernel("""__kernel void k(__global float *a, __global float *b, float f) {
        b[get_global_id(0)] = f * a[get_global_id(0)]; }""")
    result = wb.tune(
        lambda f: other.bind(twice.x, np.zeros_like(twice.x), f, global_size=twice.x.size),
        {"f": [2, 3]},
        expect=twice.make(),
    )
    assert statuses(result) == {2: "ok", 3: "wrong"}


def test_a_failing_reference_ends_the_search(twice):
    with pytest.raises(wb.KernelFault, match="reference launch failed"):
        wb.tune(twice.make, {"local": [64]}, expect=twice.make(MODE="overrun"))


def test_tolerances_reach_the_check(twice):
    assert wb.tune(twice.make, {"MODE": ["wrong"]}, expect=twice.expect, rtol=0.6).counts == {"ok": 1}


def test_a_winner_that_fails_its_last_check_gives_way(twice, statuses):
    seen = set()

    def right_at_first(y):
        again = y[0] in seen
        seen.add(y[0])
        return not (again and y[0] > 2.5 * twice.x[0])

    result = wb.tune(
        lambda MODE: twice.make(3000 * (MODE == "right"), MODE=MODE),
        {"MODE": ["wrong", "right"]},
        expect=right_at_first,
    )
    assert result.best == {"MODE": "right"} and statuses(result)["wrong"] == "wrong"
