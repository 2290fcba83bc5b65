"""NVIDIA's model and its inputs, against the CUDA driver's answers and a recorded build log."""

import json
import uuid
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import workbench as wb
from tests.core.analysis.residency import cuda_driver
from workbench.core.analysis.residency.placement import nvidia_choice
from workbench.core.analysis.residency.ptx import from_ptxas, only_kernel
from workbench.core.analysis.residency.unit import Usage
from workbench.core.runtime import queues

HERE = Path(__file__).parent
H100 = wb.Topology.sample().devices[0]
LOG = (HERE / "ptxas.log").read_text()


def test_the_model_gives_the_cuda_drivers_recorded_answers():
    recorded = json.loads((HERE / "cuda_answers.json").read_text())
    combinations = list(cuda_driver.combinations(recorded))
    ours = [
        wb.occupancy(
            H100, local_size=size, registers=kernel["registers"], local_memory=kernel["declared"] + given
        )
        for kernel, given, size, _ in combinations
    ]
    assert [found.groups_per_unit for found in ours] == [groups for *_, groups in combinations]
    assert len(ours) > 900
    assert {found.limiter for found in ours} == {"work-items", "registers", "local memory", "group count"}


@pytest.mark.gpu
def test_launches_agree_with_the_cuda_driver_with_a_cold_and_a_warm_cache(python):
    recorded = json.loads(
        python(f"import runpy; runpy.run_path({cuda_driver.__file__!r}, run_name='__main__')")
    )
    source = f"{cuda_driver.SOURCE.read_text()}\n// {uuid.uuid4()}"
    for _ in ("cold", "warm"):
        assert cuda_driver.disagreements(recorded, source) == []
        queues.resolve("nvidia-gpu").worker.stop()


def test_each_kernel_is_read_from_the_log():
    assert from_ptxas(LOG, "light") == Usage(10, 0)
    assert from_ptxas(LOG, "pressure_230_16") == Usage(40, 68, spilled=1780)
    assert from_ptxas(LOG, "pressure_230_1") is None
    assert from_ptxas("\n", "light") is None


def test_a_log_that_is_cut_off_gives_the_whole_entry_or_none():
    assert from_ptxas(LOG, "pressure_2_1") is None
    assert {from_ptxas(LOG[:cut], "pressure_230_16") for cut in range(len(LOG))} == {
        None,
        Usage(40, 68, spilled=1780),
    }


@given(st.lists(st.sampled_from(["ret;", "{\nmov;\n}", "// }", "// .entry b", "st {%f1, %f2};"]), max_size=5))
def test_other_kernels_are_cut_out_of_ptx(lines):
    a, b, ab = (
        f".entry {name}(\n.param .u32 n\n)\n{{\n" + "\n".join([*lines, "}"]) for name in ("a", "b", "ab")
    )
    shared = ".const .b8 table[2] = {1, 2};\n.func f()\n{\nret;\n}\n"
    assert (
        only_kernel(f"{shared}{b}\n{a}\n.visible {ab}\n.metadata_section {{}}", "a") == f"{shared}\n{a}\n\n"
    )


# What get_local_size returned on an H100, in a kernel whose CL_KERNEL_WORK_GROUP_SIZE is 256.
@pytest.mark.parametrize(
    ("global_size", "chosen"),
    [
        (7, (7,)),
        (1000, (250,)),
        (1009, (1009,)),
        (514, (514,)),
        (2018, (1009,)),
        (1025, (205,)),
        (100003, (1,)),
        (1 << 20, (256,)),
        ((64, 64), (64, 1)),
        ((3, 1000), (3, 1)),
        ((1000, 1000), (250, 1)),
    ],
)
def test_the_local_size_that_the_driver_chooses(global_size, chosen):
    assert nvidia_choice(wb.occupancy(H100, global_size=global_size).setting, 256) == chosen


@pytest.mark.parametrize(("global_size", "chosen"), [(514, 257), (1009, 1), (2018, 2), (1024, 256)])
def test_the_local_size_that_the_driver_chooses_for_many_registers(global_size, chosen):
    assert nvidia_choice(wb.occupancy(H100, global_size=global_size, registers=126).setting, 256) == (chosen,)
