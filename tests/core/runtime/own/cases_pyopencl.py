"""Launches on the user's pyopencl queue, on the default device."""

import gc
import time

import numpy as np
import pyopencl as cl
import pyopencl.array as cla
import pyopencl.tools
import pytest

import workbench as wb
from workbench.core.runtime import discovery

PROPERTIES = cl.command_queue_properties
SLOW = """__kernel void slow(__global float *x, int turns) {
    volatile float v = 0;
    for (int i = 0; i < turns; i++) v = v * 0.5f + 1;
    x[get_global_id(0)] = v;
}"""


@pytest.fixture(scope="module")
def context():
    device = discovery.resolve(None)
    platform = next(p for p in cl.get_platforms() if p.name.strip() == device.platform)
    return cl.Context([platform.get_devices()[device.index]])


@pytest.fixture(scope="module")
def first_queue(context):
    return cl.CommandQueue(context)


@pytest.fixture
def queue(first_queue):
    wb.use(first_queue)
    return first_queue


@pytest.fixture
def saxpy(queue, saxpy):
    return saxpy


def ramp(n):
    return np.arange(n, dtype="f4")


def buffer_of(context, array, flags=0):
    return cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR | flags, hostbuf=array)


def test_one_queue_of_ours_for_each_of_theirs(queue, context):
    ours = wb.use(queue)
    assert ours is wb.use(cl.CommandQueue.from_int_ptr(queue.int_ptr))
    assert ours is not wb.use(cl.CommandQueue(context))
    assert ours.device == discovery.resolve(None) and ours.worker.pid is None
    with pytest.raises(wb.DeviceError, match="Context is not a queue"):
        wb.use(context)


@pytest.mark.parametrize(
    "properties", [0, PROPERTIES.PROFILING_ENABLE, PROPERTIES.OUT_OF_ORDER_EXEC_MODE_ENABLE]
)
@pytest.mark.filterwarnings("ignore::pyopencl.CompilerWarning")
def test_a_launch_comes_after_the_queued_work(context, saxpy, properties):
    queue = cl.CommandQueue(context, properties=properties)
    launch = saxpy.bind(
        1.0, x := buffer_of(context, ramp(4)), y := np.zeros(4, "f4"), global_size=4, device=queue
    )
    assert launch.signature
    cl.Kernel(cl.Program(context, SLOW).build(), "slow")(queue, (4,), None, x, np.int32(5_000_000))
    assert launch.run().seconds > 0
    assert y.tolist() == [2] * 4


def test_arrays_buffers_and_numpy_together(queue, context, saxpy):
    y = cla.to_device(queue, np.ones(100, "f4"))
    resident = wb.to_device(ramp(100))
    for x in (cla.to_device(queue, ramp(100)), buffer_of(context, ramp(100)), ramp(100), resident):
        saxpy(1.0, x, y, global_size=100)
    np.testing.assert_array_equal(y.get(), 1 + 4 * ramp(100))


@pytest.mark.filterwarnings("ignore::pyopencl.CompilerWarning")
def test_no_copy(queue, context, kernel):
    source = "__kernel void where(__global ulong *a, int i) { a[i] = (ulong)a; }"
    a = cla.zeros(queue, 2048, "u8")
    cl.Kernel(cl.Program(context, source).build(), "where")(queue, (1,), None, a.data, np.int32(0))
    where = kernel(source)
    where(a, 1, global_size=1)
    where(a[1024:], 0, global_size=1)
    theirs, ours, sliced = a.get()[[0, 1, 1024]]
    assert theirs == ours == sliced - 8192


@pytest.mark.parametrize("start", [0, 3, 1024])
@pytest.mark.parametrize("kind", ["buffer", "pool", "svm"])
def test_slices(queue, context, saxpy, start, kind):
    allocator = None
    if kind == "pool":
        allocator = pyopencl.tools.MemoryPool(pyopencl.tools.ImmediateAllocator(queue))
    elif kind == "svm":
        allocator = pyopencl.tools.SVMAllocator(context, queue=queue)
    y, expected = cla.to_device(queue, ramp(2000), allocator=allocator), ramp(2000)
    part = y[start : start + 10]
    launch = saxpy.bind(1.0, np.ones(10, "f4"), part, global_size=10)
    expected[start : start + 10] += 1
    wb.verify(launch, {"y": expected[start : start + 10]})
    launch.run()
    np.testing.assert_array_equal(y.get(), expected)
    assert wb.accessible(part, queue) == (start != 3)


def test_overlap(queue, saxpy):
    y = cla.to_device(queue, ramp(2048))
    saxpy(1.0, y, y.data, global_size=2048)
    saxpy(1.0, y[:1024], y.data[4096:], global_size=1024)
    expected = 2 * ramp(2048)
    expected[1024:] += expected[:1024]
    with pytest.raises(wb.ArgumentError, match="share memory"):
        saxpy(1.0, y[1:], y[:-1], global_size=2047)
    np.testing.assert_array_equal(y.get(), expected)


def test_vectors(queue, context, kernel):
    twice = kernel("__kernel void twice(__global float4 *v) { v[get_global_id(0)] *= 2; }")
    rows = cla.to_device(queue, ramp(8).reshape(2, 4))
    for v in (rows, rows.data, rows.view(cl.cltypes.float4)):
        twice(v, global_size=2)
    np.testing.assert_array_equal(rows.get().ravel(), 8 * ramp(8))
    triples = cla.to_device(queue, ramp(6).reshape(2, 3))
    kernel("__kernel void twice(__global float3 *v) { v[get_global_id(0)] *= 2; }")(triples, global_size=2)
    np.testing.assert_array_equal(triples.get().ravel(), 2 * ramp(6))


