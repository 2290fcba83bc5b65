"""A kernel sees an array's values in row-major order, and element types never change silently."""

import array
import struct

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import workbench as wb
from workbench.core.kernels.values import packer
from workbench.core.runtime.c_types import SCALARS
from workbench.core.runtime.messages import Parameter

INDEX = "__kernel void index(__global const int *x, __global int *y) { int i = get_global_id(0); y[i] += x[i] * i; }"
PAIR = (
    "__kernel void pair(__global int *a, __global int *b) { int i = get_global_id(0); a[i] += 1; b[i] *= 2; }"
)
SCALARS_IN = """__kernel void scalars(float f, char c, int i, uint u, __global float *out) {
    out[0] = f; out[1] = c; out[2] = i; out[3] = u;
}"""


@pytest.mark.parametrize("declared", ["float", "real"])
def test_float64_is_refused_for_float(kernel, declared):
    zero = kernel(f"typedef float real; __kernel void zero(__global const {declared} *x) {{}}")
    with pytest.raises(
        wb.ArgumentError, match=rf"(?s)zero: x is float64.*const {declared} \*x.*x.astype\(np.float32\)"
    ):
        zero(np.zeros(4), global_size=4)


@pytest.mark.parametrize("dtype", ["int64", "uint32", "float32"])
def test_other_types_are_refused_for_int(kernel, dtype):
    zero = kernel("typedef int id; typedef id key;\n#define K key\n__kernel void zero(__global K *keys) {}")
    with pytest.raises(wb.ArgumentError, match=rf"(?s)keys is {dtype}.*astype\(np.int32\)"):
        zero(np.zeros(4, dtype), global_size=4)


