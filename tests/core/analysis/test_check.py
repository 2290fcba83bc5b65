import functools
import time
from pathlib import Path

import numpy as np
import pytest

import workbench as wb
from workbench.core.analysis.check import check
from workbench.core.runtime import lending

HEAD = (
    "__kernel void k(__global float *x, __global int *y) { int i = get_global_id(0), l = get_local_id(0);\n"
)


@pytest.fixture
def checked(kernel):
    """Checks a body that starts at line 2."""

    def run(body, items=64, local=16, size=64, device=None, **options):
        x, y = np.ones(size, "f4"), np.zeros(size, "i4")
        launch = kernel(f"{HEAD}{body}\n}}", device=device).bind(x, y, global_size=items, local_size=local)
        report = check(launch, **options)
        assert (x == 1).all() and not y.any()
        return report

    return run


def only(report):
    (finding,) = report.findings
    return finding


@pytest.mark.parametrize(
    ("body", "item", "argument", "element", "count"),
    [
        ("x[i + 4] += 1;", 60, "x", 64, 4),
        ("x[i] = y[i - 1];", 0, "y", -1, 1),
        ("if (i == 9) y[1L << 33] = 1;", 9, "y", 1 << 33, 1),
        ("atomic_inc(y + 1 + i);", 63, "y", 64, 1),
        ("__local float t[15]; t[l] = 1;", 15, "t", 15, 4),
        ("float p[3] = {1, 2, 3}; x[i] = p[i % 4];", 3, "p", 3, 16),
    ],
)
def test_out_of_bounds(checked, body, item, argument, element, count):
    report = checked(body)
    found = only(report)
    assert (found.kind, found.line, found.work_item) == ("out-of-bounds", 2, (item,))
    assert (found.argument, found.element, found.count) == (argument, element, count)
    assert report.complete and not report.clean


def test_a_missing_barrier_is_one_race_with_both_lines(checked):
    found = only(checked("__local float t[16];\nt[l] = x[i];\nx[i] = t[15 - l];"))
    assert (found.kind, found.line, found.other_line, found.argument) == ("race", 3, 4, "t")
    assert found.element == found.work_item[0] == 15 - found.other_work_item[0]


def test_a_race_between_work_groups(checked):
    found = only(checked("if (l == 0) y[5] += 1;"))
    assert (found.kind, found.line, found.argument, found.element) == ("race", 2, "y", 5)


@pytest.mark.parametrize(
    "body", ["if (l < 8) barrier(CLK_LOCAL_MEM_FENCE);", "if (l > 3) return; barrier(CLK_LOCAL_MEM_FENCE);"]
)
def test_barrier_divergence(checked, body):
    found = only(checked(body))
    assert (found.kind, found.line) == ("barrier-divergence", 2)
    assert found.work_item is not None


@pytest.mark.parametrize(
    "body",
    [
        "float sum;\nfor (int j = 0; j < 4; j++) sum += x[j]; y[i] = sum;",
        "__local int t[16];\nif (t[l]) y[i] = 1;",
        "int j;\ny[i] = x[j & 7];",
    ],
)
def test_uninitialized(checked, body):
    found = only(checked(body))
    assert (found.kind, found.line, found.work_item) == ("uninitialized", 3, (0,))


@pytest.mark.parametrize(
    "body",
    [
        "y[0] = 7;",
        "typedef struct { char c; float3 v; } S; S s; s.c = 1; s.v = 2; if (!i) *(__global S *)x = s;",
        "for (int d = 0; d < 3; d++) if (get_global_size(d) != (d ? 1 : 64) || get_group_id(d) > 3) y[-1] = 0;",
        "atomic_add(y, i); atomic_cmpxchg(y + 1, 0, i); atomic_max(y + 2, i);",
        "__local float t[16]; t[l] = x[i]; barrier(CLK_LOCAL_MEM_FENCE); x[i] = t[15 - l];",
        "__local int n; if (!l) n = 0; barrier(CLK_LOCAL_MEM_FENCE); atomic_inc(&n);"
        "barrier(CLK_LOCAL_MEM_FENCE); y[i] = n;",
        "float3 v; v.x = x[i]; v.y = 2; v.z = 3; x[i] = length(cross(normalize(v), v.zyx)) + dot(v, v);",
        "float4 v; v.xy = (float2)(1, x[i]); x[i] = v.x + v.y;",
        "float c, s = sincos(x[i], &c); int e; x[i] = s + c + frexp(s, &e) + e;",
        "float c, s = fract(x[i], &c), d; x[i] = s + c + modf(s, &d) + d;",
        "struct { char c; float f; } a, b; a.c = 1; a.f = x[i]; b = a; x[i] = b.f + b.c;",
        "float a[8] = {0}; a[i % 8] = 1; x[i] = a[3];",
        "float a[4]; vstore4((float4)(x[i]), 0, a); x[i] = vload4(0, a).w;",
        "__local float t[16]; event_t e = async_work_group_copy(t, x, 16, 0); wait_group_events(1, &e); y[i] = t[l];",
        'if (i == 0) printf("%d %f\\n", i, x[i]);',
        "switch (i % 3) { case 0: y[i] = -x[i]; break; default: y[i] = select(1, 2, i) + rotate(i, 3); }",
        "x[i] = -x[i] + (double)i / 3 + clamp(mix(x[i], 2.f, .5f), 0.f, 1.f) + as_float(popcount(i));",
    ],
)
def test_correct_kernels_are_clean(checked, body):
    report = checked(body)
    assert report.clean, str(report)
    assert report.checked == report.groups == 4


