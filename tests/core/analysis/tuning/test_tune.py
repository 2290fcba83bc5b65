import gc
import os
import signal

import numpy as np
import psutil
import pytest

import workbench as wb
from workbench.core.analysis.tuning import screening
from workbench.core.runtime import queues


def test_picks_the_fastest_point_and_leaves_the_arrays_alone(twice):
    result = wb.tune(twice.make, {"SPIN": [2000, 0, 500], "local": [32, 64]}, expect=twice.expect)
    assert result.best["SPIN"] == 0
    assert result.ranking[0].point == result.best and result.ranking[0].runs > 1
    assert len(result.trials) == len(twice.calls) == 6
    assert not twice.y.any()
    result.launch.run()
    assert np.array_equal(twice.y, 2 * twice.x)
    assert result.launch.queue is queues.current()
    assert repr(result).startswith("<Tuning twice: ") and "\n" not in repr(result)


def test_every_kind_of_failure_is_recorded_and_device_arrays_survive(twice, statuses):
    twice.x, twice.y = wb.to_device(twice.x), wb.to_device(twice.y)
    modes = ["wrong", "nothing", "wild", "overrun", "endless", "no_such", "right"]
    result = wb.tune(
        lambda MODE: twice.make(300 * (MODE == "right"), MODE=MODE),
        {"MODE": modes},
        expect=twice.expect,
        timeout=2.5,
        prune=False,
    )
    assert result.best == {"MODE": "right"}
    expected = ["wrong", "wrong", "crashed", "crashed", "timed out", "build failed", "ok"]
    assert statuses(result) == dict(zip(modes, expected, strict=True))
    reasons = {trial.point["MODE"]: trial.reason for trial in result.trials}
    assert "y[0] is" in reasons["wrong"] and "no_such" in reasons["no_such"]
    assert "past the end of y" in reasons["overrun"]
    assert not any("destroyed" in reason for reason in reasons.values())
    assert np.array_equal(2 * twice.x.get(), twice.expect["y"]) and not twice.y.get().any()


def test_a_hang_meets_a_time_limit_by_default(twice, statuses, monkeypatch):
    monkeypatch.setattr(screening, "DEFAULT_TIMEOUT", 2.5)
    result = wb.tune(twice.make, {"MODE": ["endless", "right"]}, expect=twice.expect)
    assert statuses(result) == {"endless": "timed out", "right": "ok"}


def test_skipped_and_refused_points(twice, statuses):
    def make(local):
        if local == 8:
            return wb.build("__kernel void k( {")["k"].bind(global_size=1)
        return None if local == 16 else twice.make(local=local)

    result = wb.tune(make, {"local": [8, 16, 48, 64]}, expect=twice.expect)
    assert statuses(result) == {8: "build failed", 48: "refused", 64: "ok"}
    assert result.skipped == 1 and "does not divide" in result.trials[1].reason


@pytest.mark.parametrize(
    ("space", "error", "words"),
    [
        ({"MODE": ["wrong", "no_such"]}, wb.Mismatch, "1 wrong, such as MODE=wrong: twice: y\\[0\\]"),
        ({"MODE": ["no_such"]}, wb.BuildError, "No point worked"),
        ({"local": [48]}, wb.LaunchError, "does not divide"),
        ({"spin": [0.5]}, wb.ArgumentError, "1 bad argument"),
    ],
)
def test_with_no_right_point_it_raises(twice, space, error, words):
    with pytest.raises(error, match=words):
        wb.tune(twice.make, space, expect=twice.expect)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"space": {"a": 3}}, "list of values"),
        ({"space": {"a": "abc"}}, "list of values"),
        ({"space": {"a": []}}, "has none"),
        ({"space": {"a": range(10**12)}}, "has more"),
        ({"space": [1, 2]}, "maps each"),
        ({"space": {"b": [1]}}, "by name"),
        ({"space": dict.fromkeys("abcdefg", range(10))}, "max_points="),
        ({"space": None}, "takes a launch"),
        ({"make_launch": lambda a: 5}, "must return a launch"),
        ({"make_launch": "text"}, "pass a function"),
        ({"max_points": 0}, "max_points"),
        ({"max_seconds": float("nan")}, "max_seconds"),
        ({"timeout": -1}, "timeout"),
        ({"expect": {}}, "expect maps"),
        ({"rtol": -1}, "rtol"),
        ({}, "returned None for 1 point"),
    ],
)
def test_bad_requests(options, words):
    with pytest.raises(wb.ArgumentError, match=words):
        wb.tune(**{"make_launch": lambda a: None, "space": {"a": [1]}} | options)


