"""Light headers may stand in for <sycl/sycl.hpp> only where the compiler's output is the same."""

import json

import pytest

from workbench.core.runtime import drivers
from workbench.core.runtime.sycl import headers

FUNCTIONS = (
    "abs fabs sqrt rsqrt cbrt exp exp2 log log10 sin cos tan tanh atan2 pow pown hypot floor ceil round trunc fmod fma "
    "mad min max fmin fmax clamp mix step sign copysign ldexp isnan isinf signbit select popcount clz mul24 length dot"
)
# Records, for each argument list, whether the call compiles and what it returns.
PROBE = """
struct none {};
template <class R> constexpr int code = std::is_same_v<R, none> ? -1
    : sizeof(R) * 4 + std::is_integral_v<R> * 2 + std::is_signed_v<R>;
#define WITH(name, T) code<decltype(p##name(0, T{}))>, code<decltype(p##name(0, T{}, T{}))>, \\
    code<decltype(p##name(0, T{}, 1))>, code<decltype(p##name(0, T{}, T{}, T{}))>
#define RESULTS(name) WITH(name, float), WITH(name, double), WITH(name, int), WITH(name, unsigned), WITH(name, short)
"""


def overloads(prefix, using=""):
    """A kernel that writes down what every function name resolves to."""
    names = FUNCTIONS.split()
    if not prefix:  # The probe mentions std, which brings these of <algorithm> into reach.
        names = [name for name in names if name not in ("min", "max", "clamp")]
    if prefix == "std::":
        names = ["abs", "fabs", "sqrt", "exp", "pow", "floor", "fma", "fmin", "isnan", "min", "max", "clamp"]
    probes = "".join(
        f"template <class... A> auto p{n}(int, A... a) -> std::decay_t<decltype({prefix}{n}(a...))>;"
        f"none p{n}(...);\n"
        for n in names
    )
    results = ", ".join(f"RESULTS({name})" for name in names)
    kernel = f"void k(sycl::id<1> i, int *y) {{ constexpr int all[]{{{results}}}; y[i] = all[i]; }}"
    return f"{using}{PROBE}{probes}{kernel}"


# Source, and the tier that it should get.
CASES = {
    "qualified overloads": (overloads("sycl::"), 0),
    "bare overloads": (overloads(""), 0),
    "overloads after using": (overloads("", "using namespace sycl;"), 0),
    "standard overloads": (overloads("std::"), 1),
    "math": (
        """#include <sycl/sycl.hpp>
        using namespace sycl;
        float clamp(float x, float low, float high) { return x - low + high; }
        void k(nd_item<2> it, const float *x, float *y, int *n) {
            size_t i = it.get_global_linear_id();
            y[i] = abs(x[i]) + sycl::exp(x[i]) * M_PI + native::sin(x[i]) + clamp(n[i], 1, 2) + FLT_MAX + sqrtf(x[i]);
            n[i] = max(n[i], 3) + abs(n[i]) + it.get_sub_group().get_local_linear_id();
            printf("%d\\n", n[i]);
        }""",
        0,
    ),
    "vectors": (
        """void k(sycl::id<1> i, sycl::float4 *x, sycl::int4 *n, sycl::half *h, sycl::marray<float, 3> *m) {
            x[i] = sycl::normalize(x[i] * 2.f) + sycl::dot(x[i], x[i]) + x[i].swizzle<3, 2, 1, 0>() + h[i];
            n[i] = x[i].convert<int, sycl::rounding_mode::rte>() + (x[i] < 1.f);
            m[i] = sycl::sqrt(m[i]) + std::max(1.f, m[i][0]);
        }""",
        1,
    ),
    "groups": (
        """namespace syclexp = sycl::ext::oneapi::experimental;
        void k(sycl::nd_item<1> it, float *x, int *n, sycl::local_accessor<float> a,
               syclexp::work_group_memory<int[]> b) {
            auto g = it.get_group();
            auto i = it.get_local_id(0);
            a[i] = sycl::reduce_over_group(g, x[i], sycl::maximum<float>());
            b[i] = sycl::exclusive_scan_over_group(g, n[i], sycl::plus<>());
            sycl::group_barrier(g);
            x[i] = sycl::shift_group_left(it.get_sub_group(), a[0]) + group_broadcast(g, b[1]) + any_of_group(g, i > 2);
            x[0] = sycl::joint_reduce(g, x, x + 9, std::plus<float>());
            sycl::atomic_ref<int, sycl::memory_order::relaxed, sycl::memory_scope::device>(n[0]) += 1;
        }""",
        2,
    ),
}

COMPARE = """
import json, dpctl
from workbench.core.runtime.messages import BuildRequest
from workbench.core.runtime.source import Source
from workbench.core.runtime.sycl import bridge, headers, host_compiler, logs, run_time

queue, results = dpctl.SyclQueue(), {}
for name, text in json.load(open("cases.json")).items():
    request = BuildRequest("sycl", Source(text))
    code = host_compiler.preprocess(request)
    tier = headers.choose(code, text)
    light, full = (run_time.compile_in_tier(queue, request, code, t, {}) for t in (tier, headers.FULL))
    same = bool(light.images) and light.images == full.images
    results[name] = [tier, same, f"{headers.needs(code, text)} {logs.clean(light.log + full.log)}"]
# The full tier is the real header and then the light ones, which must add no overloads to it.
plain = "#include <sycl/sycl.hpp>\\nstatic_assert(std::is_same_v<decltype(::abs(1.f)), float>);"
results["plain"] = bridge.compile_source(queue, plain, {}, []).log
print(json.dumps(results))
"""


def test_light_headers_give_the_same_code_as_the_full_one(python, tmp_path, sycl_device):
    (tmp_path / "cases.json").write_text(json.dumps({name: text for name, (text, _) in CASES.items()}))
    variables = {
        k: v for k, v in drivers.environment(sycl_device).items() if k.startswith(("OCL_", "ONEAPI_"))
    }
    results = json.loads(python(COMPARE, **variables))
    assert "error" not in results.pop("plain")
    for name, (tier, same, log) in results.items():
        assert (name, tier, same) == (name, CASES[name][1], True), log[:3000]


@pytest.mark.parametrize(
    ("text", "tier"),
    [
        (
            "void k(sycl::nd_item<1> it, int size, int index, float *data) { float step = it.get_group(0); }",
            0,
        ),
        ("[[sycl::reqd_work_group_size(8)]] void k(sycl::nd_item<1> it, struct P *p) {}", 0),
        ("void k(sycl::id<1> i, sycl::uchar4 *x) {}", 1),
        ("void k(sycl::nd_item<1> i, sycl::local_ptr<float> x) {}", 2),
        ("void k(sycl::id<1> i, sycl::stream *x) {}", 3),
        ("namespace e = sycl::ext::oneapi::experimental; void k(sycl::id<1> i) { e::sqrt(1); }", 3),
        ("#define SYCL_SIMPLE_SWIZZLES\nvoid k(sycl::id<1> i) {}", 3),
    ],
)
def test_the_tier_follows_the_names(text, tier):
    assert headers.choose(text, text) == tier


@pytest.mark.parametrize(
    ("message", "curable"),
    [
        ("expected ';' after expression", False),
        ("use of undeclared identifier 'typo'", False),
        ("no member named 'reduce_over_group' in namespace 'sycl'", True),
        ("implicit instantiation of undefined template 'sycl::vec<float, 4>'", True),
    ],
)
def test_only_errors_that_headers_may_cause_cost_a_second_build(message, curable):
    assert headers.may_cure(f"workbench-source.cpp:1:1: error: {message}\n", 0) == curable