def test_scalars_convert_where_nothing_is_lost(kernel):
    out = np.zeros(4, "f4")
    kernel(SCALARS_IN)(2, True, np.int64(5), np.array(7), out, global_size=1)
    assert out.tolist() == [2, 1, 5, 7]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"i": 2.5}, "i is 2.5.*whole number"),
        ({"i": 2**40}, "i is 1099511627776.*2147483647"),
        ({"i": 10**5000}, "i is an integer of"),
        ({"i": float("nan")}, "i is nan"),
        ({"u": -1}, "u is -1.*0 to 4294967295"),
        ({"f": 1e40}, "f is 1e.40.*largest float"),
        ({"f": "2"}, "f is '2'"),
        ({"f": 1j}, "f is 1j"),
        ({"f": np.zeros(3)}, r"f is an array of shape \(3,\)"),
        ({"out": 3.0}, "out is 3.0.*Pass a NumPy array"),
        ({"out": None}, "out is None"),
        ({"out": {}}, "out is {}"),
        ({"out": np.ma.zeros(4, "f4")}, "masked"),
        ({"otu": 1}, "no parameter named otu. Did you mean out"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_arguments(kernel, change, message):
    good = {"f": 1, "c": 1, "i": 1, "u": 1, "out": np.zeros(4, "f4")}
    with pytest.raises(wb.ArgumentError, match=f"(?s){message}"):
        kernel(SCALARS_IN)(**good | change, global_size=1)


def test_argument_counts_and_names(saxpy):
    x = np.ones(4, "f4")
    for args, named, message in [
        ((1, x), {}, "takes 3 arguments, but got 2: pass y too"),
        ((1, x, x, x), {}, "takes 3 arguments, but got 4"),
        ((1, x, x), {"a": 2}, "a is given twice"),
    ]:
        with pytest.raises(wb.ArgumentError, match=message):
            saxpy(*args, **named, global_size=4)


def test_clashing_names_take_an_underscore(kernel):
    clash = kernel(
        "__kernel void clash(int in, int device, int self, __global int *out) { *out = in - device + self; }"
    )
    out = np.zeros(1, "i4")
    clash(out=out, in_=9, device_=2, self=10, global_size=1)
    assert out[0] == 17


@given(
    st.sampled_from([name for name, dtype in SCALARS.items() if dtype.kind in "iu"]),
    st.integers(-(2**70), 2**70) | st.integers(-300, 300),
)
def test_an_integer_is_passed_exactly_or_refused(name, value):
    pack, limits = packer(Parameter("n", "value", name, dtype=SCALARS[name])), np.iinfo(SCALARS[name])
    if limits.min <= value <= limits.max:
        assert np.frombuffer(pack(value), SCALARS[name])[0] == value
    else:
        with pytest.raises(wb.ArgumentError):
            pack(value)


@given(
    st.sampled_from(
        [np.dtype("i4"), np.dtype("f2"), np.dtype(("f4", (4,))), np.dtype([("a", "i1"), ("b", "f4", 2)])]
    ),
    st.recursive(
        st.none() | st.floats() | st.integers() | st.text(max_size=2), lambda item: st.lists(item, max_size=4)
    ),
)
def test_any_value_is_packed_or_refused(dtype, value):
    try:
        assert len(packer(Parameter("v", "value", "T", dtype=dtype))(value)) == dtype.itemsize
    except wb.ArgumentError as error:
        assert "`T v`" in str(error)


def test_a_list_serves_for_input(kernel, saxpy):
    y = np.zeros(3, "f4")
    saxpy(2, [1, 2.5, 3], y, global_size=3)
    assert y.tolist() == [2, 5, 6]
    with pytest.raises(wb.ArgumentError, match="read-only"):
        saxpy(2, y, [1, 2, 3], global_size=3)
    for bad in ([1.5], [2**40], [None], ["1"], [[1], [1, 2]]):
        with pytest.raises(wb.ArgumentError, match="cannot hold"):
            kernel(INDEX)(bad, np.zeros(1, "i4"), global_size=1)


VIEWS = {
    "transposed": lambda a: a.T,
    "strided": lambda a: a[::2],
    "reversed": lambda a: a[::-1, ::-3],
    "fortran": np.asfortranarray,
    "big-endian": lambda a: a.astype(">i4"),
    "shared and transposed": lambda a: wb.to_shared(a).T,
    "part of shared": lambda a: wb.to_shared(a)[1:],
}


@pytest.mark.parametrize("rows", [6, 1500])
@pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
def test_any_layout_gives_the_result_of_a_contiguous_copy(both_paths, kernel, view, rows):
    x, y = (
        view(np.random.default_rng(seed).integers(9, size=(rows, rows + 1), dtype="i4")) for seed in (1, 2)
    )
    expected = y + x * np.arange(x.size).reshape(x.shape)
    kernel(INDEX)(x, y, global_size=x.size)
    assert np.array_equal(y, expected)


def test_a_late_change_in_a_large_array_is_written_back(kernel):
    last = kernel("__kernel void last(__global char *y, int n) { y[n - 1] = 1; }")
    y = np.zeros(9_000_001, "i1")
    assert last(y, y.size, global_size=1).changed == ("y",)
    assert y[-1] == 1
    assert last(y, y.size, global_size=1).changed == ()


class OnlyDLPack:
    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


def test_buffer_protocol_and_dlpack(kernel, saxpy):
    x, y = array.array("f", [1, 2]), np.zeros(2, "f4")
    saxpy(3, x, OnlyDLPack(y), global_size=2)
    saxpy(1, memoryview(y), x, global_size=2)
    assert (y.tolist(), x.tolist()) == ([3, 6], [4, 8])
    upper = kernel(
        "__kernel void up(__global const char *a, __global char *b) { int i = get_global_id(0); b[i] = a[i] - 32; }"
    )
    upper(b"abc", text := bytearray(3), global_size=3)
    assert text == b"ABC"


@pytest.mark.parametrize("home", [np.array, wb.to_shared, wb.to_device])
def test_one_array_for_two_parameters_is_one_buffer(both_paths, kernel, home):
    a = home(np.arange(4, dtype="i4"))
    kernel(PAIR)(a, a[:], global_size=4)
    assert (a.get() if home is wb.to_device else a).tolist() == [2, 4, 6, 8]


@pytest.mark.parametrize("home", [np.array, wb.to_shared, wb.to_device])
def test_overlapping_views(kernel, home):
    a, out = home(np.arange(5, dtype="i4") ** 2), np.zeros(4, "i4")
    source = """__kernel void d(__global int *p, __global int *q, __global int *o) {
        int i = get_global_id(0); o[i] = p[i] - q[i];
    }"""
    kernel(source)(a[1:], a[:-1], out, global_size=4)
    assert out.tolist() == [1, 3, 5, 7]
    for first, second in [(a[1:], a[:-1]), (a, a[1:])]:
        with pytest.raises(wb.ArgumentError, match="share memory"):
            kernel(PAIR)(first, second, global_size=4)
    assert (a.get() if home is wb.to_device else a).tolist() == [0, 1, 4, 9, 16]


def test_interleaved_views_do_not_overlap(kernel):
    a = np.ones(6, "i4") * 3
    kernel(PAIR)(a[::2], a[1::2], global_size=3)
    assert a.tolist() == [4, 6] * 3


@pytest.mark.parametrize("home", [np.array, wb.to_shared, wb.to_device])
@pytest.mark.parametrize("width", [3, 4])
@pytest.mark.parametrize("lanes", [3, 4])
def test_vectors_of_three_and_four(kernel, lanes, width, home):
    twice = kernel(f"__kernel void twice(__global float{lanes} *v) {{ v[get_global_id(0)] *= 2; }}")
    expected = np.arange(5 * width, dtype="f4").reshape(5, width)
    v = home(expected)
    twice(v, global_size=5)
    expected[:, :lanes] *= 2
    assert np.array_equal(v.get() if home is wb.to_device else v, expected)


def test_vectors_by_value_and_complex_numbers(kernel):
    mix = kernel(
        "__kernel void mix_(int3 a, float2 z, __global float2 *o) { *o += z * (float)(a.x + a.y * a.z); }"
    )
    out = np.ones(1, "c8")
    mix((1, 2, 3), 1 + 2j, out, global_size=1)
    assert out[0] == 8 + 14j
    with pytest.raises(wb.ArgumentError, match="Pass 3 values"):
        mix((1, 2), 0j, out, global_size=1)


def test_a_flat_array_is_refused_for_three_vectors(kernel):
    with pytest.raises(wb.ArgumentError, match=r"reshape\(-1, 3\)"):
        kernel("__kernel void k(__global float3 *v) {}")(np.zeros(12, "f4"), global_size=1)


PARTICLES = """
#define COUNT 2
typedef float real;
struct Tag { char letter; short number; };
typedef struct __attribute__((aligned(16))) {
    float3 position;  /* padded; { to four */
    real mass, charges[COUNT];
#ifdef WITH_AGE
    int age;
#endif
    struct Tag tag;
} Particle;
__kernel void grow(__global Particle *p, Particle by) {
    p[0].position += by.position; p[0].mass += by.mass; p[0].charges[1] += by.charges[1];
    p[0].tag.number += by.tag.number;
}"""
TAG = np.dtype([("letter", "i1"), ("number", "i2")], align=True)
PARTICLE = np.dtype([("position", "f4", 4), ("mass", "f4"), ("charges", "f4", 2), ("tag", TAG)])


def test_structs_by_pointer_and_by_value(both_paths, kernel):
    grow, p = kernel(PARTICLES), np.zeros(2, PARTICLE)
    by = {"position": (1, 2, 3), "mass": 4, "charges": [5, 6], "tag": ("a", 7)}
    grow(p, by, global_size=1)
    grow(p, p[0], global_size=1)
    assert (p["position"][0, :3].tolist(), p["mass"][0], p["charges"][0, 1], p["tag"]["number"][0]) == (
        [2, 4, 6],
        8,
        12,
        14,
    )
    own = np.zeros(1, grow.parameters[0].dtype)
    grow(own, by, global_size=1)
    assert own["mass"][0] == 4


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        (
            [("c", "i1"), ("x", "f4"), ("y", "f4")],
            "x is float32 at byte 4; in the array x is float32 at byte 1.*12 bytes",
        ),
        (
            [("c", "i1"), ("_", "V3"), ("x", "i4"), ("y", "f4")],
            "x is float32 at byte 4; in the array x is int32",
        ),
        (
            [("c", "i1"), ("_", "V3"), ("y", "f4"), ("x", "f4")],
            "x is float32 at byte 4; in the array x is float32 at byte 8",
        ),
    ],
)
def test_a_struct_layout_that_differs_is_explained(kernel, fields, message):
    takes = kernel("struct S { char c; float x, y; }; __kernel void takes(__global struct S *s) {}")
    with pytest.raises(wb.ArgumentError, match=f"(?s){message}"):
        takes(np.zeros(2, fields), global_size=1)


