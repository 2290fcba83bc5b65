"""Functions of an item, built by the run-time compiler."""

import dataclasses
import json
import uuid

import numpy as np
import pytest

import workbench as wb
from workbench.core.runtime import queues
from workbench.core.runtime.sycl.info import runs_sycl

SAXPY = """
void saxpy(sycl::nd_item<1> item, float a, const float *x, float *y) {
    size_t i = item.get_global_id(0);
    y[i] += a * x[i];
}
"""
EXPERIMENTAL = "namespace syclexp = sycl::ext::oneapi::experimental;\n"


def floats(count=64):
    return np.arange(count, dtype="f4"), np.zeros(count, "f4")


@pytest.mark.parametrize("in_place", [True, False])
def test_arrays_of_every_kind_serve_both_languages(kernel, saxpy, sycl_device, in_place):
    x, y = floats()
    with queues.disposable(sycl_device, in_place=in_place) as queue:
        ours = kernel(SAXPY, device=queue)
        run = ours(2, x[::-1], y, global_size=64)
        resident = wb.to_device(y, queue)
        steps = [
            k.bind(1, wb.to_shared(x), resident, global_size=64, device=queue) for k in (ours, saxpy, ours)
        ]
        wb.sequence(*steps, repeat=2).run()
        assert np.array_equal(resident.get(), 2 * x[::-1] + 6 * x)
    assert 0 < run.seconds < run.wall and run.changed == ("y",)
    assert repr(ours.parameters) == "(float a, const float *x, float *y)"


def test_the_shared_checks_and_faults_apply(kernel):
    saxpy, (x, y) = kernel(SAXPY), floats(60)
    with pytest.raises(wb.ArgumentError, match="x is float64"):
        saxpy(1, x.astype("f8"), y, global_size=60)
    with pytest.raises(wb.LaunchError, match="does not divide"):
        saxpy(1, x, y, global_size=60, local_size=16)
    with pytest.raises(wb.LaunchError, match="kernel of 1 dimension, but"):
        saxpy(1, x, y, global_size=(6, 10))
    with pytest.raises(wb.KernelFault, match="past the end of y"):
        saxpy(1, x, y, global_size=64)
    assert not y.any()
    launch = saxpy.bind(1, x, y, global_size=60)
    assert wb.bench(launch, budget=0.05).median > 0 and 0 < wb.occupancy(launch).fraction <= 1


def test_crashes_assertions_and_endless_loops_cost_only_the_launch(kernel):
    k = kernel(
        "void k(sycl::id<1> i, int mode, volatile int *y) {\n"
        "assert(mode != 1); if (mode == 2) y[1 << 28] = 1; while (mode == 3) y[0] = 1; y[i] = 7; }"
    )
    y = np.zeros(1, "i4")
    for mode, said in ((1, "mode != 1"), (2, "crashed"), (3, "timed out")):
        k(0, y, global_size=1)
        with pytest.raises(wb.KernelFault, match=said):
            k(mode, y, global_size=1, timeout=0.5 if mode == 3 else None)
    assert y[0] == 7


def test_the_last_dimension_is_the_fast_one(kernel):
    k = kernel(
        "void k(sycl::nd_item<2> it, int *y) { y[it.get_global_linear_id()] ="
        " 1000000 * it.get_local_range(1) + 1000 * it.get_global_id(0) + it.get_global_id(1); }"
    )
    y = np.zeros((3, 514), "i4")
    rows, columns = np.indices(y.shape)
    k(y, global_size=y.shape)
    assert np.array_equal(y, 2_000_000 + 1000 * rows + columns)
    k(y, global_size=y.shape, local_size=(1, 257), global_offset=(5, 7))
    assert np.array_equal(y, 257_000_000 + 1000 * (rows + 5) + columns + 7)


