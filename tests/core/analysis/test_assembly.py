from pathlib import Path

import pytest

import workbench as wb
from workbench.core.analysis.assembly import Assembly, assembly, ptx_of
from workbench.notebook.cards.assembly import card

SOURCE = """
__kernel void root(__global float *x) { x[get_global_id(0)] = native_sqrt(x[get_global_id(0)]); }
__kernel void root_less(__global int *x) { x[get_global_id(0)] ^= 0x5eed5eed; }
"""


@pytest.mark.parametrize("device", ["intel", pytest.param("pocl", marks=pytest.mark.needs("pocl"))])
def test_a_listing_is_of_its_own_kernel(device):
    program = wb.build(SOURCE)
    root, other = (assembly(program[name], device=device) for name in ("root", "root_less"))
    assert "sqrt" in root.text and "sqrt" not in other.text and "5eed5eed" not in root.text
    assert root.kind == "assembly" and 5 < root.instructions <= root.text.count("\n")
    assert "&lt;" in card(root).html


def test_a_sycl_kernel():
    twice = wb.build(Path(wb.__file__).parent / "core/doctor/twice.cpp", device="intel")["twice"]
    assert "ret" in str(assembly(twice.bind(global_size=1)))


def test_where_there_is_none(saxpy, monkeypatch):
    with pytest.raises(wb.DeviceError, match="gives no PTX"):
        assembly(saxpy, device="oclgrind")
    with pytest.raises(wb.LaunchError, match="kernel or a launch"):
        assembly("saxpy")
    saxpy.program.build("intel")
    monkeypatch.setenv("PATH", "")
    with pytest.raises(wb.DeviceError, match="binutils"):
        assembly(saxpy, device="intel")


@pytest.mark.gpu
def test_ptx():
    found = assembly(wb.build(SOURCE, device="nvidia-gpu")["root"])
    assert found.kind == "PTX" and "sqrt.approx" in found.text and "root_less" not in found.text


def test_a_kernel_is_cut_from_the_ptx_that_an_h100_gave():
    whole = (Path(__file__).parent / "fixtures/h100_saxpy_and_other.ptx").read_text()
    other = Assembly("other", wb.Topology.sample().devices[0], "PTX", ptx_of(whole, "other"))
    assert ".target sm_90" in other.text and "saxpy" not in other.text and "metadata" not in other.text
    assert other.instructions == 4
    assert "fma.rn.f32" in ptx_of(whole, "saxpy") and "other" not in ptx_of(whole, "saxpy")