def test_ids_in_two_dimensions_with_an_offset(kernel):
    fill = kernel("""__kernel void k(__global int *a) {
        a[(get_global_id(1) - get_global_offset(1)) * get_global_size(0) + get_global_id(0) - 2] = get_group_id(1);
    }""")
    launch = fill.bind(
        np.zeros(24 * 8 - 1, "i4"), global_size=(24, 8), local_size=(4, 2), global_offset=(2, 5)
    )
    found = only(check(launch))
    assert (found.work_item, found.element) == ((25, 12), 191)
    assert check(launch.replace(a=np.zeros(24 * 8, "i4"))).clean


def test_a_local_parameter_and_a_header(kernel, tmp_path):
    (tmp_path / "put.h").write_text("\nvoid put(__local int *p, int i) {\n    p[i] = i;\n}\n")
    source = '#include "put.h"\n__kernel void k(__local int *tile) { put(tile, get_local_id(0)); }'
    found = only(check(kernel(source, include_dirs=tmp_path).bind(wb.local(7), global_size=8, local_size=8)))
    assert (found.line, found.argument, found.element) == (3, "tile", 7)
    assert found.diagnostic.file.endswith("put.h")


def test_a_large_launch_is_incomplete_and_never_clean(checked):
    report = checked("x[i] += 1;", items=1 << 20, size=1 << 20, local=64, timeout=1)
    assert not report.findings and not report.complete and not report.clean
    assert 0 < report.checked < report.groups == 1 << 14
    assert "incomplete" in repr(report) and f"{report.checked:,} of 16,384" in str(report)


def test_a_large_launch_has_its_last_work_group_checked(checked):
    found = only(checked("x[i] += 1;", items=1 << 24, size=(1 << 24) - 1, local=64))
    assert (found.work_item, found.element) == (((1 << 24) - 1,), (1 << 24) - 1)


def test_an_endless_kernel_stops_at_the_budget_with_what_was_found(checked):
    start = time.perf_counter()
    report = checked("x[i + 64] = 0; while (!y[0]) {}", timeout=0.5)
    assert time.perf_counter() - start < 8
    assert not report.complete and report.checked == 0 and only(report).kind == "out-of-bounds"
    assert checked("x[i] = 0;").clean


@pytest.mark.parametrize(("n", "in_place"), [(64, None), (1 << 19, None), (1 << 19, False)])
def test_later_steps_of_a_sequence_see_what_earlier_ones_wrote(n, in_place, monkeypatch):
    monkeypatch.setattr(lending, "borrowed", functools.partial(lending.borrowed, in_place=in_place))
    program = wb.build("""
        __kernel void index(__global int *at, int shift) { at[get_global_id(0)] = get_global_id(0) + shift; }
        __kernel void gather(__global const int *at, __global int *out) { out[at[get_global_id(0)]] = 1; }""")
    at, out = np.full(n, -5, "i4"), wb.device_zeros(n, "i4")

    def steps(shift):
        index = program["index"].bind(at, shift, global_size=n, local_size=32)
        return wb.sequence(index, program["gather"].bind(at, out, global_size=n, local_size=32))

    assert not check(steps(0), timeout=3).findings
    found = only(check(steps(1), timeout=6))
    assert (found.kernel, found.argument, found.element) == ("gather", "out", n)


