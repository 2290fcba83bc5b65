import copy
import gc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import workbench as wb
from workbench.core.runtime import copying, queues


@pytest.fixture(scope="module", params=[None, False], ids=["default", "copying"])
def queue(request):
    with queues.disposable(wb.queue().device, in_place=request.param) as queue:
        yield queue


def test_shared_arrays_are_real_and_need_no_staging(queue, saxpy):
    x, y = wb.to_shared(np.arange(6, dtype=">f4").reshape(2, 3).T), wb.shared_zeros((3, 2), "f4")
    assert type(x) is np.ndarray
    queue.worker.pool.trim(0)
    run = saxpy(2, x, y.ravel(), global_size=6, device=queue)
    assert np.array_equal(y, 2 * x)
    assert (run.maybe_changed, queue.worker.pool.idle_bytes) == (("y",), 0)


def test_a_view_keeps_its_shared_memory():
    view = wb.to_shared(np.arange(1 << 20))[5:8]
    gc.collect()
    assert view.tolist() == [5, 6, 7]


def test_device_arrays(queue, saxpy):
    host = np.arange(12, dtype="f4").reshape(4, 3)
    array = wb.to_device(host, queue)
    assert (array.shape, array.size, array.dtype, len(array)) == ((4, 3), 12, np.float32, 4)
    duplicate = array.copy()
    array[1] = 7
    array[2:].set(-host[:2, ::-1])
    array[0, 1:].set([5, 6])
    saxpy(10, duplicate[3], array[1], global_size=3, device=queue)
    assert array.get().tolist() == [[0, 5, 6], [97, 107, 117], [-2, -1, 0], [-5, -4, -3]]
    assert np.array_equal(duplicate.get(), host)
    array.set(wb.to_shared(host))
    assert np.array_equal(wb.to_device(array).get(), host)


def test_filling_with_a_struct(queue):
    array = wb.device_zeros(5, [("a", "i2"), ("b", "f4")], queue)
    array[1:].fill((1, 2.5))
    assert array.get().tolist() == [(0, 0), *[(1, 2.5)] * 4]


@given(arrays.basic_indices((3, 4, 2), allow_newaxis=True))
def test_a_slice_is_numpys_or_refused(index):
    host = np.arange(24).reshape(3, 4, 2)
    try:
        assert np.array_equal(wb.to_device(host)[index].get(), host[index])
    except wb.ArgumentError:
        assert not host[index].flags.c_contiguous


@pytest.mark.parametrize(
    "misuse",
    [
        lambda a: a.set(np.zeros(4)),
        lambda a: a.set(np.zeros(3, "i4")),
        lambda a: a.fill(2.5),
        lambda a: a.fill(2**40),
        lambda a: a.fill([1, 2]),
        lambda a: a[[0, 1]],
        lambda a: wb.device_zeros(-1, "f4"),
        lambda a: wb.shared_zeros(2.5, "f4"),
        lambda a: wb.to_shared([object()]),
    ],
)
def test_misuse_changes_nothing(misuse):
    array = wb.to_device(np.ones(4, "i4"))
    with pytest.raises(wb.ArgumentError):
        misuse(array)
    assert array.get().tolist() == [1] * 4


@given(arrays.array_shapes(max_dims=3, max_side=200), st.permutations(range(3)), st.integers(0, 10**9))
def test_copies_and_comparisons_see_every_element(shape, order, place):
    source = (
        np.arange(np.prod(shape), dtype="i2").reshape(shape).transpose([i for i in order if i < len(shape)])
    )
    target = np.empty(source.shape, "i2")
    copying.copy(target, source)
    assert np.array_equal(target, source)
    assert not copying.differs(source, target)
    target.flat[place % target.size] += 1
    assert copying.differs(source, target)


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy])
def test_the_copy_module_copies_a_device_array(duplicate):
    original = wb.to_device(np.arange(3))
    duplicate(original).fill(7)
    assert original.get().tolist() == [0, 1, 2]
