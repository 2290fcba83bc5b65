import time
from dataclasses import replace

import numpy as np
import pytest

import workbench as wb

SPIN = """
__kernel void spin(__global float *y, int rounds) {
    float value = y[get_global_id(0)];
    for (int i = 0; i < rounds; i++) value = value * 0.999f + 1.0f;
    y[get_global_id(0)] = value;
}
"""
# It does its work only on fresh data, as a sort would, and never ends on data that it has seen.
ONCE = """
__kernel void once(volatile __global int *seen) {
    while (seen[0]) {}
    seen[0] = 1;
}
"""
SYCL = "void add(sycl::nd_item<2> item, float *y) { y[item.get_global_linear_id()] += 1; }"


@pytest.fixture
def spin(kernel):
    built = kernel(SPIN)
    return lambda rounds: built.bind(np.zeros(1, "f4"), rounds, global_size=1)


def test_it_measures_the_kernel(spin):
    short, long = wb.bench(spin(50_000)), wb.bench(spin(500_000))
    assert 5 < long.median / short.median < 20
    assert long.interval[0] <= long.median <= long.interval[1]
    assert long.median == np.median(long.samples) <= long.wall_median
    assert long.build > 0 and long.first_wall >= long.first > 0
    assert repr(long).startswith("<Timing spin: ") and "\n" not in repr(long)


@pytest.mark.parametrize("place", [np.array, wb.to_shared, wb.to_device])
def test_every_run_starts_from_the_same_contents_and_the_array_is_kept(kernel, place):
    seen = place(np.zeros(1, "i4"))
    assert len(wb.bench(kernel(ONCE).bind(seen, global_size=1), timeout=20).samples) >= 10
    assert (seen.get() if place is wb.to_device else seen)[0] == 0


def test_transfers_are_timed_apart(kernel):
    from workbench.core.runtime import queues

    seen = np.zeros(1 << 20, "i4")
    with queues.disposable(queues.current().device, in_place=False) as queue:
        timing = wb.bench(kernel(ONCE).bind(seen, global_size=1, device=queue), timeout=20)
    assert timing.phases["transfers"] > timing.median and not seen.any()


def test_it_says_why_it_stopped(spin):
    tight, timed = (
        wb.bench(spin(1000), precision=0.5, budget=30),
        wb.bench(spin(100_000), precision=0, budget=0.1),
    )
    assert tight.stopped == "precision" and "within ±50%" in tight.summary and tight.wall < 10
    assert timed.stopped == "budget" and "budget of 100 ms" in timed.summary


def test_a_slow_kernel_runs_once(kernel, spin):
    timing = wb.bench(spin(20_000_000), budget=0.01)
    assert timing.samples == (timing.first,)
    assert "too few for an interval" in timing.summary and "±" not in repr(timing)


def test_sampling_fits_inside_the_timeout(spin):
    timing = wb.bench(spin(1000), precision=0, budget=60, timeout=1)
    assert timing.median > 0 and timing.wall < 5


def test_an_endless_kernel_is_stopped(kernel, spin):
    launch = kernel(ONCE).bind(np.ones(1, "i4"), global_size=1)
    start = time.perf_counter()
    with pytest.raises(wb.KernelFault, match="time limit"):
        wb.bench(launch, timeout=0.3)
    assert time.perf_counter() - start < 5
    assert wb.bench(spin(10)).median > 0


def test_an_overrun_is_reported(saxpy):
    x = np.ones(1000, "f4")
    with pytest.raises(wb.KernelFault, match=r"\by\b"):
        wb.bench(saxpy.bind(2, x, x.copy(), global_size=1024), budget=0.05)


def test_cold_runs_miss_the_cache(kernel):
    chase = kernel("""__kernel void chase(__global const int *next, __global int *last) {
        int at = 0;
        for (int i = 0; i < 2048; i++) at = next[at];
        *last = at;
    }""")
    order = np.append(0, 1 + np.random.default_rng(0).permutation(2047)) * 32
    links = np.zeros(2048 * 32, "i4")
    links[order] = np.roll(order, -1)
    launch = chase.bind(links, np.zeros(1, "i4"), global_size=1)
    warm, cold = wb.bench(launch, precision=0.1), wb.bench(launch, precision=0.1, cold=True)
    assert cold.cold and cold.median > 1.3 * warm.median


def test_a_sequence_gives_the_whole_and_each_part(spin):
    light, heavy = spin(20_000), spin(400_000)
    timing = wb.bench(wb.sequence(light, heavy, light, repeat=2))
    assert [(part.name, part.launches) for part in timing.parts] == [("spin (1)", 4), ("spin (2)", 2)]
    assert 4 < timing.parts[1].median / timing.parts[0].median < 25
    assert timing.median == pytest.approx(sum(part.median for part in timing.parts), rel=0.3)


def test_nothing_to_run_is_no_failure(saxpy, spin):
    empty = np.zeros(0, "f4")
    for launch in (saxpy.bind(2, empty, empty, global_size=0), wb.sequence(spin(1), repeat=0)):
        timing = wb.bench(launch)
        assert (timing.median, timing.stopped) == (0, "nothing to run")


def test_events_that_disagree_with_the_wall_clock_are_noticed(spin):
    timing = replace(wb.bench(spin(10)), samples=(10e-3,) * 20, wall_samples=(10.1e-3,) * 20)
    assert timing.clock_warning is None
    assert replace(timing, wall_samples=(10.1e-3,) + (30e-3,) * 19).clock_warning is None
    assert "leave out" in replace(timing, samples=(1e-3,) * 20).clock_warning
    assert "clock is wrong" in replace(timing, samples=(20e-3,) * 20).clock_warning
    assert "disagrees" in repr(replace(timing, samples=(0.0,) * 20))


@pytest.mark.parametrize(
    "bad", [{"precision": 2}, {"precision": "tight"}, {"budget": -1}, {"budget": np.inf}, {"timeout": "1"}]
)
def test_bad_options_are_named(spin, bad):
    with pytest.raises(wb.LaunchError, match=next(iter(bad))):
        wb.bench(spin(1), **bad)


def test_a_kernel_is_no_launch(saxpy):
    with pytest.raises(wb.LaunchError, match="bind"):
        wb.bench(saxpy)


def test_sycl(kernel):
    y = np.zeros((64, 64), "f4")
    timing = wb.bench(kernel(SYCL, device="intel/cpu0").bind(y, global_size=y.shape))
    assert timing.median > 0 and len(timing.samples) >= 10 and not y.any()
