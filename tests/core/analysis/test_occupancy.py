import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import workbench as wb
from workbench.core.analysis.residency import usage

H100, XEON = wb.Topology.sample().devices
TILED = """
__kernel void tiled(__global float *y, __local float *given) {
    __local float declared[2048];
    declared[get_local_id(0)] = given[get_local_id(0)] = y[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    y[get_global_id(0)] = declared[0] + given[1];
}
"""


@pytest.fixture
def launch(saxpy):
    x = np.ones(1 << 16, "f4")
    return saxpy.bind(2, x, x.copy(), global_size=x.size, local_size=256, device="cpu")


@pytest.mark.parametrize(
    ("needs", "groups", "fraction", "limiter"),
    [
        ({"local_size": 256}, 8, 1, "work-items"),
        ({"local_size": 768}, 2, 0.75, "work-items"),
        ({"local_size": 32}, 32, 0.5, "group count"),
        ({"local_size": 256, "registers": 33}, 6, 0.75, "registers"),
        ({"local_size": 128, "local_memory": 48 << 10}, 4, 0.25, "local memory"),
        ({"local_size": 256, "global_size": 256 * 132}, 8, 0.125, "launch size"),
        ({"local_size": 1024, "registers": 65}, 0, 0, "registers"),
        ({"local_size": 2048}, 0, 0, "work-items"),
        ({"local_size": 64, "local_memory": 49 << 10}, 0, 0, "local memory"),
    ],
)
def test_each_limiter_on_an_h100(needs, groups, fraction, limiter):
    found = wb.occupancy(H100, **{"registers": 32} | needs)
    assert (found.groups_per_unit, found.fraction, found.limiter) == (groups, fraction, limiter)
    assert found.summary.startswith("It cannot launch") == (groups == 0)
    assert found.curve[needs["local_size"]] == fraction


def test_the_tail_of_the_last_wave():
    found = wb.occupancy(H100, registers=32, local_size=256, global_size=256 * 132 * 10)
    assert (found.waves, found.tail) == (1.25, 0.375)
    assert "38% of the launch's slots idle" in found.summary


def test_advice_names_what_would_help():
    found = wb.occupancy(H100, registers=72, local_size=(32, 16), global_size=(4096, 4096))
    assert found.suggested == (32, 4)
    assert "64 registers or fewer would give 50%" in found.summary
    assert wb.occupancy(H100, registers=32, local_size=128, global_size=1 << 24).suggested == (128,)
    assert wb.occupancy(H100, registers=32, local_size=1024, global_size=8192).suggested == (32,)


def test_unknown_registers_make_it_an_upper_bound():
    found = wb.occupancy(H100, local_size=256)
    assert found.registers is None and "registers" not in found.limits
    assert "at most 100%" in repr(found) and "Registers are unknown" in found.assumptions[0]


@pytest.mark.parametrize(
    ("global_size", "local_size", "busy", "lanes", "limiter"),
    [
        (4096, 256, 1, 1, "none"),
        (1024, 256, 0.25, 1, "launch size"),
        (17 * 64, 64, 17 / 32, 1, "last wave"),
        ((4, 4096), (4, 64), 1, 0.25, "SIMD lanes"),
    ],
)
def test_a_cpu_has_units_and_lanes(global_size, local_size, busy, lanes, limiter):
    found = wb.occupancy(XEON, global_size=global_size, local_size=local_size)
    assert (found.busy, found.lanes, found.fraction, found.limiter) == (busy, lanes, busy * lanes, limiter)


def test_cpu_use_is_measured_on_copies(kernel):
    spin = kernel(
        "__kernel void spin(__global float *y) { for (int i = 0; i < 999999; i++) *y = *y / 3 + 1; }"
    )
    y = np.zeros(1, "f4")
    found = wb.occupancy(spin.bind(y, global_size=1, device="cpu"))
    assert 0 < found.cpu_use < found.device.compute_units + 0.5 and not y.any()
    assert found.busy == 1 / found.device.compute_units


@pytest.mark.needs("pocl")
def test_one_work_group_uses_one_core_where_idle_threads_sleep(kernel):
    spin = kernel(
        "__kernel void spin(__global float *y) { for (int i = 0; i < 999999; i++) *y = *y / 3 + 1; }"
    )
    assert 0.05 < wb.occupancy(spin.bind(np.zeros(1, "f4"), global_size=1, device="pocl")).cpu_use < 1.3