def test_images_and_limits_beyond_the_simulators_own(kernel):
    copy = kernel("""__kernel void k(__read_only image2d_t a, __write_only image2d_t b, __constant float *c) {
        int2 at = (int2)(get_global_id(0), get_global_id(1));
        write_imagef(b, at, read_imagef(a, at) * c[20000]);
    }""")
    pixels = np.ones((8, 8, 4), "f4")
    assert check(copy.bind(pixels, pixels.copy(), np.ones(20001, "f4"), global_size=(8, 8))).clean


def test_what_the_simulator_cannot_build_is_unchecked(checked):
    report = checked("y[i] = get_sub_group_size();", device="intel")
    assert report.verdict == "unchecked" and not report.complete and "Oclgrind lacks" in report.gaps[0]


def test_what_the_tracking_of_uninitialized_values_fails_on_is_still_checked_for_the_rest(checked):
    report = checked("int q; x[i + 1] = remquo(1.f, 2.f, &q);")
    assert only(report).kind == "out-of-bounds" and "Uninitialized values were not" in report.gaps[0]


def test_bad_input(saxpy):
    x = np.ones(8, "f4")
    with pytest.raises(wb.ArgumentError, match="float64"):
        check(saxpy.bind(2, np.ones(8), x, global_size=8))
    with pytest.raises(wb.LaunchError, match="does not divide"):
        check(saxpy.bind(2, x, x, global_size=8, local_size=3))
    with pytest.raises(wb.LaunchError, match="needs a launch"):
        check(saxpy)
    with pytest.raises(wb.LaunchError, match="timeout"):
        check(saxpy.bind(2, x, x, global_size=8), timeout=-1)
    assert check(saxpy.bind(2, x, x, global_size=0)).clean
    assert check(saxpy.bind(2, x, x, global_size=8, local_size=2), timeout=float("inf")).clean


def test_arrays_too_large_for_the_race_detector_still_show_a_missing_barrier(checked):
    report = checked("__local float t[16]; t[l] = x[i]; x[i] = t[15 - l];", size=1 << 24)
    assert only(report).kind == "race" and "only in the first 4 work-groups" in report.gaps[0]
    far = checked("x[i] = y[i + (1 << 23)];", size=1 << 24)
    assert not far.findings and not far.complete and "Races were not looked for" in far.gaps[0]


def test_a_sycl_kernel_is_plainly_unchecked():
    twice = wb.build(Path(wb.__file__).parent / "core/doctor/twice.cpp", device="intel")["twice"]
    report = check(twice.bind(np.ones(8, "i4"), global_size=8))
    assert report.verdict == "unchecked" and not report.clean and "SYCL" in report.gaps[0]
    assert wb.plot(report).png().startswith(b"\x89PNG")


def test_an_atomic_add_for_floats_is_no_race_but_a_plain_read_of_a_counter_is(checked):
    retry = """volatile __global int *p = y; int old;
        do { old = *p; } while (atomic_cmpxchg(p, old, as_int(as_float(old) + x[i])) != old);"""
    assert checked(retry).clean
    found = only(checked("atomic_inc(y);\nx[i] = y[0];"))
    assert (found.kind, found.line, found.other_line) == ("race", 2, 3)


def test_findings_do_not_depend_on_earlier_checks_or_the_users_oclgrind_settings(python):
    script = """
        import numpy as np, workbench as wb
        k = wb.build("__kernel void k(__global int *y, int n) { while (n--) y[-(get_group_id(0) == 1)] = 1; }")["k"]
        for n in (60_000, 1, 1):
            report = wb.check(k.bind(np.ones(1, "i4"), n, global_size=3, local_size=1), timeout=60)
            print(len(report.findings), report.complete)"""
    assert python(script, OCLGRIND_QUICK="1").split() == ["1", "False", "1", "True", "1", "True"]


@pytest.mark.parametrize("version", ["1.2", "2.0", "3.0"])
def test_every_version_of_the_language(kernel, version):
    double = kernel(f"{HEAD} x[i] *= 2.1; }}", options=f"-cl-std=CL{version}", device="intel")
    assert check(double.bind(np.ones(8, "f4"), np.ones(1, "i4"), global_size=8)).clean


def test_a_long_work_group_is_cut_short_once_there_is_something_to_fix(checked):
    report = checked("x[i + 64] = x[i - 64]; while (!y[0]) {}", timeout=100)
    assert report.seconds < 50 and only(report).kind == "out-of-bounds"
    assert "Stopped within one of 4 work-groups. Fix these" in report.gaps[0]
