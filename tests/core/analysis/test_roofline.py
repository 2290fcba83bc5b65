from pathlib import Path

import hypothesis
import numpy as np
import pytest
from hypothesis import strategies as st

import workbench as wb
from workbench.core.analysis import tally
from workbench.core.analysis.counting import count
from workbench.core.analysis.roofline import roofline
from workbench.notebook.cards.roofline import card


@pytest.fixture(scope="module", autouse=True)
def _own_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("WORKBENCH_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setattr("workbench.core.analysis.peaks.LEAST_CPU_SHARE", 0)
        yield


@pytest.mark.parametrize(
    ("body", "flops32", "flops64", "size"),
    [
        ("y[i] += 3 * x[i];", 2, 0, 12),
        ("vstore4(vload4(i, x) + x[0], i, y);", 4, 0, 36),
        ("float4 v = ((__global float4 *)x)[i]; v = v * v / 3; y[i] = v.x + v.y + v.z + v.w;", 11, 0, 20),
        ("double d = x[i]; y[i] = d * d / 3 + sqrt(x[i] - 1);", 2, 3, 8),
        ("float3 v = vload3(i, x); y[i] = dot(v, v) + native_exp(fmax(v.x, 1));", 7, 0, 16),
        ("float s = 0; for (int k = 0; k < 10; k++) s = mad(s, s, x[k]); y[i] = s;", 20, 0, 44),
        ('atomic_inc((__global int *)y); printf("7 - load global (9 bytes)\\n");', 0, 0, 8),
        ("typedef struct { float a[9]; } S; ((__global S *)y)[i] = ((__global S *)x)[i];", 0, 0, 72),
        (
            "__local float t[16]; event_t e = async_work_group_copy(t, x, 16, 0); wait_group_events(1, &e);"
            "y[i] = t[i % 16];",
            0,
            0,
            8,
        ),
    ],
)
def test_counts_for_each_work_item(kernel, body, flops32, flops64, size):
    built = kernel(
        f"__kernel void k(__global float *x, __global float *y) {{ int i = get_global_id(0); {body} }}"
    )
    before = set(Path("/tmp").glob("oclgrind_*"))
    work = count(built.bind(np.ones(999, "f4"), np.ones(999, "f4"), global_size=64, local_size=16))
    assert work == (64 * flops32, 64 * flops64, 64 * size, 4, 4, False)
    assert set(Path("/tmp").glob("oclgrind_*")) <= before


def test_uneven_work_is_sampled_across_the_range_and_marked_so(kernel):
    triangle = kernel("""__kernel void k(__global float *y) {
        float s = 0;
        for (int k = 0; k < get_global_id(1) / 16; k++) s = s * s + 1;
        y[get_global_id(1) * get_global_size(0) + get_global_id(0)] = s;
    }""")
    n = 1024
    found = roofline(triangle.bind(np.zeros((n, n), "f4"), global_size=(n, n), local_size=(8, 4)))
    (point,) = found.points
    assert point.flops == pytest.approx(2 * n * (np.arange(n) // 16).sum(), rel=0.05)
    assert point.bytes == pytest.approx(4 * n * n)
    assert point.flops_from == point.bytes_from == "sampled"
    assert "of 32,768 work-groups" in card(found).text and "not DRAM traffic" in card(found).text


def test_saxpy_is_under_the_memory_roof_and_its_arrays_stay(saxpy):
    x, y = np.ones(4096, "f4"), np.ones(4096, "f4")
    launch = saxpy.bind(2, x, y, global_size=x.size)
    once, thrice = roofline(launch, wb.sequence(launch, repeat=3)).points
    assert (once.flops, once.bytes, once.bound, once.flops_from) == (8192, 49152, "memory", "counted")
    assert once.fraction == pytest.approx(49152 / once.seconds / once.peaks.bandwidth)
    assert (thrice.flops, thrice.flops_from) == (3 * 8192, "sampled")
    assert (y == 1).all()


def test_given_work_replaces_the_count_and_every_case_plots(saxpy):
    x = np.ones(64, "f4")
    launch = saxpy.bind(2, x, x.copy(), global_size=64)
    found = roofline(launch, launch, launch, flops=[1e6, 0, None], bytes=[None, 10, 0])
    assert [(p.flops, p.bytes) for p in found.points] == [(1e6, 768), (0, 10), (128, 0)]
    assert (found.points[0].flops_from, found.points[0].bytes_from) == ("given", "counted")
    assert found.points[0].bound == "compute"
    assert wb.plot(found, found.peaks[0]).png().startswith(b"\x89PNG")


@pytest.mark.parametrize("given", [-1, "2", [1, 2], float("nan")])
def test_bad_work_is_refused(saxpy, given):
    with pytest.raises(wb.LaunchError, match="flops must be"):
        roofline(saxpy.bind(global_size=1), flops=given)


def test_a_sycl_kernel_needs_its_work_given():
    source = Path(wb.__file__).parent / "core/doctor/twice.cpp"
    launch = wb.build(source, device="intel")["twice"].bind(np.ones(64, "i4"), global_size=64)
    with pytest.raises(wb.LaunchError, match=r"(?s)SYCL.*flops="):
        roofline(launch)
    assert roofline(launch, flops=64, bytes=512).points[0].intensity == 1 / 8


@hypothesis.given(st.text())
def test_text_that_is_no_instruction_is_left_as_it_is(text):
    assert tally.marked(f"; {text!r}") == f"; {text!r}"
    assert not +tally.totals(repr(text), 1)