def test_kernels_are_found_through_macros_templates_and_namespaces():
    program = wb.build(
        """
        using namespace sycl;
        #define MAKE(name, value) void name(id<1> i, T *y, int) { y[i] = value; }
        MAKE(fill, N)
        #if N > 9
        MAKE(absent, 0)
        #endif
        namespace inner { namespace { void ranged(item<1> i, T *y, int) { y[i] = i.get_range(0); } } }
        float twice(float x) { return 2 * x; }
        void twice(const id<1> &i, T *y, int n) noexcept { y[i] = twice(float(n)); }
        void helper(nd_item<1>, float &result) { result = 1; }
        template <int K> void power(id<1> i, T *y, int n) { y[i] = pown(float(n), K); }
        template void power<2>(id<1>, T *, int);
        template void power<3>(id<1>, T *, int);
        """,
        defines={"N": 5, "T": "float", "call": 1, "dimensions": 2},
    )
    results = {}
    for name, k in program.kernels.items():
        k(y := np.zeros(4, "f4"), 3, global_size=4)
        results[name] = round(float(y[-1]))
    assert results == {"fill": 5, "ranged": 4, "twice": 6, "power_2": 9, "power_3": 27}


def test_the_compiler_gives_each_types_layout(kernel):
    k = kernel(
        """
        enum class Mode : short { off, on };
        struct Base { char tag; };
        struct Inner { short a; char b; };
        struct Body : Base { double mass; sycl::float3 at; Inner inner; std::array<int, 2> pair; Mode mode; };
        struct Bits { int a : 3, b : 5; };
        using Real = sycl::half;
        void k(sycl::id<1> i, const Body &one, Body *all, sycl::float3 *v, sycl::int2 w, Real h, bool on, Bits *) {
            all[i].mass = one.mass + one.inner.b + all[i].pair[1] + w.y() + h + on;
            v[i] = v[i] * 2.f + one.at;
        }
        """
    )
    body = k.parameters[1].dtype
    offsets = {name: body.fields[name][1] for name in body.names}
    assert (
        offsets == {"tag": 0, "mass": 8, "at": 16, "inner": 32, "pair": 36, "mode": 44}
        and body.itemsize == 48
    )
    bodies, v = np.zeros(2, body), np.ones((2, 3), "f4")
    bodies["mass"], bodies["inner"]["b"], bodies["pair"], bodies["at"] = 1, 2, (0, 4), 1
    k(bodies[0].copy(), bodies, v, (0, 8), 0.5, True, np.zeros(1, "V4"), global_size=2)
    assert bodies["mass"].tolist() == [16.5, 16.5] and (v == 3).all()


def test_every_way_to_have_local_memory():
    ways = {
        "plain": ("float *t", ""),
        "accessor": ("sycl::local_accessor<float, 1> t", "if (t.size() != 16) return;"),
        "pointer": ("sycl::local_ptr<float> t", ""),
        "unbounded": ("syclexp::work_group_memory<float[]> t", ""),
        "bounded": ("syclexp::work_group_memory<float[16]> t", ""),
        "fixed": ("int", "static syclexp::work_group_static<float[16]> t;"),
        "grouped": ("int", "auto &t = *sycl::ext::oneapi::group_local_memory_for_overwrite<float[16]>(g);"),
        "zeroed": ("int", "auto &t = *sycl::ext::oneapi::group_local_memory<float[16]>(g);"),
    }
    program = wb.build(
        EXPERIMENTAL
        + "".join(
            f"void {name}(sycl::nd_item<1> it, const float *x, {parameter}, float *y) {{ auto g = it.get_group();"
            f"{start} size_t l = it.get_local_id(0), i = it.get_global_id(0);"
            "t[l] = x[i]; sycl::group_barrier(g); y[i] = t[15 - l]; }\n"
            for name, (parameter, start) in ways.items()
        )
    )
    for name, (parameter, _) in ways.items():
        x, y = floats(4096)
        program[name](x, 0 if parameter == "int" else wb.local(16), y, global_size=x.size, local_size=16)
        assert np.array_equal(y, x.reshape(-1, 16)[:, ::-1].ravel()), name
    for name, count, said in (
        ("bounded", 8, "declared with 64 bytes"),
        ("plain", 1 << 28, "of local memory"),
    ):
        with pytest.raises(wb.LaunchError, match=said):
            program[name](x, wb.local(count), y, global_size=16)