def test_errors_in_the_users_own_code_are_not_swallowed(twice):
    with pytest.raises(wb.ArgumentError, match="no output named z"):
        wb.tune(twice.make, {"local": [64]}, expect={"z": twice.x})
    with pytest.raises(ZeroDivisionError):
        wb.tune(twice.make, {"local": [64]}, expect=lambda y: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        wb.tune(lambda local: twice.make(local=64 // local), {"local": [1, 0]})


def test_in_place_kernels_and_sequences_start_each_run_afresh(saxpy):
    x, y = np.arange(1 << 15, dtype="f4"), np.ones(1 << 15, "f4")

    def make(steps):
        return wb.sequence(saxpy.bind(8 / steps, x, y, global_size=x.size), repeat=steps)

    result = wb.tune(make, {"steps": [64, 1, 32]}, expect={"y": 1 + 8 * x})
    assert result.best == {"steps": 1} and result.counts == {"ok": 3} and (y == 1).all()


def test_views_aliases_three_vectors_and_shared_arrays(kernel):
    add = kernel("""__kernel void add(__global const float *a, __global float *b, __global float *same,
                                      __global float3 *v, __global const int *one) {
        int i = get_global_id(0); b[i] = a[i]; same[i] += one[0]; v[i] *= 2; }""")
    a, b = np.arange(64, dtype=">f4").reshape(8, 8).T, wb.shared_zeros((8, 8), "f4")
    v = np.ones((64, 3), "f4")
    result = wb.tune(
        lambda local: add.bind(a, b, b.ravel(), v, [1], global_size=64, local_size=local),
        {"local": [4, 8]},
        expect={"b": a + 1, "v": 2 * v},
    )
    assert result.counts == {"ok": 2} and not b.any() and (v == 1).all()


def test_sycl_and_opencl_kernels_in_one_space(twice, statuses):
    source = """void twice(sycl::nd_item<1> item, const float *x, float *y, int n, int spin) {
        y[item.get_global_id(0)] = FACTOR * x[item.get_global_id(0)]; }"""
    sycl = wb.build(source, defines={"FACTOR": 2}, device="intel")["twice"]
    kernels = {
        "opencl": twice.kernel,
        "sycl": sycl,
        "thrice": sycl.define(FACTOR=3),
        "bad": sycl.define(FACTOR="?"),
    }
    result = wb.tune(
        lambda which: twice.make().replace(kernel=kernels[which], device="intel"),
        {"which": kernels},
        expect=twice.expect,
    )
    assert statuses(result) == {"opencl": "ok", "sycl": "ok", "thrice": "wrong", "bad": "build failed"}


@pytest.mark.parametrize("size", [1 << 17, (1 << 17) + 3])
def test_one_wrong_byte_shows_on_a_device_with_its_own_memory(kernel, statuses, size):
    mark = kernel(
        "__kernel void mark(__global uchar *y, int odd) { int i = get_global_id(0); y[i] = 1 + (i == odd); }"
    )
    y = np.zeros(size, "u1")
    with queues.disposable(wb.queue().device, in_place=False) as queue:
        result = wb.tune(
            lambda odd: mark.bind(y, odd, global_size=size, device=queue),
            {"odd": [-1, -2, 0, size - 1, -3, size // 2]},
            expect={"y": 1},
        )
    assert {odd for odd, status in statuses(result).items() if status == "ok"} == {-1, -2, -3}


def test_an_interrupt_keeps_what_was_measured_and_ends_the_workers(twice):
    twice.x = wb.to_device(twice.x)
    before, seen = set(psutil.Process().children()), []

    def watch(progress):
        seen.append(progress)
        if progress.seconds and progress.stage == "searching":
            os.kill(os.getpid(), signal.SIGINT)

    space = {"spin": range(5000, 7000)}
    result = wb.tune(twice.make, space, expect=twice.expect, progress=watch, prune=False)
    assert result.interrupted and 0 < len(result.trials) < 2000 and set(result.counts) == {"ok"}
    assert seen[-1].stage == "interrupted" and 0 < seen[-1].fraction < 1
    wb.verify(result.launch, twice.expect)
    assert not psutil.wait_procs(set(psutil.Process().children()) - before, timeout=5)[1]


def test_memory_does_not_grow_with_points_that_bring_their_own_arrays(twice):
    me, x, used = psutil.Process(), np.ones(1 << 21, "f4"), []

    def make(number):
        gc.collect()
        used.append(sum(process.memory_info().rss for process in (me, *me.children())))
        return twice.kernel.bind(x + 0, x * 0, x.size, 0, global_size=x.size, local_size=64)

    wb.tune(make, {"number": range(36)}, expect={"y": 2})
    assert max(used[24:36]) - max(used[:12]) < 12 * x.nbytes


@pytest.mark.gpu
def test_on_a_gpu(twice, statuses):
    twice.device = "nvidia-gpu"
    result = wb.tune(twice.make, {"MODE": ["wild", "right", "wrong", "nothing"]}, expect=twice.expect)
    assert statuses(result) == {"wild": "crashed", "right": "ok", "wrong": "wrong", "nothing": "wrong"}


def test_a_disagreement_says_which_point_leaves_elements_unwritten():
    fill = wb.build("__kernel void fill(__global int *y) { y[get_global_id(0)] = 1; }")["fill"]
    y = np.ones(8, "i4")
    with pytest.raises(wb.Mismatch, match="writes all of y, but the other point leaves"):
        wb.tune(lambda n: fill.bind(y, global_size=n), {"n": [4, 8]}, progress=False)


def test_a_function_may_overlook_elements_that_stay(twice):
    twice.y[:], half = 2 * twice.x, twice.x.size // 2
    space = {"MODE": ["half_of_it", "nothing"]}
    result = wb.tune(twice.make, space, expect=lambda y: np.allclose(y[:half], 2 * twice.x[:half]))
    assert [trial.status for trial in result.trials] == ["ok", "wrong"]
    with pytest.raises(wb.Mismatch, match="unwritten"):
        wb.tune(twice.make, space, expect=lambda y: np.allclose(y, 2 * twice.x))


def test_points_must_agree_on_every_array_of_a_sequence(twice):
    def make(MODE):
        return wb.sequence(twice.make(MODE=MODE).replace(y=np.zeros_like(twice.y)), twice.make())

    with pytest.raises(wb.Mismatch, match="disagree"):
        wb.tune(make, {"MODE": ["right", "wrong"]})


def test_a_macro_in_the_wrong_case_is_not_tuned_in_vain(twice):
    with pytest.raises(wb.BuildError, match=r"never mentions the macro mode\. Did you mean MODE"):
        twice.make(mode="wrong").run()
    twice.make(mode="wrong", MODE="right", unused=1).run()
