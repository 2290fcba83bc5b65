import numpy as np
import pytest

import workbench as wb
from workbench.core.runtime import queues


def test_host_arrays():
    cpu, shared = wb.devices("cpu")[0], wb.shared_zeros((4, 2), "f4")
    assert wb.accessible(shared, cpu) and wb.accessible(shared.ravel(), "cpu")
    for staged in (shared[1:], shared.T, shared.view(">f4"), np.zeros(4), [1, 2], b"ab"):
        assert not wb.accessible(staged, cpu)
    with queues.disposable(cpu, in_place=False) as like_a_gpu:
        assert not wb.accessible(shared, like_a_gpu)


def test_device_arrays():
    with queues.disposable(wb.queue().device) as queue:
        array = wb.device_zeros(4, "f4", queue)
        assert wb.accessible(array, queue) and wb.accessible(array, wb.queue(queue))
        assert not wb.accessible(array[1:], queue)
        assert not wb.accessible(array, wb.queue())
    assert not wb.accessible(array, queue)


@pytest.mark.parametrize("value", ["cpu", None, 3])
def test_what_is_no_array(value):
    with pytest.raises(wb.ArgumentError, match="takes an array"):
        wb.accessible(value, "cpu")