def test_groups_sub_groups_and_atomics(kernel):
    k = kernel(
        """[[sycl::reqd_sub_group_size(8), sycl::reqd_work_group_size(32)]]
        void k(sycl::nd_item<1> it, const float *x, float *y, float *total) {
            size_t i = it.get_global_id(0);
            y[i] = sycl::inclusive_scan_over_group(it.get_sub_group(), x[i], sycl::plus<>());
            float sum = sycl::reduce_over_group(it.get_group(), x[i], sycl::plus<>());
            if (it.get_local_id(0) == 31)
                sycl::atomic_ref<float, sycl::memory_order::relaxed, sycl::memory_scope::device>(*total) += sum;
        }"""
    )
    (x, y), total = floats(), np.zeros(1, "f4")
    k(x, y, total, global_size=64)
    assert total[0] == x.sum() and np.array_equal(y, x.reshape(-1, 8).cumsum(1).ravel())


def test_oneapis_own_form_and_printing():
    program = wb.build(
        f"""#include <sycl/sycl.hpp>
        {EXPERIMENTAL}
        extern "C" SYCL_EXT_ONEAPI_FUNCTION_PROPERTY((syclexp::nd_range_kernel<2>))
        SYCL_EXT_ONEAPI_FUNCTION_PROPERTY((syclexp::work_group_size<2, 4>))
        void shape(float *y) {{
            auto it = sycl::ext::oneapi::this_work_item::get_nd_item<2>();
            y[it.get_global_linear_id()] = 10 * it.get_local_range(0) + it.get_local_range(1);
        }}
        SYCL_EXT_ONEAPI_FUNCTION_PROPERTY((syclexp::single_task_kernel))
        void say(float a) {{ syclexp::printf("%.1f ", a); printf("%d ", 2); std::printf("%s\\n", "three"); }}
        """
    )
    program["shape"](y := np.zeros((8, 8), "f4"), global_size=y.shape)
    assert (y == 24).all()
    assert program["say"](1.5, global_size=1).output == "1.5 2 three\n"


@pytest.mark.parametrize(
    ("source", "line", "column", "said"),
    [
        ("\nvoid k(sycl::id<1> i, float *y) {\n  y[i] = typo;\n}", 3, 10, "undeclared identifier 'typo'"),
        ("#include <sycl/sycl.hpp>\nvoid k(sycl::id<1> i, Typo *y) {}", 2, 23, "unknown type name 'Typo'"),
        ("void k(sycl::id<1> i) {\n  throw 1;\n}", 2, 3, "exceptions"),
        ("int g;\nvoid k(sycl::id<1> i, int *y) { *y = g; }", 2, 38, "non-const global"),
        ("void k(sycl::id<1> i) {\n", 1, 23, "expected '}'"),
        ("void k(sycl::id<1> i, float &y) {}", None, None, "`float & y` is a reference"),
        ("void k(sycl::id<1> i, sycl::accessor<int> a) {}", None, None, "only be made by host code"),
        ("void k(id<1> i) {}", 1, 8, "did you mean 'sycl::id'"),
        ("struct P { int *p; }; void k(sycl::id<1> i, P p) {}", None, None, "holds a pointer"),
        ("[[sycl::reqd_sub_group_size(7)]] void k(sycl::id<1> i) {}", None, None, "sub-group size"),
    ],
)
def test_an_error_is_alone_and_at_its_place(source, line, column, said):
    with pytest.raises(wb.BuildError) as raised:
        wb.build(source)
    (error,) = raised.value.diagnostics
    assert (error.line, error.column) == (line, column) and said in error.message


def test_warnings_and_options(kernel):
    source = "void k(sycl::id<1> i, int *y) { int unused; y[i] = __cplusplus; }"
    assert kernel(source, options="-w").program.diagnostics == ()
    (warning,) = kernel(source, options="-Wall").program.diagnostics
    assert (warning.line, warning.message) == (1, "unused variable 'unused'")
    kernel(source, options="-std=c++20 -Werror")(y := np.zeros(1, "i4"), global_size=1)
    assert y[0] == 202002
    with pytest.raises(wb.BuildError, match="no-such-option"):
        kernel(source, options="-no-such-option")
    with pytest.raises(wb.BuildError, match="#ifndef TILE"):
        kernel(f"#define TILE 4\n{source}", defines={"TILE": 8})