def test_enums_unions_halves_and_void(kernel):
    source = """typedef enum { A, B } Mode; typedef union { int i; float f; } Bits; typedef half small;
    __kernel void k(Mode m, __global Bits *b, __global const small *h, __global void *raw) {
        b->f = m + vload_half(0, h) + *(__global int *)raw;
    }"""
    bits = np.zeros(1, [("f", "f4")])
    kernel(source)(1, bits, np.array([0.5], "f2"), struct.pack("i", 2), global_size=1)
    assert bits["f"][0] == 3.5


@pytest.mark.parametrize("home", [np.array, wb.to_shared])
def test_read_only_arrays(kernel, home):
    source = (
        "__kernel void k(__global int *out, __global int *x, int spoil) { *out = *x; if (spoil) *x = 0; }"
    )
    x, out = home(np.array([7], "i4")), np.zeros(1, "i4")
    x.flags.writeable = False
    with pytest.raises(wb.ArgumentError, match="wrote to x, which is read-only"):
        kernel(source)(out, x, 1, global_size=1)
    assert (out[0], x[0]) == (0, 7)
    kernel(source)(out, x, 0, global_size=1)
    assert out[0] == 7


def test_nothing_to_do(both_paths, kernel, saxpy):
    empty, y = np.zeros(0, "f4"), np.ones(4, "f4")
    for launch in [
        saxpy.bind(1, empty, empty.copy(), global_size=0, local_size=64),
        saxpy.bind(1, empty, wb.to_device(empty), global_size=4),
        saxpy.bind(1, y.copy(), y, global_size=(4, 0)),
    ]:
        assert launch.run().seconds == 0
    assert (y == 1).all()
    kernel("__kernel void k(__global const float *none, __global float *y) { *y = 9; }")(
        empty, y, global_size=1
    )
    assert y[0] == 9