def test_bad_arguments(queue, context, saxpy):
    y = cla.zeros(queue, 8, "f4")
    other = cl.Context(context.devices)
    cases = [
        (cla.zeros(queue, 8, "i4"), "x is int32"),
        (cla.zeros(queue, 16, "f4")[::2], "not contiguous"),
        (cla.zeros(queue, (2, 4), "f4", order="F"), "not contiguous"),
        (cl.Buffer(context, 0, 33), "33 bytes"),
        (buffer_of(other, ramp(8)), "only its own context"),
        (queue, "pyopencl CommandQueue"),
        (wb.to_device(ramp(8), wb.use(queue).device), "another context"),
    ]
    for x, message in cases:
        with pytest.raises(wb.ArgumentError, match=message):
            saxpy(1.0, x, y, global_size=8)
    with pytest.raises(wb.ArgumentError, match="only its own context"):
        saxpy(1.0, y, y, global_size=8, device=wb.use(queue).device)
    with pytest.raises(wb.ArgumentError, match="your own pyopencl"):
        wb.to_shared(y)
    empty = cla.empty(queue, 0, "f4")
    assert saxpy(1.0, empty, empty, global_size=8).seconds == 0


def test_accessible(queue, context):
    y, device = cla.zeros(queue, 8, "f4"), wb.use(queue).device
    other = cl.Context(context.devices)
    for array in (y, y.data):
        assert wb.accessible(array, queue) and wb.accessible(array, cl.CommandQueue(context))
        assert not wb.accessible(array, cl.CommandQueue(other)) and not wb.accessible(array, device)
    assert not wb.accessible(y[::2], queue)


def test_analyses_leave_the_arrays(queue, context, saxpy):
    x, y = buffer_of(context, ramp(256), cl.mem_flags.HOST_NO_ACCESS), cla.zeros(queue, 256, "f4")
    launch = saxpy.bind(2.0, x, y, global_size=256)
    assert wb.bench(launch, budget=0.05, timeout=30).median > 0
    wb.verify(launch, {"y": 2 * ramp(256)})
    with pytest.raises(wb.KernelFault, match="past the end of y"):
        wb.verify(launch.replace(y=y[:250], x=ramp(256)), {"y": 2 * ramp(250)})
    assert not y.get().any()
    launch.submit().result()
    np.testing.assert_array_equal(y.get(), 2 * ramp(256))


def test_check(queue, saxpy):
    x = cla.zeros(queue, 64, "f4")
    assert [f.argument for f in wb.check(saxpy.bind(2.0, x, x[:60].copy(), global_size=64)).findings][:1] == [
        "y"
    ]


def test_tuning_happens_in_a_worker(queue, context, saxpy):
    x, y = buffer_of(context, ramp(64)), cla.zeros(queue, 64, "f4")

    def make_launch(local):
        return saxpy.bind(2.0, x, y, global_size=64, local_size=local)

    tuning = wb.tune(make_launch, {"local": [8, 16]}, expect={"y": 2 * ramp(64)}, progress=False)
    assert len(wb.sweep(make_launch, {"local": [8, 16]}, budget=0.01, progress=False).ranking) == 2
    assert not y.get().any()
    tuning.launch.run()
    np.testing.assert_array_equal(y.get(), 2 * ramp(64))


def test_split_writes_back(queue, saxpy):
    y = cla.zeros(queue, 256, "f4")
    launch = saxpy.bind(1.0, cla.to_device(queue, ramp(256)), y, global_size=256, local_size=16)
    wb.split(launch, wb.devices("cpu")[0].partition([1, 1])).run()
    np.testing.assert_array_equal(y.get(), ramp(256))


def test_numpy_arguments_keep_their_guards(saxpy):
    y = np.zeros(1000, "f4")
    with pytest.raises(wb.KernelFault, match="past the end of y"):
        saxpy(1.0, ramp(1024), y, global_size=1024)
    assert not y.any()


def test_printf(queue, kernel):
    assert kernel('__kernel void say(int n) { printf("%d\\n", n); }')(5, global_size=1).output == "5\n"


def test_a_timeout_says_that_the_kernel_goes_on(queue, kernel):
    slow, x = kernel(SLOW), np.zeros(1, "f4")
    with pytest.raises(wb.KernelFault, match="still running"):
        slow(x, 200_000_000, global_size=1, timeout=0.01)
    assert x[0] == 0
    slow(x, 100, global_size=1)
    assert x[0] == 2


def test_the_users_memory_is_let_go(context, saxpy):
    x = buffer_of(context, ramp(8))
    part = x[:16]
    before = x.reference_count
    saxpy(1.0, part, np.zeros(4, "f4"), global_size=4)
    gc.collect()
    deadline = time.monotonic() + 10
    while x.reference_count > before:
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_a_cell(shell, queue):
    shell.user_ns["y"] = y = cla.zeros(queue, 4, "i4")
    shell.cell(
        "%%clkernel --global y.shape --expect y=[1] * 4\n"
        "__kernel void one(__global int *y) { y[get_global_id(0)] = 1; }"
    )
    assert y.get().all()