def test_what_light_headers_lack_comes_from_the_full_one(kernel):
    k = kernel(
        "#define SYCL_SIMPLE_SWIZZLES\n#include <CL/sycl.hpp>\n"
        "void k(cl::sycl::id<1> i, sycl::float2 *y) { y[i] = y[i].yx() * float(sycl::ext::oneapi::bfloat16(2)); }"
    )
    k(y := np.array([[1, 2]], "f4"), global_size=1)
    assert y.tolist() == [[4, 2]]


@pytest.mark.parametrize("start", ["", "#define M_PI 3.14159f\n", "constexpr float M_PI = 3.14159f;"])
def test_standard_math_needs_no_include(kernel, start):
    math = "sycl::sqrt" if start else "std::sqrt"
    kernel(f"{start}void k(sycl::id<1> i, float *y) {{ y[i] = {math}(y[i]) * M_PI; }}")(
        y := np.full(1, 4, "f4"), global_size=1
    )
    assert y[0] == pytest.approx(2 * np.pi, 1e-5)


def test_kernels_that_the_compiler_puts_in_separate_modules():
    source = "".join(
        f"[[sycl::reqd_sub_group_size({n})]] void k{n}(sycl::nd_item<1> it, int *y) {{"
        "y[0] = it.get_sub_group().get_max_local_range()[0]; }"
        for n in (4, 8)
    )
    source += f"// {uuid.uuid4()}"
    for _ in ("built", "cached"):
        with queues.disposable(wb.queue().device) as queue:
            for name, k in wb.build(source, device=queue).kernels.items():
                k(y := np.zeros(1, "i4"), global_size=16)
                assert f"k{y[0]}" == name


def test_types_are_spelled_as_in_cpp(kernel):
    k = kernel("void k(sycl::id<1> i, T *y) { y[i] = 3; }", defines={"T": np.float16})
    with pytest.raises(wb.ArgumentError, match=r"declare it `uint8_t \*y`"):
        k(y := np.zeros(1, "u1"), global_size=1)
    k.define(T=y.dtype)(y, global_size=1)
    assert y[0] == 3


def test_an_edited_header_is_used(kernel, tmp_path):
    (tmp_path / "a folder").mkdir()
    (main := tmp_path / "a folder/main.cpp").write_bytes(
        b'\xef\xbb\xbf#include "k.hpp"\r\n#include "k.hpp"\r\n'
    )
    for value in ("1", "2", "typo"):
        main.with_name("k.hpp").write_text(
            f"#pragma once\nvoid k(sycl::id<1> i, int *y) {{ y[i] = {value}; }}"
        )
        if value == "typo":
            with pytest.raises(wb.BuildError, match=r"k\.hpp, line 2:40"):
                kernel(main)
        else:
            kernel(main)(y := np.zeros(1, "i4"), global_size=1)
            assert y[0] == int(value)


def test_a_restart_compiles_nothing(kernel, python, sycl_device):
    kernel(source := f"{SAXPY} // {uuid.uuid4()}")
    script = f"""
        import numpy as np, workbench as wb
        wb.build({json.dumps(source)})["saxpy"](2, [3], y := np.zeros(1, "f4"), global_size=1)
        print(y[0], "libsycl-jit" in open(f"/proc/{{wb.queue().worker.pid}}/maps").read())
    """
    assert python(script, WORKBENCH_DEVICE=sycl_device.id) == "6.0 False\n"


def test_a_device_without_sycl_names_those_with_it(sycl_device):
    other = dataclasses.replace(sycl_device, id="other/cpu0", apis=("opencl",))
    assert not runs_sycl(other)
    with queues.disposable(other) as queue, pytest.raises(wb.DeviceError) as raised:
        wb.build(SAXPY, device=queue)
    assert "(other/cpu0) cannot run SYCL" in str(raised.value) and sycl_device.id in str(raised.value)


def test_a_cell(shell):
    shell.cell("a, x, y = 2.0, np.arange(8, dtype='f4'), np.zeros(8, 'f4')")
    (card,) = shell.cell(f"%%clkernel --global x.size --expect y=a*x{SAXPY}")
    assert "y as expected" in card["text/plain"] and shell.user_ns["y"][3] == 6
    with pytest.raises(wb.BuildError, match="line 4:17"):
        shell.cell(f"%%clkernel{SAXPY.replace('a * x', 'a * z')}")