def test_too_large_an_array_is_refused_before_any_copy(kernel, saxpy):
    count = wb.queue().device.memory("allocation") // 4 + 1
    huge = np.broadcast_to(np.float32(1), count)
    with pytest.raises(wb.LaunchError, match=rf"x has .* \({4 * count} bytes\), but .* allows .*iB"):
        saxpy(1, huge, np.zeros(1, "f4"), global_size=1)
    with pytest.raises(wb.LaunchError, match="too large"):
        wb.device_zeros(count, "f4")
    constants = np.zeros(wb.queue().device.memory("constant") + 1, "i1")
    with pytest.raises(wb.LaunchError, match="constant memory"):
        kernel("__kernel void k(__constant char *c) {}")(constants, global_size=1)


def test_constant_and_local_memory(both_paths, kernel):
    flip = kernel("""typedef struct { int value; char pad[60]; } Wide;
    __kernel void flip(__constant int *in, __global int *out, __local Wide *tile) {
        int i = get_local_id(0);
        tile[i].value = in[get_global_id(0)];
        barrier(CLK_LOCAL_MEM_FENCE);
        out[get_global_id(0)] = tile[get_local_size(0) - 1 - i].value;
    }""")
    x, out = np.arange(128, dtype="i4"), np.zeros(128, "i4")
    flip(x, out, wb.local(64), global_size=128, local_size=64)
    assert np.array_equal(out, x.reshape(2, 64)[:, ::-1].ravel())
    with pytest.raises(wb.ArgumentError, match=r"wb\.local\(count\)"):
        flip(x, out, x, global_size=128, local_size=64)
