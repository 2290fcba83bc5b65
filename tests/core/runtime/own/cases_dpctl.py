"""Launches on the user's dpctl queue, with USM."""

import types

import dpctl
import dpctl.memory
import numpy as np
import pyopencl as cl
import pyopencl.array as cla
import pytest

import workbench as wb
from workbench.core.runtime.worker import Worker

KINDS = {
    "device": dpctl.memory.MemoryUSMDevice,
    "shared": dpctl.memory.MemoryUSMShared,
    "host": dpctl.memory.MemoryUSMHost,
}
TWICE = "void twice(sycl::nd_item<1> item, float *x) { x[item.get_global_id(0)] *= 2; }"
WHERE = "__kernel void where(__global ulong *a) { a[0] = (ulong)a; }"


class UsmArray:
    """A view of USM that describes itself as a dpnp array does."""

    def __init__(self, memory, dtype, shape, offset=0, strides=None, writable=True):
        self.memory, self.dtype = memory, dtype
        self.flags = types.SimpleNamespace(writable=writable)
        described = {"shape": shape, "typestr": np.dtype(dtype).str, "offset": offset, "strides": strides}
        self.__sycl_usm_array_interface__ = memory.__sycl_usm_array_interface__ | described

    def view(self, shape, **options):
        return UsmArray(self.memory, self.dtype, shape, **options)

    def everything(self):
        return self.memory.copy_to_host().view(self.dtype)


def usm(kind, queue, values):
    memory = KINDS[kind](values.nbytes, queue=queue)
    memory.copy_from_host(values.reshape(-1).view("u1"))
    return UsmArray(memory, values.dtype, values.shape)


def ramp(n):
    return np.arange(n, dtype="f4")


@pytest.fixture(scope="module")
def first_queue():
    return dpctl.SyclQueue(
        next(d for d in dpctl.get_devices("opencl", "cpu") if "Intel" in d.sycl_platform.name)
    )


@pytest.fixture
def queue(first_queue):
    wb.use(first_queue)
    return first_queue


@pytest.fixture
def saxpy(queue, saxpy):
    return saxpy


@pytest.fixture(scope="module")
def stranger(first_queue):
    device = first_queue.sycl_device
    return dpctl.SyclQueue(dpctl.SyclContext([device]), device)


@pytest.mark.parametrize("kind", KINDS)
def test_no_copy(queue, kernel, kind):
    a = usm(kind, queue, np.zeros(4, "u8"))
    where = kernel(WHERE)
    where(a.memory, global_size=1)
    where(a.view((2,), offset=1), global_size=1)
    assert a.everything()[:2].tolist() == [a.memory._pointer, a.memory._pointer + 8]


@pytest.mark.parametrize("in_place", [True, False])
def test_both_languages(queue, saxpy, in_place):
    ours = wb.use(queue)
    # A GPU gets USM by pointer.
    target = wb.Queue(Worker(ours.device, in_place, start=ours.worker.start))
    y = usm("device", queue, ramp(64))
    wb.build(TWICE, device=target)["twice"](y, global_size=64, local_size=8)
    saxpy(1.0, ramp(64), y, global_size=64, device=target)
    np.testing.assert_array_equal(y.everything(), 3 * ramp(64))


def test_sycl_on_a_pyopencl_queue():
    context = cl.Context(next(p for p in cl.get_platforms() if "Intel" in p.name).get_devices())
    x = cla.to_device(queue := cl.CommandQueue(context), ramp(16))
    wb.build(TWICE, device=queue)["twice"](x, global_size=16, local_size=8)
    np.testing.assert_array_equal(x.get(), 2 * ramp(16))


@pytest.mark.parametrize("kind", KINDS)
def test_who_can_use_it(queue, stranger, saxpy, kind):
    y, added = usm(kind, queue, np.zeros(8, "f4")), 0
    sibling = dpctl.SyclQueue(queue.sycl_context, queue.sycl_device, property="in_order")
    for target, in_context in [(queue, True), (sibling, True), (stranger, False), ("cpu", False)]:
        assert wb.accessible(y, target) == (in_context or kind != "device")
        if wb.accessible(y, target):
            saxpy(1.0, ramp(8), y, global_size=8, device=target)
            added += 1
        else:
            with pytest.raises(wb.ArgumentError, match=r"y is device USM.*its own device and context"):
                saxpy(1.0, ramp(8), y, global_size=8, device=target)
    np.testing.assert_array_equal(y.everything(), added * ramp(8))
    assert not wb.accessible(y, "oclgrind")


def test_strides(queue, saxpy):
    y = usm("shared", queue, np.zeros(8, "f4"))
    backwards = y.view((4,), offset=7, strides=(-2,))
    saxpy(1.0, ramp(4), backwards, global_size=4)
    assert y.everything().tolist() == [0, 3, 0, 2, 0, 1, 0, 0]
    assert not wb.accessible(backwards, queue)
    with pytest.raises(wb.ArgumentError, match="not contiguous"):
        saxpy(1.0, ramp(4), usm("device", queue, ramp(8)).view((4,), strides=(2,)), global_size=4)


@pytest.mark.parametrize("kind", ["device", "shared"])
def test_bad_arguments(queue, saxpy, kind):
    y = usm(kind, queue, ramp(8) + 1)
    with pytest.raises(wb.ArgumentError, match="share memory"):
        saxpy(1.0, y.view((7,), offset=1), y.view((7,)), global_size=7)
    with pytest.raises(wb.ArgumentError, match="read-only"):
        saxpy(1.0, ramp(8), y.view((8,), writable=False), global_size=8)
    with pytest.raises(wb.ArgumentError, match="x is float64"):
        saxpy(1.0, usm(kind, queue, np.zeros(8)), y, global_size=8)
    np.testing.assert_array_equal(y.everything(), ramp(8) + 1)


def test_what_only_claims_to_be_usm(queue, saxpy):
    y, plain = usm("shared", queue, ramp(8)), ramp(8)
    y.__sycl_usm_array_interface__["data"] = (plain.ctypes.data, False)
    for x in (y, types.SimpleNamespace(__sycl_usm_array_interface__={})):
        with pytest.raises(wb.ArgumentError, match="__sycl_usm_array_interface__"):
            saxpy(1.0, x, plain, global_size=8)


@pytest.mark.parametrize("kind", ["device", "shared"])
def test_analyses_leave_the_arrays(queue, saxpy, kind):
    y = usm(kind, queue, ramp(72)).view((64,), offset=8)
    launch = saxpy.bind(1.0, y, y, global_size=64)
    assert wb.bench(launch, budget=0.02).median > 0
    wb.verify(launch, {"y": 2 * ramp(72)[8:]})
    assert not wb.check(launch).findings
    np.testing.assert_array_equal(y.everything(), ramp(72))


def test_a_sub_device(queue, saxpy):
    part = dpctl.SyclQueue(queue.sycl_device.create_sub_devices(partition=[1])[0])
    y = usm("device", part, ramp(8))
    assert saxpy(1.0, y, y, global_size=8, device=part).device.compute_units == 1
    assert y.everything()[7] == 14 and not wb.accessible(y, queue)
