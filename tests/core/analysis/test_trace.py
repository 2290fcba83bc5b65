import dataclasses
import json
from pathlib import Path

import hypothesis
import numpy as np
import pytest
from hypothesis import strategies as st

import workbench as wb
from workbench.core.analysis.instrument import instrumented
from workbench.core.analysis.trace import Trace, trace
from workbench.core.runtime.source import Source
from workbench.notebook.cards.trace import card

# Every eighth work-group is long. The others leave at once, by a macro.
UNEVEN = """
#define LEAVE_IF(c) if (c) return
float step_of(float v) { return v * 0.5f + 1; }
__kernel __attribute__((reqd_work_group_size(16, 2, 1))) void uneven(__global float *x, int n);
__kernel __attribute__((reqd_work_group_size(16, 2, 1))) void uneven(__global float *x, int n /* ) { */) {
    __local float tile[32];
    int l = get_local_id(0) + 16 * get_local_id(1), group = get_group_id(0) + 8 * get_group_id(1);
    LEAVE_IF(group % 8 != 3);
    tile[l] = x[l];
    barrier(CLK_LOCAL_MEM_FENCE);
    float v = tile[31 - l];
    for (int k = 0; k < n; k++) v = step_of(v);
    if (l & 1) return; else x[32 + group * 32 + l] = v;
}"""
BUSY = """__kernel void busy(__global float *x, __local float *tile) {
    float v = tile[get_local_id(0)] = x[get_global_id(0)];
    for (int k = 0; k < 4000; k++) v = v * 0.5f + 1;
    x[get_global_id(0)] = v + tile[get_local_id(0)];
}"""


@pytest.mark.parametrize(
    "device",
    [
        "intel",
        pytest.param("pocl", marks=pytest.mark.needs("pocl")),
        pytest.param("nvidia-gpu", marks=pytest.mark.gpu),
    ],
)
def test_each_work_group_is_timed_with_early_returns_and_local_memory(kernel, device):
    x = np.ones(33 * 32, "f4")
    launch = kernel(UNEVEN, device=device).bind(x, 100_000, global_size=(128, 8))
    # An event also covers any wait for a core, so take the least disturbed of a few.
    found = max((trace(launch) for _ in range(3)), key=lambda found: found.span / found.seconds)
    lasted = (found.ends - found.starts).reshape(4, 8)
    assert found.local_size == (16, 2) and found.starts.min() == 0
    assert lasted[:, 3].min() > 20 * np.median(lasted)
    # The kernel's own clock agrees with the driver's events.
    assert 0.3 * found.seconds < found.span < 1.05 * found.seconds
    assert 0 < found.achieved <= found.theoretical and found.plain_seconds > 0
    assert (x == 1).all()
    assert "overhead" in card(found).text and "measured" in card(found).text


@pytest.mark.gpu
@pytest.mark.parametrize(("local", "floats"), [(32, 32), (96, 96), (256, 256), (1024, 1024), (64, 6000)])
def test_the_peak_on_nvidia_agrees_with_the_model(kernel, local, floats):
    x = np.ones(3 << 20, "f4")
    busy = kernel(BUSY, device="nvidia-gpu")
    found = trace(busy.bind(x, wb.local(floats), global_size=x.size, local_size=local))
    assert abs(found.peak_per_unit - found.groups_per_unit) <= 1


def test_the_drivers_own_local_size_an_offset_and_device_arrays(saxpy):
    x, y = wb.to_device(np.ones(4100, "f4")), wb.device_zeros(4100, "f4")
    found = trace(saxpy.bind(2, x, y, global_size=4096, global_offset=4))
    assert len(found.starts) * found.local_size[0] == 4096
    assert not y.get().any()


def test_figures_from_known_times():
    device = dataclasses.replace(wb.Topology.sample().devices[0], compute_units=2)
    starts, ends, units = np.array([[0, 0, 0, 1, 0], [1, 1, 1, 4, 2], [0, 0, 1, 0, 1]])
    found = Trace("k", device, (5,), (1,), starts * 1.0, ends * 1.0, units, 5.0, 4.0, 2, 0.5)
    assert (found.peak, found.peak_per_unit, found.overhead) == (4, 2, 0.25)
    assert (found.achieved, found.tail) == (0.25, 0.5)
    assert [list(part) for part in found.resident] == [[0, 1, 2, 4], [4, 2, 1, 0]]
    assert "lost at the end" in found.summary


def test_the_recorded_h100_trace(tmp_path):
    found = Trace.sample()
    assert "H100" in found.device.name and "recorded" in repr(found) and "recorded" in card(found).text
    assert found.peak_per_unit == found.groups_per_unit == 8
    assert len(set(found.units)) == found.device.compute_units
    (path := tmp_path / "t.json").write_text(found.to_json(), encoding="utf-8-sig")
    assert Trace.from_json(path).to_json() == found.to_json()


@pytest.mark.parametrize(
    "change", [{"version": 2}, {"ends_ns": [1]}, {"units": [0]}, {"seconds": 0}, {"starts_ns": None}]
)
def test_a_damaged_file_is_refused(change):
    with pytest.raises(wb.ArgumentError, match="Cannot read the trace"):
        Trace.from_json(json.dumps(json.loads(Trace.sample().to_json()) | change))


def test_what_cannot_be_traced_says_why(kernel, saxpy):
    x = np.ones(8, "i4")
    made = kernel("#define K(n) __kernel void n(__global int *x)\nK(k) { x[0] = 1; }")
    sycl = wb.build(Path(wb.__file__).parent / "core/doctor/twice.cpp", device="intel")["twice"]
    for launch, words in [
        (made.bind(x, global_size=1), "preprocessor"),
        (made.bind(x, global_size=1, device="oclgrind"), "no clock"),
        (sycl.bind(x, global_size=8), "SYCL"),
        (wb.sequence(made.bind(x, global_size=1)), "one launch"),
        (saxpy.bind(2, x.view("f4"), x.view("f4"), global_size=0), "nothing to trace"),
        (saxpy.bind(2, x.view("f4"), x.view("f4"), global_size=1 << 23, local_size=1), "at most 4,194,304"),
    ]:
        with pytest.raises(wb.WorkbenchError, match=words):
            trace(launch)


@hypothesis.given(
    st.lists(st.sampled_from(["void k(", ")", "(", "{", "}", "\n", "/*", "*/", '"', "int a", ";"]))
)
def test_instrumenting_any_text_pairs_beginnings_with_ends(pieces):
    text = "__kernel void k(\nvoid\n) {\n}\n" + "".join(pieces)
    changed = instrumented(Source(text), "k").text
    assert changed.count("WB_TRACE_BEGIN") == changed.count("WB_TRACE_END") >= 1
