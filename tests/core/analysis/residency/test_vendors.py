"""Intel's and AMD's models against the examples that they publish."""

import pytest

import workbench as wb
from workbench.core.devices.model import MemorySpace, Properties


def gpu(name, vendor, units, most, **properties):
    reported = {f"CL_DEVICE_{key}": value for key, value in properties.items()}
    reported |= {"CL_DEVICE_VENDOR_ID": vendor, "CL_DEVICE_MAX_WORK_GROUP_SIZE": most}
    local = (MemorySpace("local", 65536),)
    return wb.Device(
        "gpu0", name, "", "gpu", compute_units=units, memory_spaces=local, properties=Properties(reported)
    )


def amd(name, **properties):
    return gpu(name, 0x1002, 104, 1024, **properties)


TIGER_LAKE = gpu("Iris Xe", 0x8086, 96, 512, NUM_EUS_PER_SUB_SLICE_INTEL=16, NUM_THREADS_PER_EU_INTEL=7)
MAX_1100 = gpu("Max 1100", 0x8086, 448, 1024, NUM_EUS_PER_SUB_SLICE_INTEL=8, NUM_THREADS_PER_EU_INTEL=8)
MI250 = amd("gfx90a:sramecc+:xnack-")


# oneAPI GPU Optimization Guide, "Thread Mapping and GPU Occupancy": utilization for various configurations.
@pytest.mark.parametrize(
    ("rows", "groups", "percent"), [(1, 7, 100), (2, 3, 86), (3, 2, 86), (4, 1, 57), (5, 0, 0)]
)
def test_intels_table_of_group_sizes(rows, groups, percent):
    found = wb.occupancy(TIGER_LAKE, local_size=(128, rows, 1), sub_group_size=8)
    assert (found.groups_per_unit, round(100 * found.fraction)) == (groups, percent)


# The same chapter: the occupancy of VectorAdd by its number of work-groups.
@pytest.mark.parametrize(
    ("groups", "percent"),
    [(1, 2.4), (2, 4.8), (3, 7.1), (4, 9.5), (5, 11.9), (6, 14.3), (7, 16.7), (53760, 100)],
)
def test_intels_table_of_launch_sizes(groups, percent):
    found = wb.occupancy(TIGER_LAKE, global_size=512 * groups, local_size=512, sub_group_size=32)
    assert round(100 * found.fraction, 1) == percent


def test_intel_rounds_local_memory_up_and_halves_threads_for_large_registers():
    assert (
        wb.occupancy(MAX_1100, local_size=64, sub_group_size=16, local_memory=17 << 10).groups_per_unit == 5
    )
    assert wb.occupancy(MAX_1100, local_size=256, sub_group_size=16, registers=256).fraction == 0.5


# ROCm Compute Profiler's "Occupancy limiters example", which measures these on an MI250.
@pytest.mark.parametrize(
    ("needs", "measured", "limiter"),
    [
        ({"local_size": 256, "registers": 122}, 0.4992, "registers"),
        ({"local_size": 256, "registers": 96, "local_memory": 65536}, 0.1249, "local memory"),
        ({"local_size": 1024, "registers": 64}, 0.9891, "work-items"),
    ],
)
def test_amds_profiled_examples(needs, measured, limiter):
    found = wb.occupancy(MI250, **needs)
    assert (found.fraction, found.limiter) == (pytest.approx(measured, rel=0.015), limiter)


# The most vector registers at each number of wavefronts on a SIMD, as LLVM's AMDGPU back end lists them.
@pytest.mark.parametrize(
    ("waves", "most"), [(8, 64), (7, 72), (6, 80), (5, 96), (4, 128), (3, 168), (2, 256)]
)
def test_amds_table_of_registers(waves, most):
    at, over = (wb.occupancy(MI250, local_size=64, registers=n).groups_per_unit for n in (most, most + 1))
    assert (at, over) == (4 * waves, 4 * (waves - 1))


def test_older_and_newer_amd_targets():
    polaris = amd("Ellesmere", GFXIP_MAJOR_AMD=8, GFXIP_MINOR_AMD=0)
    assert wb.occupancy(polaris, local_size=64, registers=24).groups_per_unit == 40
    assert wb.occupancy(polaris, local_size=128, registers=24).limiter == "group count"
    assert wb.occupancy(amd("gfx1100"), local_size=32, registers=192).groups_per_unit == 4 * 8
    assert wb.occupancy(amd("gfx1030"), local_size=32, registers=192).groups_per_unit == 4 * 5


def test_what_the_driver_withholds_is_unknown():
    assert "sub-group size is unknown" in " ".join(wb.occupancy(TIGER_LAKE).assumptions)
    assert "Registers are unknown" in " ".join(wb.occupancy(MI250).assumptions)
    future = gpu("future", 0x10DE, 100, 1024, COMPUTE_CAPABILITY_MAJOR_NV=15)
    assert "15.0 are unknown" in " ".join(wb.occupancy(future).assumptions)
    with pytest.raises(wb.DeviceError, match="no occupancy model"):
        wb.occupancy(amd("gfx1300"))