def test_a_local_size_left_to_the_driver_is_said_to_be_assumed(launch):
    found = wb.occupancy(launch.replace(local_size=None))
    assert found.size_from == "driver" and "at most" in repr(found)
    assert "The driver chooses the local size" in found.assumptions[0]
    assert wb.occupancy(launch.replace(local_size=None, global_size=65521)).fraction <= 0.5


def test_a_required_local_size_is_used_and_no_other_suggested(kernel):
    fixed = kernel(
        "__kernel __attribute__((reqd_work_group_size(2, 1, 1))) void f(__global int *a) { *a = 1; }"
    )
    found = wb.occupancy(fixed.bind(np.zeros(1, "i4"), global_size=4096))
    assert (found.local_size, found.suggested, found.size_from) == ((2,), (2,), "kernel")


def test_intels_cpu_compiler_tells_the_simd_width(kernel, launch):
    assert wb.occupancy(launch, device="intel/cpu0").setting.usage.width >= 4
    source = "__kernel __attribute__((vec_type_hint(float4))) void f(__global float4 *a) { *a += 1; }"
    found = wb.occupancy(kernel(source, device="intel/cpu0").bind(np.zeros(4, "f4"), global_size=1))
    assert found.unit.width == 1 and "did not vectorize" in found.assumptions[-1]


def test_the_driver_is_asked_for_its_sub_group_size(launch):
    assert usage.ask_worker(launch.replace(device="intel/cpu0"), usage._sub_group_size) in (4, 8, 16, 32, 64)


def test_sycl_fills_lanes_along_its_last_dimension(kernel):
    add = kernel(
        "void add(sycl::nd_item<2> i, float *y) { y[i.get_global_linear_id()] += 1; }", device="intel/cpu0"
    )
    launch = add.bind(np.zeros((256, 256), "f4"), global_size=(256, 256))
    along, across = (wb.occupancy(launch, local_size=size) for size in ((1, 64), (64, 1)))
    assert along.lanes == 1 and across.lanes == 1 / across.unit.width
    assert across.suggested[-1] % across.unit.width == 0


def test_a_launch_here_on_a_recorded_gpu(kernel):
    launch = kernel(TILED).bind(np.zeros(1 << 20, "f4"), wb.local(6144), global_size=1 << 20, local_size=64)
    found = wb.occupancy(launch, device=H100, registers=32)
    assert found.local_memory == pytest.approx(32768, abs=256)
    assert (found.device, found.groups_per_unit, found.limiter, found.cpu_use) == (
        H100,
        6,
        "local memory",
        None,
    )


def test_an_empty_range(saxpy):
    empty = np.zeros(0, "f4")
    found = wb.occupancy(saxpy.bind(2, empty, empty, global_size=0))
    assert (found.fraction, found.limiter) == (0, "launch size")


@pytest.mark.parametrize(
    "bad",
    [
        {"registers": 256},
        {"registers": 1.5},
        {"local_memory": -1},
        {"local_size": 0},
        {"device": "cpu"},
        {"global_size": (1,) * 4},
    ],
)
def test_bad_needs_are_named(bad):
    with pytest.raises(wb.LaunchError, match=next(iter(bad))):
        wb.occupancy(H100, **bad)


def test_what_has_no_occupancy(launch):
    with pytest.raises(wb.LaunchError, match=r"\.launches"):
        wb.occupancy(wb.sequence(launch))
    with pytest.raises(wb.LaunchError, match="does not divide"):
        wb.occupancy(launch, local_size=100)
    with pytest.raises(wb.DeviceError, match="no occupancy model"):
        wb.occupancy(wb.Device("arm/gpu0", "Mali", "ARM", "gpu"))


@given(
    st.sampled_from([H100, XEON]),
    st.none() | st.lists(st.integers(0, 3000), min_size=1, max_size=3),
    st.integers(1, 1100),
    st.integers(1, 255),
    st.integers(0, 50_000),
)
def test_any_needs_give_a_share_and_a_suggestion_that_works(device, whole, items, registers, local_memory):
    local_size = (items, 1, 1)[: len(whole or [1])]
    found = wb.occupancy(
        device, global_size=whole, local_size=local_size, registers=registers, local_memory=local_memory
    )
    assert 0 <= found.fraction <= found.theoretical <= 1 and 0 <= found.tail < 1
    assert found.summary.endswith(".") and "would ." not in found.summary and "would ," not in found.summary
    if found.suggested != found.local_size:
        assert found.at(found.suggested).groups_per_unit > 0
        assert not whole or not any(np.mod(whole, found.suggested))
